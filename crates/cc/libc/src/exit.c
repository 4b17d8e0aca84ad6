/* The ways in which a process ends. */
#include "internal.h"
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define HANDLERS_PER_BLOCK 32

struct handler {
    void (*function)(void *);
    void *argument;
    /* The `__dso_handle` of the image that registered it, if it said. */
    void *object;
};

struct handler_block {
    struct handler_block *older;
    int count;
    struct handler handlers[HANDLERS_PER_BLOCK];
};

/* A stack of handlers. Its first block needs no allocation. */
struct handlers {
    struct handler_block first, *newest;
};

static struct handlers at_exit, at_quick;
static pthread_mutex_t handlers_lock;
void (*__flush_at_exit)(void);

static int push(struct handlers *stack, struct handler handler) {
    pthread_mutex_lock(&handlers_lock);
    struct handler_block *block = stack->newest ? stack->newest : &stack->first;
    if (block->count == HANDLERS_PER_BLOCK) {
        struct handler_block *full = block;
        if ((block = calloc(1, sizeof *block))) block->older = full;
    }
    if (block) {
        block->handlers[block->count++] = handler;
        stack->newest = block;
    }
    pthread_mutex_unlock(&handlers_lock);
    return block ? 0 : -1;
}

/* A handler may register more handlers, so each is popped before it runs. */
static void run_all(struct handlers *stack) {
    pthread_mutex_lock(&handlers_lock);
    while (stack->newest) {
        struct handler_block *block = stack->newest;
        if (block->count == 0) {
            stack->newest = block->older;
            continue;
        }
        struct handler handler = block->handlers[--block->count];
        pthread_mutex_unlock(&handlers_lock);
        if (handler.function) handler.function(handler.argument);
        pthread_mutex_lock(&handlers_lock);
    }
    pthread_mutex_unlock(&handlers_lock);
}

int __cxa_atexit(void (*function)(void *), void *argument, void *object) {
    return push(&at_exit, (struct handler){function, argument, object});
}

int atexit(void (*function)(void)) { return __cxa_atexit((void (*)(void *))function, NULL, NULL); }

int at_quick_exit(void (*function)(void)) {
    return push(&at_quick, (struct handler){(void (*)(void *))function, NULL});
}

/* Removes the newest handler that `object` registered, or whose code is in `image`. Its function is null if none is. */
static struct handler take_owned(struct handlers *stack, const void *object, const void *image) {
    struct handler taken = {0};
    pthread_mutex_lock(&handlers_lock);
    for (struct handler_block *block = stack->newest; block && !taken.function; block = block->older) {
        for (int left = block->count; left && !taken.function; left--) {
            struct handler *handler = &block->handlers[left - 1];
            if (object ? handler->object != object : !lies_in(handler->function, image)) continue;
            taken = *handler;
            *handler = (struct handler){0};
        }
    }
    pthread_mutex_unlock(&handlers_lock);
    return taken;
}

static void run_owned(const void *object, const void *image) {
    for (struct handler next; (next = take_owned(&at_exit, object, image)).function;) next.function(next.argument);
}

void __cxa_finalize(void *object) {
    if (object) run_owned(object, NULL);
    else run_all(&at_exit);
}

void __run_exit_handlers_in(const void *image) {
    run_owned(NULL, image);
    while (take_owned(&at_quick, NULL, image).function) continue;
}

void exit(int status) {
    run_all(&at_exit);
    __run_finalisers();
    if (__flush_at_exit) __flush_at_exit();
    _exit(status);
}

void quick_exit(int status) {
    run_all(&at_quick);
    _exit(status);
}

void _Exit(int status) { _exit(status); }

void abort(void) {
    sigset_t abort_only;
    sigemptyset(&abort_only);
    sigaddset(&abort_only, SIGABRT);
    sigprocmask(SIG_UNBLOCK, &abort_only, NULL);
    raise(SIGABRT);
    signal(SIGABRT, SIG_DFL);
    raise(SIGABRT);
    /* Only code that may not make system calls gets here. */
    __builtin_trap();
}

void __assert(const char *function, const char *file, int line, const char *condition) {
    fprintf(stderr, "Assertion failed: (%s), function %s, file %s, line %d.\n", condition, function, file, line);
    abort();
}

/* For executables built with -fstack-protector. Bounds already stop what a canary would notice. */
long __stack_chk_guard[8];

void __stack_chk_fail(void) { abort(); }
