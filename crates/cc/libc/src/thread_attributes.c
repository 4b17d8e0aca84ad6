/* What is chosen for a thread or a lock before it is made, and what can be asked about a thread afterwards. */
#include "internal.h"
#include <cheriintrin.h>
#include <pthread_np.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/sysctl.h>
#include <unistd.h>

#define MAIN_THREAD 1

int pthread_attr_init(pthread_attr_t *attributes) {
    if (!(*attributes = calloc(1, sizeof **attributes))) return ENOMEM;
    **attributes = (struct pthread_attr){NULL, DEFAULT_STACK_SIZE, PAGE_SIZE, .scope = PTHREAD_SCOPE_SYSTEM,
                                         .inheritance = PTHREAD_INHERIT_SCHED};
    return 0;
}

int pthread_attr_destroy(pthread_attr_t *attributes) {
    free(*attributes);
    *attributes = NULL;
    return 0;
}

int pthread_attr_getdetachstate(const pthread_attr_t *attributes, int *state) {
    *state = (*attributes)->detach_state;
    return 0;
}

int pthread_attr_setdetachstate(pthread_attr_t *attributes, int state) {
    if (state != PTHREAD_CREATE_JOINABLE && state != PTHREAD_CREATE_DETACHED) return EINVAL;
    (*attributes)->detach_state = state;
    return 0;
}

int pthread_attr_getstacksize(const pthread_attr_t *attributes, size_t *size) {
    *size = (*attributes)->stack_size;
    return 0;
}

int pthread_attr_setstack(pthread_attr_t *attributes, void *stack, size_t size) {
    if (size < PTHREAD_STACK_MIN || size > SSIZE_MAX) return EINVAL;
    (*attributes)->stack = stack;
    (*attributes)->stack_size = size;
    return 0;
}

int pthread_attr_setstacksize(pthread_attr_t *attributes, size_t size) {
    return pthread_attr_setstack(attributes, (*attributes)->stack, size);
}

int pthread_attr_getstack(const pthread_attr_t *attributes, void **stack, size_t *size) {
    *stack = (*attributes)->stack;
    return pthread_attr_getstacksize(attributes, size);
}

/* A stack's bounds are its guard, so the size is only remembered. */
int pthread_attr_setguardsize(pthread_attr_t *attributes, size_t size) { return (*attributes)->guard_size = size, 0; }

int pthread_attr_getguardsize(const pthread_attr_t *attributes, size_t *size) { return *size = (*attributes)->guard_size, 0; }

static int choose(int *field, int choice, int one, int other) {
    return choice == one || choice == other ? (*field = choice, 0) : EINVAL;
}

int pthread_attr_getscope(const pthread_attr_t *attributes, int *scope) { return *scope = (*attributes)->scope, 0; }

int pthread_attr_setscope(pthread_attr_t *attributes, int scope) {
    return choose(&(*attributes)->scope, scope, PTHREAD_SCOPE_SYSTEM, PTHREAD_SCOPE_PROCESS);
}

int pthread_attr_getinheritsched(const pthread_attr_t *attributes, int *how) { return *how = (*attributes)->inheritance, 0; }

int pthread_attr_setinheritsched(pthread_attr_t *attributes, int how) {
    return choose(&(*attributes)->inheritance, how, PTHREAD_INHERIT_SCHED, PTHREAD_EXPLICIT_SCHED);
}

int pthread_attr_getschedpolicy(const pthread_attr_t *attributes, int *policy) { return *policy = SCHED_OTHER, 0; }

int pthread_attr_setschedpolicy(pthread_attr_t *attributes, int policy) { return policy == SCHED_OTHER ? 0 : ENOTSUP; }

int pthread_attr_getschedparam(const pthread_attr_t *attributes, struct sched_param *parameters) {
    return parameters->sched_priority = 0;
}

