/* The calls that CheriBSD's own thread library makes and capsweep's does not. */
#include "cases.h"
#include <limits.h>

enum {
    WAIT = 2,
    WAKE,
    TRYLOCK,
    LOCK,
    UNLOCK,
    CV_WAIT = 8,
    CV_SIGNAL,
    CV_BROADCAST,
    WAIT_UINT,
    RDLOCK,
    WRLOCK,
    RW_UNLOCK
};
enum { MUTEX_WAIT = 17, NWAKE_PRIVATE = 21, MUTEX_WAKE2, SEM_WAIT, SEM_WAKE, WAIT_PRIVATE = 15 };
enum { THREADS = 3, ROUNDS = 100 };
#define CONTESTED 0x80000000u

static int thread_wake(long id) __attribute__((syscall(443, set_errno)));
static int thread_suspend(const struct timespec *timeout) __attribute__((syscall(442, set_errno)));
static int context_get(ucontext_t *context) __attribute__((syscall(421, set_errno)));
static int context_set(const ucontext_t *context) __attribute__((syscall(422, set_errno)));
static int unknown_call(void) __attribute__((syscall(21, set_errno)));

static _Alignas(16) _Atomic unsigned mutex[12], condition[4], rwlock[8], semaphore[2];
static volatile long counter;

static unsigned self(void) {
    long id;
    CHECK(thread_self(&id) == 0);
    return id;
}

static void increment_slowly(void) {
    long before = counter;
    sched_yield();
    counter = before + 1;
}

static void in_threads(void *(*work)(void *)) {
    pthread_t threads[THREADS];
    for (long i = 0; i < THREADS; i++) threads[i] = start(work, (void *)i);
    for (int i = 0; i < THREADS; i++) finish(threads[i]);
    CHECK(counter == THREADS * ROUNDS);
}

static void *lock_in_the_kernel(void *unused) {
    for (int round = 0; round < ROUNDS; round++) {
        CHECK(umtx(mutex, LOCK, 0, NULL, NULL) == 0 && (mutex[0] & ~CONTESTED) == self());
        increment_slowly();
        unsigned owner = self();
        CHECK(atomic_compare_exchange_strong(mutex, &owner, 0) || umtx(mutex, UNLOCK, 0, NULL, NULL) == 0);
    }
    return NULL;
}

static void *lock_in_user_space(void *unused) {
    for (int round = 0; round < ROUNDS; round++) {
        for (unsigned owner = mutex[0];
             owner & ~CONTESTED || !atomic_compare_exchange_strong(mutex, &owner, owner | self()); owner = mutex[0])
            CHECK(umtx(mutex, MUTEX_WAIT, 0, NULL, NULL) == 0);
        increment_slowly();
        if (atomic_exchange(mutex, 0) & CONTESTED) CHECK(umtx(mutex, MUTEX_WAKE2, 0, NULL, NULL) == 0);
    }
    return NULL;
}

static void *take_turns(void *index) {
    CHECK(umtx(mutex, LOCK, 0, NULL, NULL) == 0);
    while (counter < THREADS * ROUNDS) {
        if (counter % THREADS == (long)index) {
            counter++;
            CHECK(!condition[0] || umtx(condition, CV_BROADCAST, 0, NULL, NULL) == 0);
        } else {
            CHECK(umtx(condition, CV_WAIT, 0, mutex, NULL) == 0 && umtx(mutex, LOCK, 0, NULL, NULL) == 0);
        }
    }
    CHECK(umtx(mutex, UNLOCK, 0, NULL, NULL) == 0);
    return NULL;
}

static void *read_and_write(void *unused) {
    for (int round = 0; round < ROUNDS; round++) {
        CHECK(umtx(rwlock, RDLOCK, 0, NULL, NULL) == 0);
        long seen = counter;
        sched_yield();
        CHECK(counter == seen && umtx(rwlock, RW_UNLOCK, 0, NULL, NULL) == 0 &&
              umtx(rwlock, WRLOCK, 0, NULL, NULL) == 0);
        increment_slowly();
        CHECK(umtx(rwlock, RW_UNLOCK, 0, NULL, NULL) == 0);
    }
    return NULL;
}

