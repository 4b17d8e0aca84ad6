/* Stack objects that are used too late, on the line that bears the case's name, and others that are not. */
#include "../process/cases.h"
#include <alloca.h>
#include <ucontext.h>

#define APART __attribute__((noinline))

static int *volatile kept;
static volatile int count = 5;
static jmp_buf outside;

static int *local(int value) {
    int number = value;
    kept = &number; /* taken */
    return &number; /* ended */
}

static void returned(void) { count = *local(1); /* returned */ }

/* The frame has been used again many times, and is in use. */
APART static int read_under(int *stale, int depth) {
    int number = depth;
    kept = &number;
    return depth ? read_under(stale, depth - 1) + number : *stale; /* reused */
}

static void reused(void) { read_under(local(1), 100); }

APART static int *descend(int depth) {
    int number = depth;
    if (depth == 0) return kept = &number;
    int *inner = descend(depth - 1);
    return *inner ? inner : &number; /* recursion */
}

static void recursion(void) { descend(3); }

APART static void keep_alloca(void) { kept = alloca(count * sizeof(int)); }

static void from_alloca(void) {
    keep_alloca();
    *kept = 1; /* from_alloca */
}

static void variable_array(void) {
    for (int round = 0; round < 2; round++) {
        int items[count];
        if (round) *kept = 1; /* variable_array */
        kept = items;
    }
}

APART static void jump_out(void) {
    int number = 1;
    kept = &number;
    _longjmp(outside, 1);
}

static void jumped_over(void) {
    if (!_setjmp(outside)) jump_out();
    *kept = 2; /* jumped_over */
}

static void *leave_thread(void *unused) {
    int number = 1;
    kept = &number;
    pthread_exit(NULL);
}

static void thread_gone(void) {
    finish(start(leave_thread, NULL));
    *kept = 2; /* thread_gone */
}

static void written(void) { write(1, local(1), sizeof(int)); /* written */ }

static void past_large_array(void) {
    char bytes[5001];
    bytes[4995 + count] = 1;
    bytes[4996 + count] = 1; /* past_large_array */
}

static long sum_down(const long *outer, int depth) {
    long here = *outer + 1;
    return depth ? sum_down(&here, depth - 1) + here - *outer : here;
}

static void *work(void *shared) {
    for (int round = 0; round < 20; round++) CHECK(sum_down(shared, 50) == *(long *)shared + 101);
    return NULL;
}

static ucontext_t coroutine, resumer;

static void count_up(void) {
    for (int number = 0;; number++) {
        kept = &number;
        swapcontext(&coroutine, &resumer);
    }
}

static void handle(int signal, siginfo_t *info, void *context) { local(signal); }

__attribute__((no_sanitize("address"))) APART static int is_in_frame(void) {
    char byte;
    kept = (int *)&byte;
    return cheri_address_get(kept) > 1UL << 37;
}

static void sound(void) {
    long base = 7;
    _Alignas(256) char aligned[3];
    CHECK(sum_down(&base, 10000) == 20008 && cheri_address_get(kept = (int *)aligned) % 256 == 0);
    pthread_t threads[] = {start(work, &base), start(work, &base)};
    for (volatile int round = 0; round < 10000; round++) {
        if (!_setjmp(outside)) jump_out();
    }
    finish(threads[0]), finish(threads[1]);

    int *blocks[5];
    for (int i = 0; i < count; i++) *(blocks[i] = alloca(sizeof(int))) = i;
    CHECK(*blocks[0] == 0 && *blocks[4] == 4);

    static char stack[1 << 16];
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    makecontext(&coroutine, count_up, 0);
    on_signal(SIGUSR1, handle, 0);
    for (int round = 0; round < 3; round++) {
        swapcontext(&resumer, &coroutine);
        int *suspended = kept;
        raise(SIGUSR1);
        CHECK(*suspended == round);
    }
    IN_CHILD(work(&base));
    CHECK(base == 7 && is_in_frame());
}

CASES(CASE(returned), CASE(reused), CASE(recursion), CASE(from_alloca), CASE(variable_array), CASE(jumped_over),
      CASE(thread_gone), CASE(written), CASE(past_large_array), CASE(sound))
