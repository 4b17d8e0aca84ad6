/* Creating, ending and joining threads, and what each of them owns. */
#include "internal.h"
#include <cheri/cherireg.h>
#include <pthread_np.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#define TID_TERMINATED 1

struct thr_param {
    void (*start)(void *);
    void *argument, *stack;
    size_t stack_size;
    void *tls;
    size_t tls_size;
    long *child_tid, *parent_tid;
    int flags;
    void *priority, *spare[3];
};

struct fork_handlers {
    void (*prepare)(void), (*parent)(void), (*child)(void);
    struct fork_handlers *older, *newer;
};

static int thr_new(struct thr_param *, int) SYSCALL_RETURNING_ERROR(455);
static void thr_exit(long *) SYSCALL(431);
static pid_t sys_fork(void) SYSCALL(2);

bool __multithreaded;
static unsigned last_id = 1, running = 1;
static pthread_mutex_t threads_lock;
/* Detached threads that have exited, and may still be on their stacks. */
static struct pthread *unclaimed;
static struct fork_handlers *newest_handlers;

static void release(struct pthread *thread) {
    if (__rtld_hooks) __rtld_hooks->remove_thread(thread);
    if (thread->mapping) munmap(thread->mapping, thread->mapping_size);
}

static void abandon(struct pthread *thread) {
    pthread_mutex_lock(&threads_lock);
    thread->next_unclaimed = unclaimed;
    unclaimed = thread;
    pthread_mutex_unlock(&threads_lock);
}

static void release_unclaimed(void) {
    pthread_mutex_lock(&threads_lock);
    for (struct pthread **link = &unclaimed, *thread; (thread = *link);) {
        if (__atomic_load_n(&thread->tid, __ATOMIC_ACQUIRE) == TID_TERMINATED) {
            *link = thread->next_unclaimed;
            release(thread);
        } else {
            link = &thread->next_unclaimed;
        }
    }
    pthread_mutex_unlock(&threads_lock);
}

static void run_thread(void *argument) {
    struct pthread *self = argument;
    pthread_exit(self->routine(self->argument));
}