static void *pass_the_token(void *unused) {
    for (int round = 0; round < ROUNDS; round++) {
        for (unsigned count = semaphore[0];
             !(count & ~CONTESTED) || !atomic_compare_exchange_strong(semaphore, &count, count - 1);
             count = semaphore[0])
            CHECK(umtx(semaphore, SEM_WAIT, 0, NULL, NULL) == 0);
        increment_slowly();
        if (atomic_fetch_add(semaphore, 1) & CONTESTED) CHECK(umtx(semaphore, SEM_WAKE, 0, NULL, NULL) == 0);
    }
    return NULL;
}

static void kernel_mutexes(void) { in_threads(lock_in_the_kernel); }
static void user_mutexes(void) { in_threads(lock_in_user_space); }
static void conditions(void) { in_threads(take_turns); }
static void read_write_locks(void) {
    in_threads(read_and_write);
    CHECK(rwlock[0] == 0);
}
static void semaphores(void) {
    semaphore[0] = 1;
    in_threads(pass_the_token);
}

static void *sleep_on(void *word) {
    while (!*(volatile unsigned *)word) umtx(word, WAIT_PRIVATE, 0, NULL, NULL);
    return NULL;
}

static void several_words_are_woken_at_once(void) {
    static unsigned first, second;
    void *words[] = {&first, &second};
    pthread_t threads[] = {start(sleep_on, &first), start(sleep_on, &second)};
    usleep(1000);
    first = second = 1;
    CHECK(umtx(words, NWAKE_PRIVATE, 2, NULL, NULL) == 0);
    finish(threads[0]);
    finish(threads[1]);
}

static void timeouts_and_refusals(void) {
    struct timespec short_while = {0, 1000000};
    long began = microseconds();
    FAILS(umtx(&counter, WAIT, 0, NULL, &short_while), ETIMEDOUT);
    CHECK(microseconds() - began >= 1000 && umtx(&counter, WAIT, 1l << 32, NULL, NULL) == 0);
    FAILS(umtx(&counter, WAIT, 0, NULL, &(struct timespec){0, -1}), EINVAL);
    FAILS(umtx(cheri_tag_clear(&counter), WAIT, 0, NULL, NULL), EFAULT);
    FAILS(umtx(mutex, UNLOCK, 0, NULL, NULL), EPERM);
    CHECK(umtx(mutex, TRYLOCK, 0, NULL, NULL) == 0);
    FAILS(umtx(mutex, TRYLOCK, 0, NULL, NULL), EBUSY);
    FAILS(umtx(NULL, INT_MAX, 0, NULL, NULL), EINVAL);
    FAILS(thread_wake(-1), ESRCH);
    FAILS(thread_suspend(&short_while), ETIMEDOUT);
    CHECK(thread_wake(self()) == 0 && thread_suspend(NULL) == 0);
    FAILS(unknown_call(), ENOSYS);
}

static void a_context_can_be_resumed(void) {
    static ucontext_t context;
    CHECK(context_get(&context) == 0);
    if (++counter < 3) context_set(&context);
    CHECK(counter == 3);
}

static void indirect_calls_take_their_arguments_from_the_stack(void) {
    static const uint32_t stub[] = {0x00000293 /* li t0, 0 */, 0x00000073 /* ecall */, 0x00008067 /* ret */};
    void *code = memcpy(mmap(NULL, PAGE, RW | PROT_EXEC, MAP_ANON, -1, 0), stub, sizeof stub);
    long (*indirect)(long number, ...) = code;
    int channel[2];
    char text[4] = "";
    CHECK(indirect(20) == getpid() && indirect(542, channel, 0) == 0);
    CHECK(indirect(4, channel[1], "abc", 3L) == 3 && read(channel[0], text, 4) == 3 && strcmp(text, "abc") == 0);
}

CASES(CASE(kernel_mutexes), CASE(user_mutexes), CASE(conditions), CASE(read_write_locks), CASE(semaphores),
      CASE(several_words_are_woken_at_once), CASE(timeouts_and_refusals), CASE(a_context_can_be_resumed),
      CASE(indirect_calls_take_their_arguments_from_the_stack))
