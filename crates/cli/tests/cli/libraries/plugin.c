/* A library for dlopen, which needs base.c and the program. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

int count(void), from_program(void);

static int calls;
_Thread_local int plugin_local = 7;
static _Thread_local long zeroed[100];

static void at_exit(void) { puts("plugin's exit handler"); }
static void at_fork(void) { puts("plugin's fork handler"); }

__attribute__((constructor)) static void start(void) {
    puts("plugin starts");
    atexit(at_exit);
    pthread_atfork(at_fork, NULL, NULL);
}

int work(void) {
    printf("work: %d %d %ld %d %d\n", ++calls, plugin_local++, zeroed[99]++, count(), from_program());
    return calls;
}