int pthread_attr_setschedparam(pthread_attr_t *attributes, const struct sched_param *parameters) {
    return parameters->sched_priority == 0 ? 0 : EINVAL;
}

/* Threads that exist */

int pthread_main_np(void) { return current_thread()->id == MAIN_THREAD; }

int pthread_getthreadid_np(void) { return current_thread()->tid; }

/* Only the main thread has a capability for its stack. Others learn the address. */
static void describe_main_stack(struct pthread_attr *attributes) {
    struct rlimit limit;
    ptraddr_t top;
    getrlimit(RLIMIT_STACK, &limit);
    sysctl((int[]){CTL_KERN, KERN_USRSTACK}, 2, &top, &(size_t){sizeof top}, NULL, 0);
    void *stack = __builtin_cheri_stack_get();
    attributes->stack = pthread_main_np() ? cheri_offset_set(stack, 0) : (void *)(uintptr_t)(top - limit.rlim_cur);
    attributes->stack_size = pthread_main_np() ? cheri_length_get(stack) : (size_t)limit.rlim_cur;
}

int pthread_attr_get_np(pthread_t thread, pthread_attr_t *attributes) {
    (*attributes)->detach_state = thread->fate == DETACHED ? PTHREAD_CREATE_DETACHED : PTHREAD_CREATE_JOINABLE;
    (*attributes)->stack = thread->stack;
    (*attributes)->stack_size = thread->stack_size;
    if (thread->id == MAIN_THREAD) describe_main_stack(*attributes);
    return 0;
}

void pthread_set_name_np(pthread_t thread, const char *name) { strlcpy(thread->name, name ? name : "", sizeof thread->name); }

void pthread_get_name_np(pthread_t thread, char *name, size_t size) { strlcpy(name, thread->name, size); }

int pthread_setname_np(pthread_t thread, const char *name) { return pthread_set_name_np(thread, name), 0; }

int pthread_getname_np(pthread_t thread, char *name, size_t size) { return pthread_get_name_np(thread, name, size), 0; }

/* Locks */

#define LOCK_ATTRIBUTES(kind, first_value)                                                                \
    int pthread_##kind##attr_init(pthread_##kind##attr_t *attributes) {                                   \
        return *attributes = (pthread_##kind##attr_t){first_value}, 0;                                    \
    }                                                                                                     \
    int pthread_##kind##attr_destroy(pthread_##kind##attr_t *attributes) { return 0; }                    \
    int pthread_##kind##attr_getpshared(const pthread_##kind##attr_t *attributes, int *shared) {          \
        return *shared = attributes->__is_shared, 0;                                                      \
    }                                                                                                     \
    int pthread_##kind##attr_setpshared(pthread_##kind##attr_t *attributes, int shared) {                 \
        return choose(&attributes->__is_shared, shared, PTHREAD_PROCESS_PRIVATE, PTHREAD_PROCESS_SHARED); \
    }

LOCK_ATTRIBUTES(mutex, PTHREAD_MUTEX_DEFAULT)
LOCK_ATTRIBUTES(cond, CLOCK_REALTIME)
LOCK_ATTRIBUTES(rwlock, 0)
LOCK_ATTRIBUTES(barrier, 0)

int pthread_mutexattr_gettype(const pthread_mutexattr_t *attributes, int *kind) { return *kind = attributes->__value, 0; }

int pthread_mutexattr_settype(pthread_mutexattr_t *attributes, int kind) {
    if (kind < PTHREAD_MUTEX_ERRORCHECK || kind > PTHREAD_MUTEX_NORMAL) return EINVAL;
    attributes->__value = kind;
    return 0;
}

int pthread_condattr_getclock(const pthread_condattr_t *attributes, clockid_t *clock) { return *clock = attributes->__value, 0; }

int pthread_condattr_setclock(pthread_condattr_t *attributes, clockid_t clock) {
    return choose(&attributes->__value, clock, CLOCK_REALTIME, CLOCK_MONOTONIC);
}
