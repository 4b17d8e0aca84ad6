/* Linked into a program, this gives it a second thread that only sleeps. */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static void *sleep_for_ever(void *unused) {
    for (;;) pause();
}

__attribute__((constructor)) static void start_sleeper(void) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, sleep_for_ever, NULL) != 0) abort();
}
