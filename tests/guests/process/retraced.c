/* Depends on all that a replay has to be told: calls, the heap, signals, clocks, threads, and shared memory. */
#include <cheriintrin.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { ROUNDS = 6, BLOCKS = 32 };

struct {
    unsigned long sum, signals;
    char *grown, *blocks[BLOCKS], *stale[BLOCKS];
    unsigned long worked;
} state;
long *common;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

__attribute__((noinline)) void mark(void) { __asm__ volatile("" ::: "memory"); }

static void on_signal(int signal) { state.signals += signal; }

static void *work(void *unused) {
    for (int i = 0; i < 200; i++) {
        pthread_mutex_lock(&lock);
        state.worked += i;
        pthread_mutex_unlock(&lock);
        free(calloc(1, 300));
    }
    return unused;
}

int main(void) {
    signal(SIGUSR1, on_signal);
    common = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANON, -1, 0);
    int file = fileno(tmpfile()), random = open("/dev/urandom", O_RDONLY);
    ftruncate(file, 8192);
    char *shown = mmap(NULL, 8192, PROT_READ, MAP_SHARED, file, 0);
    char *copied = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE, file, 0);
    pthread_t worker;
    pthread_create(&worker, NULL, work, NULL);
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < BLOCKS; i++) {
            state.stale[i] = state.blocks[i];
            free(state.blocks[i]);
            state.blocks[i] = calloc(1, 500);
            state.sum += state.blocks[i][i] + cheri_tag_get(state.stale[i]) + cheri_tag_get(state.stale[0]);
            read(random, state.blocks[i], BLOCKS);
        }
        state.grown = realloc(state.grown, 1001 * (round + 1));
        memset(state.grown + 1001 * round, round + 1, 1001);
        pwrite(file, state.blocks[1], 8, 0);
        copied[round + 8] = round;
        pid_t child = fork();
        if (child == 0)
            _exit(*common += 5);
        waitpid(child, NULL, 0);
        raise(SIGUSR1);
        struct timespec now;
        clock_gettime(CLOCK_MONOTONIC, &now);
        state.sum += *common + shown[0] + copied[0] + state.grown[1000] + now.tv_nsec;
        mark();
    }
    pthread_join(worker, NULL);
    abort();
}
