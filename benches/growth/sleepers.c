// usual: 200
// Threads that sleep on one semaphore and are woken one at a time, while pages are unmapped.
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { ROUNDS = 3, PAGE = 4096 };
static sem_t work, done;

static void *serve(void *unused) {
    for (int round = 0; round < ROUNDS; round++) {
        sem_wait(&work);
        char *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
        *page = 1;
        munmap(page, PAGE);
        sem_post(&done);
    }
    return NULL;
}

int main(int argc, char **argv) {
    int count = atoi(argv[1]);
    sem_init(&work, 0, 0);
    sem_init(&done, 0, 0);
    for (int i = 0; i < count; i++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, serve, NULL) != 0) return 1;
    }
    for (int i = 0; i < count * ROUNDS; i++) {
        sem_post(&work);
        sem_wait(&done);
    }
}
