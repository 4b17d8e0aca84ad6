/* Bugs whose causes lie far before their faults. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define APART __attribute__((noinline))

int *volatile shared;
volatile int counter, is_released;
char input[8];

APART void idle(int rounds) {
    for (volatile int i = 0; i < rounds; i++) {
    }
}

APART void count(int by) {
    counter += by;
}

APART void release(void) {
    free(shared);
    is_released = 1;
}

APART void scribble(void) {
    ((volatile char *)&shared)[15] ^= 0;
    counter = 100;
}

static void *worker(void *unused) {
    release();
    return unused;
}

int main(int argc, char **argv) {
    shared = malloc(sizeof *shared);
    read(0, input, 3);
    write(1, "once\n", 5);
    count(1);
    count(2);
    if (strcmp(argv[1], "scribble") == 0) {
        scribble();
    } else if (strcmp(argv[1], "thread") == 0) {
        pthread_t thread;
        pthread_create(&thread, NULL, worker, NULL);
        pthread_join(thread, NULL);
    } else {
        release();
    }
    idle(atoi(argv[2]));
    return *shared;
}
