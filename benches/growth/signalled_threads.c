// usual: 200
// Threads that each take signals, while one that they all block waits for the process.
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static sem_t taken;

static void acknowledge(int signal) { sem_post(&taken); }

static void *idle(void *unused) {
    for (;;) pause();
}

int main(int argc, char **argv) {
    int count = atoi(argv[1]);
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR2);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    kill(getpid(), SIGUSR2);
    signal(SIGUSR1, acknowledge);
    sem_init(&taken, 0, 0);

    pthread_t *threads = calloc(count, sizeof *threads);
    for (int i = 0; i < count; i++) {
        if (pthread_create(&threads[i], NULL, idle, NULL) != 0) return 1;
    }
    for (int i = 0; i < 5 * count; i++) {
        if (pthread_kill(threads[i % count], SIGUSR1) != 0) return 1;
        sem_wait(&taken);
    }
}