/* One mapping holds the stack, then the thread's record, then its thread-local storage. */
int pthread_create(pthread_t *result, const pthread_attr_t *attributes, void *(*routine)(void *), void *argument) {
    struct pthread_attr wanted = attributes ? **attributes : (struct pthread_attr){.stack_size = DEFAULT_STACK_SIZE};
    release_unclaimed();
    size_t own_stack = wanted.stack ? 0 : cheri_representable_length(roundup2(wanted.stack_size, PAGE_SIZE));
    size_t private_size = sizeof(struct pthread) + __tls_area_size();
    char *mapping = mmap(NULL, own_stack + private_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    if (mapping == MAP_FAILED) return EAGAIN;

    char *memory = cheri_perms_clear(mapping, CHERI_PERM_SW_VMEM);
    struct pthread *thread = (struct pthread *)cheri_bounds_set(memory + own_stack, private_size);
    thread->id = __atomic_add_fetch(&last_id, 1, __ATOMIC_RELAXED);
    thread->fate = wanted.detach_state == PTHREAD_CREATE_DETACHED ? DETACHED : JOINABLE;
    thread->routine = routine;
    thread->argument = argument;
    thread->mapping = mapping;
    thread->mapping_size = own_stack + private_size;
    struct thr_param parameters = {
        .start = run_thread,
        .argument = thread,
        .stack = wanted.stack ? wanted.stack : cheri_bounds_set(memory, own_stack),
        .stack_size = wanted.stack ? wanted.stack_size : own_stack,
        .tls = __init_tls_area(thread + 1, thread),
        .tls_size = sizeof(struct tcb),
        .child_tid = &thread->tid,
    };

    thread->stack = parameters.stack;
    thread->stack_size = parameters.stack_size;
    __multithreaded = true;
    __atomic_add_fetch(&running, 1, __ATOMIC_SEQ_CST);
    *result = thread;
    if (thr_new(&parameters, sizeof parameters) == 0) return 0;
    __atomic_sub_fetch(&running, 1, __ATOMIC_SEQ_CST);
    release(thread);
    return EAGAIN;
}

void pthread_exit(void *result) {
    struct pthread *self = current_thread();
    self->cancellation.is_disabled = true;
    while (self->cleanup) __pthread_cleanup_pop_imp(true);
    __run_key_destructors();
    self->result = result;
    if (__atomic_sub_fetch(&running, 1, __ATOMIC_SEQ_CST) == 0) exit(0);
    if (__atomic_exchange_n(&self->fate, EXITED, __ATOMIC_SEQ_CST) == DETACHED) abandon(self);
    thr_exit(&self->tid);
    /* thr_exit returns to the last thread. */
    exit(0);
}

int pthread_timedjoin_np(pthread_t thread, void **result, const struct timespec *deadline) {
    if (thread == current_thread()) return EDEADLK;
    if (__atomic_load_n(&thread->fate, __ATOMIC_RELAXED) == DETACHED) return EINVAL;
    for (long tid; (tid = __atomic_load_n(&thread->tid, __ATOMIC_ACQUIRE)) != TID_TERMINATED;) {
        __enter_cancellation_point();
        int error = __futex_wait((unsigned *)&thread->tid, tid, CLOCK_REALTIME, deadline);
        __leave_cancellation_point(error == EINTR);
        if (error == ETIMEDOUT || error == EINVAL) return error;
    }
    if (result) *result = thread->result;
    release(thread);
    return 0;
}

int pthread_join(pthread_t thread, void **result) { return pthread_timedjoin_np(thread, result, NULL); }

int pthread_detach(pthread_t thread) {
    int fate = __atomic_exchange_n(&thread->fate, DETACHED, __ATOMIC_SEQ_CST);
    if (fate == EXITED) abandon(thread);
    return fate == DETACHED ? EINVAL : 0;
}

pthread_t pthread_self(void) { return current_thread(); }

int pthread_equal(pthread_t a, pthread_t b) { return a == b; }

void pthread_yield(void) { sched_yield(); }

int pthread_kill(pthread_t thread, int signal) {
    long tid = __atomic_load_n(&thread->tid, __ATOMIC_ACQUIRE);
    return tid == TID_TERMINATED || thr_kill(tid, signal) == 0 ? 0 : errno;
}

void __pthread_cleanup_push_imp(void (*routine)(void *), void *argument, struct _pthread_cleanup_info *entry) {
    *entry = (struct _pthread_cleanup_info){current_thread()->cleanup, routine, argument};
    current_thread()->cleanup = entry;
}

void __pthread_cleanup_pop_imp(int execute) {
    struct _pthread_cleanup_info *entry = current_thread()->cleanup;
    current_thread()->cleanup = entry->__outer;
    if (execute) entry->__routine(entry->__argument);
}

int pthread_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void)) {
    struct fork_handlers *handlers = malloc(sizeof *handlers);
    if (!handlers) return ENOMEM;
    pthread_mutex_lock(&threads_lock);
    *handlers = (struct fork_handlers){prepare, parent, child, newest_handlers, NULL};
    if (newest_handlers) newest_handlers->newer = handlers;
    newest_handlers = handlers;
    pthread_mutex_unlock(&threads_lock);
    return 0;
}

void __forget_fork_handlers_in(const void *image) {
    pthread_mutex_lock(&threads_lock);
    for (struct fork_handlers *handlers = newest_handlers; handlers; handlers = handlers->older) {
        if (lies_in(handlers->prepare, image)) handlers->prepare = NULL;
        if (lies_in(handlers->parent, image)) handlers->parent = NULL;
        if (lies_in(handlers->child, image)) handlers->child = NULL;
    }
    pthread_mutex_unlock(&threads_lock);
}

pid_t fork(void) {
    pthread_mutex_lock(&threads_lock);
    struct fork_handlers *oldest = NULL;
    for (struct fork_handlers *handlers = newest_handlers; handlers; handlers = handlers->older) {
        if (handlers->prepare) handlers->prepare();
        oldest = handlers;
    }
    pid_t child = sys_fork();
    int error = errno;
    if (child == 0) {
        running = 1;
        if (__rtld_hooks) __rtld_hooks->after_fork();
        thr_self(&current_thread()->tid);
    }
    for (struct fork_handlers *handlers = oldest; handlers; handlers = handlers->newer) {
        void (*after)(void) = child == 0 ? handlers->child : handlers->parent;
        if (after) after();
    }
    pthread_mutex_unlock(&threads_lock);
    errno = error;
    return child;
}
