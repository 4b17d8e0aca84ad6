/* Mutexes, condition variables and their relatives, on the kernel's wait-on-address. */
#include "internal.h"
#include <limits.h>
#include <semaphore.h>

#define LOAD(word) __atomic_load_n(word, __ATOMIC_SEQ_CST)
#define ADD(word, amount) __atomic_add_fetch(word, amount, __ATOMIC_SEQ_CST)
#define SWAP(word, value) __atomic_exchange_n(word, value, __ATOMIC_SEQ_CST)

static inline bool replace(unsigned *word, unsigned expected, unsigned value) {
    return __atomic_compare_exchange_n(word, &expected, value, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
}

int __futex_wait(unsigned *word, unsigned expected, clockid_t clock, const struct timespec *deadline) {
    enum { UMTX_ABSTIME = 1 };
    if (!deadline) return __umtx_op(word, UMTX_OP_WAIT_UINT, expected, NULL, NULL);
    if (deadline->tv_nsec < 0 || deadline->tv_nsec >= 1000000000) return EINVAL;
    if (deadline->tv_sec < 0) return ETIMEDOUT;
    struct {
        struct timespec time;
        uint32_t flags, clock;
    } timeout = {*deadline, UMTX_ABSTIME, clock};
    return __umtx_op(word, UMTX_OP_WAIT_UINT, expected, (void *)(uintptr_t)sizeof timeout, &timeout);
}

void __futex_wake(unsigned *word, int count) { __umtx_op(word, UMTX_OP_WAKE, count, NULL, NULL); }

static bool gave_up(int error) { return error == ETIMEDOUT || error == EINVAL; }

/* Mutexes. A kind of 0 is the default, which checks for errors. */

enum { UNLOCKED, LOCKED, CONTENDED };

/* A child of fork owns the private mutexes that its parent held, but not the shared ones. */
static inline unsigned name_in(const pthread_mutex_t *mutex) {
    return mutex->__is_shared ? current_thread()->tid : current_thread()->id;
}

int pthread_mutex_init(pthread_mutex_t *mutex, const pthread_mutexattr_t *attributes) {
    *mutex = (pthread_mutex_t){attributes ? attributes->__value : 0, attributes && attributes->__is_shared};
    return 0;
}

int pthread_mutex_destroy(pthread_mutex_t *mutex) { return LOAD(&mutex->__state) == UNLOCKED ? 0 : EBUSY; }

int pthread_mutex_trylock(pthread_mutex_t *mutex) {
    unsigned self = name_in(mutex);
    if (replace(&mutex->__state, UNLOCKED, LOCKED)) return mutex->__owner = self, 0;
    if (mutex->__owner == self && mutex->__kind == PTHREAD_MUTEX_RECURSIVE) return mutex->__depth++, 0;
    return EBUSY;
}

int pthread_mutex_timedlock(pthread_mutex_t *mutex, const struct timespec *deadline) {
    if (pthread_mutex_trylock(mutex) == 0) return 0;
    unsigned self = name_in(mutex);
    if (mutex->__owner == self && mutex->__kind != PTHREAD_MUTEX_NORMAL) return EDEADLK;
    while (SWAP(&mutex->__state, CONTENDED) != UNLOCKED) {
        int error = __futex_wait(&mutex->__state, CONTENDED, CLOCK_REALTIME, deadline);
        if (gave_up(error)) return error;
    }
    mutex->__owner = self;
    return 0;
}

int pthread_mutex_lock(pthread_mutex_t *mutex) {
    if (!replace(&mutex->__state, UNLOCKED, LOCKED)) return pthread_mutex_timedlock(mutex, NULL);
    mutex->__owner = name_in(mutex);
    return 0;
}

int pthread_mutex_unlock(pthread_mutex_t *mutex) {
    if (mutex->__owner != name_in(mutex)) return EPERM;
    if (mutex->__depth) return mutex->__depth--, 0;
    mutex->__owner = 0;
    if (SWAP(&mutex->__state, UNLOCKED) == CONTENDED) __futex_wake(&mutex->__state, 1);
    return 0;
}

static void unlock(void *mutex) { pthread_mutex_unlock(mutex); }

int pthread_once(pthread_once_t *once, void (*routine)(void)) {
    if (__atomic_load_n(&once->__done, __ATOMIC_ACQUIRE)) return 0;
    pthread_mutex_lock(&once->__mutex);
    pthread_cleanup_push(unlock, &once->__mutex);
    if (!once->__done) routine();
    __atomic_store_n(&once->__done, 1, __ATOMIC_RELEASE);
    pthread_cleanup_pop(true);
    return 0;
}

/* Condition variables */

int pthread_cond_init(pthread_cond_t *condition, const pthread_condattr_t *attributes) {
    *condition = (pthread_cond_t){.__clock = attributes ? attributes->__value : CLOCK_REALTIME};
    return 0;
}

/* Its memory may be freed next, and threads that were woken still have to sign out of it. */
int pthread_cond_destroy(pthread_cond_t *condition) {
    while (LOAD(&condition->__waiters)) {
        pthread_cond_broadcast(condition);
        sched_yield();
    }
    return 0;
}

struct waiter {
    pthread_cond_t *condition;
    pthread_mutex_t *mutex;
    unsigned depth;
};

static void stop_waiting(void *argument) {
    struct waiter *waiter = argument;
    ADD(&waiter->condition->__waiters, -1);
    pthread_mutex_lock(waiter->mutex);
    waiter->mutex->__depth = waiter->depth;
}

static int wait_or_be_cancelled(unsigned *word, unsigned expected, clockid_t clock, const struct timespec *deadline) {
    __enter_cancellation_point();
    int error = __futex_wait(word, expected, clock, deadline);
    __leave_cancellation_point(error == EINTR);
    return error;
}

int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex, const struct timespec *deadline) {
    if (mutex->__owner != name_in(mutex)) return EPERM;
    ADD(&condition->__waiters, 1);
    unsigned sequence = LOAD(&condition->__sequence);
    struct waiter waiter = {condition, mutex, mutex->__depth};
    mutex->__depth = 0;
    pthread_mutex_unlock(mutex);
    int error;
    pthread_cleanup_push(stop_waiting, &waiter);
    error = wait_or_be_cancelled(&condition->__sequence, sequence, condition->__clock, deadline);
    pthread_cleanup_pop(true);
    return gave_up(error) ? error : 0;
}

int pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex) {
    return pthread_cond_timedwait(condition, mutex, NULL);
}

static int notify(pthread_cond_t *condition, int count) {
    if (LOAD(&condition->__waiters)) {
        ADD(&condition->__sequence, 1);
        __futex_wake(&condition->__sequence, count);
    }
    return 0;
}

int pthread_cond_signal(pthread_cond_t *condition) { return notify(condition, 1); }

int pthread_cond_broadcast(pthread_cond_t *condition) { return notify(condition, INT_MAX); }

/*
 * Reader-writer locks. Readers sleep on the low half of the state and writers on the high half, so that each kind is
 * woken alone. A reader is counted from when it asks, which keeps further writers out: it never has to sleep twice.
 */

#define READERS 0x7fffffffUL
#define WRITE_LOCKED 0x80000000UL
#define SLEEPING_WRITERS (1UL << 32)

static unsigned *readers_word(pthread_rwlock_t *lock) { return (unsigned *)lock; }

static unsigned *writers_word(pthread_rwlock_t *lock) { return (unsigned *)lock + 1; }

static bool change(pthread_rwlock_t *lock, unsigned long expected, unsigned long state) {
    return __atomic_compare_exchange_n(&lock->__state, &expected, state, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
}

int pthread_rwlock_init(pthread_rwlock_t *lock, const pthread_rwlockattr_t *attributes) {
    *lock = (pthread_rwlock_t){0};
    return 0;
}

int pthread_rwlock_destroy(pthread_rwlock_t *lock) { return LOAD(&lock->__state) ? EBUSY : 0; }

int pthread_rwlock_timedrdlock(pthread_rwlock_t *lock, const struct timespec *deadline) {
    int error = 0;
    for (unsigned long state = ADD(&lock->__state, 1); state & WRITE_LOCKED; state = LOAD(&lock->__state)) {
        if (!gave_up(error)) error = __futex_wait(readers_word(lock), (unsigned)state, CLOCK_REALTIME, deadline);
        else if (change(lock, state, state - 1)) return error;
    }
    return 0;
}

int pthread_rwlock_rdlock(pthread_rwlock_t *lock) { return pthread_rwlock_timedrdlock(lock, NULL); }

int pthread_rwlock_tryrdlock(pthread_rwlock_t *lock) {
    for (unsigned long state; !((state = LOAD(&lock->__state)) & WRITE_LOCKED);) {
        if (change(lock, state, state + 1)) return 0;
    }
    return EBUSY;
}

int pthread_rwlock_timedwrlock(pthread_rwlock_t *lock, const struct timespec *deadline) {
    unsigned long locked = WRITE_LOCKED;
    while (!change(lock, 0, locked)) {
        unsigned long state = LOAD(&lock->__state);
        if (state == 0 || !change(lock, state, state | SLEEPING_WRITERS)) continue;
        int error = __futex_wait(writers_word(lock), SLEEPING_WRITERS >> 32, CLOCK_REALTIME, deadline);
        if (gave_up(error)) return error;
        /* Writers are woken one at a time, so this one now owes the next its wake-up. */
        locked |= SLEEPING_WRITERS;
    }
    return 0;
}

int pthread_rwlock_wrlock(pthread_rwlock_t *lock) { return pthread_rwlock_timedwrlock(lock, NULL); }

int pthread_rwlock_trywrlock(pthread_rwlock_t *lock) { return change(lock, 0, WRITE_LOCKED) ? 0 : EBUSY; }

int pthread_rwlock_unlock(pthread_rwlock_t *lock) {
    for (;;) {
        unsigned long state = LOAD(&lock->__state);
        if (state == 0) return EPERM;
        unsigned long released = state & WRITE_LOCKED ? state - WRITE_LOCKED : state - 1;
        bool has_readers = released & READERS;
        if (!change(lock, state, has_readers ? released : 0)) continue;
        if (has_readers && state & WRITE_LOCKED) __futex_wake(readers_word(lock), INT_MAX);
        if (!has_readers && state & SLEEPING_WRITERS) __futex_wake(writers_word(lock), 1);
        return 0;
    }
}

/* Barriers */

int pthread_barrier_init(pthread_barrier_t *barrier, const pthread_barrierattr_t *attributes, unsigned count) {
    *barrier = (pthread_barrier_t){.__count = count};
    return count ? 0 : EINVAL;
}

int pthread_barrier_destroy(pthread_barrier_t *barrier) {
    if (LOAD(&barrier->__arrived)) return EBUSY;
    while (LOAD(&barrier->__inside)) sched_yield();
    return 0;
}

int pthread_barrier_wait(pthread_barrier_t *barrier) {
    ADD(&barrier->__inside, 1);
    unsigned round = LOAD(&barrier->__round);
    bool last = ADD(&barrier->__arrived, 1) == barrier->__count;
    if (last) {
        SWAP(&barrier->__arrived, 0);
        ADD(&barrier->__round, 1);
        __futex_wake(&barrier->__round, INT_MAX);
    }
    while (LOAD(&barrier->__round) == round) __futex_wait(&barrier->__round, round, CLOCK_REALTIME, NULL);
    ADD(&barrier->__inside, -1);
    return last ? PTHREAD_BARRIER_SERIAL_THREAD : 0;
}

/* Spin locks */

int pthread_spin_init(pthread_spinlock_t *lock, int shared) {
    lock->__state = UNLOCKED;
    return 0;
}

int pthread_spin_destroy(pthread_spinlock_t *lock) { return LOAD(&lock->__state) == UNLOCKED ? 0 : EBUSY; }

int pthread_spin_trylock(pthread_spinlock_t *lock) { return SWAP(&lock->__state, LOCKED) == UNLOCKED ? 0 : EBUSY; }

int pthread_spin_lock(pthread_spinlock_t *lock) {
    while (pthread_spin_trylock(lock) != 0) sched_yield();
    return 0;
}

int pthread_spin_unlock(pthread_spinlock_t *lock) {
    __atomic_store_n(&lock->__state, UNLOCKED, __ATOMIC_RELEASE);
    return 0;
}

/* Semaphores. AWAITED shares the count's word, so that a post touches the semaphore only once. */

#define AWAITED 0x80000000

int sem_init(sem_t *semaphore, int shared, unsigned count) {
    if (count > SEM_VALUE_MAX) return __fail(EINVAL);
    *semaphore = (sem_t){count};
    return 0;
}

int sem_destroy(sem_t *semaphore) { return 0; }

int sem_getvalue(sem_t *semaphore, int *count) {
    *count = LOAD(&semaphore->__count) & ~AWAITED;
    return 0;
}

int sem_post(sem_t *semaphore) {
    for (;;) {
        unsigned state = LOAD(&semaphore->__count), count = state & ~AWAITED;
        if (count == SEM_VALUE_MAX) return __fail(EOVERFLOW);
        if (!replace(&semaphore->__count, state, count + 1)) continue;
        if (state & AWAITED) __futex_wake(&semaphore->__count, 1);
        return 0;
    }
}

static bool take_one(sem_t *semaphore) {
    for (unsigned state; (state = LOAD(&semaphore->__count)) & ~AWAITED;) {
        if (replace(&semaphore->__count, state, state - 1)) return true;
    }
    return false;
}

int sem_trywait(sem_t *semaphore) { return take_one(semaphore) ? 0 : __fail(EAGAIN); }

/* A post wakes one sleeper and clears the mark, so that one owes the others their wake-ups. */
static void pass_on(sem_t *semaphore) {
    unsigned state = __atomic_fetch_or(&semaphore->__count, AWAITED, __ATOMIC_SEQ_CST);
    if (state & ~AWAITED) __futex_wake(&semaphore->__count, 1);
}

int sem_timedwait(sem_t *semaphore, const struct timespec *deadline) {
    bool has_slept = false;
    pthread_testcancel();
    while (!take_one(semaphore)) {
        replace(&semaphore->__count, 0, AWAITED);
        /* One that has been woken must first pass on what it owes. */
        if (has_slept) pass_on(semaphore);
        int error = wait_or_be_cancelled(&semaphore->__count, AWAITED, CLOCK_REALTIME, deadline);
        if (gave_up(error) || error == EINTR) return __fail(error);
        has_slept = true;
    }
    if (has_slept) pass_on(semaphore);
    return 0;
}

int sem_wait(sem_t *semaphore) { return sem_timedwait(semaphore, NULL); }
