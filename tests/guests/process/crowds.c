/* Many threads on one lock, where waking too few of them would leave some asleep for ever. */
#include "cases.h"
#include <semaphore.h>

enum { THREADS = 12, ROUNDS = 40 };
static sem_t semaphore;
static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_barrier_t readers;
static int writes;

static void run_beside_crowd(void *(*member)(void *), void (*work)(void)) {
    pthread_t crowd[THREADS];
    for (intptr_t i = 0; i < THREADS; i++) crowd[i] = start(member, (void *)i);
    usleep(1000);
    work();
    for (int i = 0; i < THREADS; i++) finish(crowd[i]);
}

static void *take_once(void *unused) {
    CHECK(sem_wait(&semaphore) == 0);
    return NULL;
}

static void post_for_each(void) {
    for (int i = 0; i < THREADS; i++) CHECK(sem_post(&semaphore) == 0);
}

static void a_burst_of_posts_reaches_every_sleeper(void) {
    CHECK(sem_init(&semaphore, 0, 0) == 0);
    run_beside_crowd(take_once, post_for_each);
    FAILS(sem_trywait(&semaphore), EAGAIN);

    int count;
    CHECK(sem_init(&semaphore, 0, SEM_VALUE_MAX) == 0);
    CHECK(sem_getvalue(&semaphore, &count) == 0 && count == SEM_VALUE_MAX);
}

/* Every third thread is a reader, and the readers meet while they hold the lock. */
static void *read_or_write(void *index) {
    for (int round = 0; round < ROUNDS; round++) {
        if ((intptr_t)index % 3 == 0) {
            CHECK(pthread_rwlock_rdlock(&lock) == 0);
            pthread_barrier_wait(&readers);
        } else {
            CHECK(pthread_rwlock_wrlock(&lock) == 0);
            int seen = writes;
            usleep(1);
            writes = seen + 1;
        }
        CHECK(pthread_rwlock_unlock(&lock) == 0);
    }
    return NULL;
}

static void unlock(void) { CHECK(pthread_rwlock_unlock(&lock) == 0); }

static void readers_get_in_together_and_writers_in_turn(void) {
    CHECK(pthread_barrier_init(&readers, NULL, THREADS / 3) == 0 && pthread_rwlock_wrlock(&lock) == 0);
    run_beside_crowd(read_or_write, unlock);
    CHECK(writes == (THREADS - THREADS / 3) * ROUNDS);
}

static atomic_int stage;
static char *page;

static void *read_after_a_sleep(void *unused) {
    *(volatile char *)page = 1;
    stage = 1;
    CHECK(sem_wait(&semaphore) == 0);
    RAISES(*(volatile char *)page = 2, SIGSEGV, SEGV_ACCERR);
    CHECK(*(volatile char *)page == 1);
    stage = 2;
    CHECK(sem_wait(&semaphore) == 0);
    RAISES(*(volatile char *)page, SIGSEGV, SEGV_ACCERR);
    return NULL;
}

static void a_thread_that_slept_through_many_shootdowns_gets_later_ones(void) {
    CHECK(sem_init(&semaphore, 0, 0) == 0);
    page = map(PAGE);
    pthread_t sleeper = start(read_after_a_sleep, NULL);
    while (stage != 1) usleep(100);
    for (int i = 0; i < 100; i++) CHECK(munmap(memset(map(PAGE), 1, PAGE), PAGE) == 0);
    CHECK(mprotect(page, PAGE, PROT_READ) == 0 && sem_post(&semaphore) == 0);
    while (stage != 2) usleep(100);
    CHECK(mprotect(page, PAGE, PROT_NONE) == 0 && sem_post(&semaphore) == 0);
    finish(sleeper);
}

CASES(CASE(a_burst_of_posts_reaches_every_sleeper), CASE(readers_get_in_together_and_writers_in_turn),
      CASE(a_thread_that_slept_through_many_shootdowns_gets_later_ones))
