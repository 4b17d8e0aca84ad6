/* Uses all that a snapshot has to carry, and prints what it sees of it. */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

enum { ROUNDS = 12, BLOCKS = 48, STACK = 1 << 16 };

static volatile sig_atomic_t alarms, users;
static atomic_int finished;

static void count(int signal) {
    if (signal == SIGALRM)
        alarms++;
    else
        users++;
}

static void churn(char **blocks) {
    for (int i = 0; i < BLOCKS; i++) {
        free(blocks[i]);
        blocks[i] = calloc(1, 64 + 16 * i);
        blocks[i][0] = i;
    }
}

static void *work(void *unused) {
    char **blocks = calloc(BLOCKS, sizeof *blocks);
    for (int round = 0; round < ROUNDS; round++)
        churn(blocks);
    finished = 1;
    return unused;
}

int main(void) {
    stack_t stack = {.ss_sp = malloc(STACK), .ss_size = STACK};
    sigaltstack(&stack, NULL);
    struct sigaction action = {.sa_handler = count, .sa_flags = SA_ONSTACK | SA_RESTART};
    sigaction(SIGALRM, &action, NULL);
    sigaction(SIGUSR1, &action, NULL);
    sigset_t held;
    sigemptyset(&held);
    sigaddset(&held, SIGUSR1);
    sigprocmask(SIG_BLOCK, &held, NULL);
    raise(SIGUSR1);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);

    FILE *log = fopen("/tmp/log", "w+"), *nameless = tmpfile(), *random = fopen("/dev/urandom", "r");
    setvbuf(random, NULL, _IONBF, 0);
    pthread_t worker;
    pthread_create(&worker, NULL, work, NULL);
    char **blocks = calloc(BLOCKS, sizeof *blocks);
    for (int round = 0; round < ROUNDS; round++) {
        churn(blocks);
        char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
        read(0, page, 1);
        write(fileno(log), page, 1);
        write(fileno(nameless), page, 1);
        struct timespec now;
        clock_gettime(CLOCK_MONOTONIC, &now);
        printf("%c %p %p %d %ld %ld %d\n", *page, (void *)page, (void *)blocks[0], getc(random), now.tv_nsec,
               (long)clock(), alarms);
        fflush(stdout);
        munmap(page, 4096);
    }
    while (!finished) {
    }
    pthread_join(worker, NULL);
    sigprocmask(SIG_UNBLOCK, &held, NULL);

    char logged[ROUNDS + 1] = "", kept[ROUNDS + 1] = "";
    pread(fileno(log), logged, ROUNDS, 0);
    pread(fileno(nameless), kept, ROUNDS, 0);
    struct stat by_name, by_descriptor;
    stat("/tmp/log", &by_name);
    fstat(fileno(log), &by_descriptor);
    printf("%ld %ld\n", (long)by_name.st_ino, (long)by_name.st_mtime);
    printf("%s %s %d %d\n", logged, kept, users, by_name.st_ino == by_descriptor.st_ino);
    unlink("/tmp/log");
}
