/* Atomic objects that fit no register. One lock guards them all. */
#include <sched.h>
#include <string.h>

static int lock;

static void acquire(void) {
    while (__atomic_exchange_n(&lock, 1, __ATOMIC_SEQ_CST)) sched_yield();
}

static void release(void) { __atomic_store_n(&lock, 0, __ATOMIC_SEQ_CST); }

void __atomic_copy(void *to, const void *from, size_t size) {
    acquire();
    memmove(to, from, size);
    release();
}

/* If the object is not as expected, `expected` is given its value. */
_Bool __atomic_swap_if(void *object, void *expected, const void *desired, size_t size) {
    acquire();
    _Bool is_expected = memcmp(object, expected, size) == 0;
    if (is_expected) memmove(object, desired, size);
    else memmove(expected, object, size);
    release();
    return is_expected;
}
