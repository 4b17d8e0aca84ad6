/* Contexts, on the kernel's calls that save and restore every register. */
#include "internal.h"
#include <assert.h>
#include <cheriintrin.h>
#include <stdarg.h>
#include <stdlib.h>
#include <ucontext.h>

#define ARGUMENT_REGISTERS 8

/* What a new context finds at the top of its stack. */
struct launch {
    void (*function)(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t);
    const ucontext_t *successor;
    uintptr_t arguments[ARGUMENT_REGISTERS];
};

int getcontext(ucontext_t *) SYSCALL(421);
int setcontext(const ucontext_t *) SYSCALL(422);

int swapcontext(ucontext_t *from, const ucontext_t *to) {
    volatile bool is_resumed = false;
    if (getcontext(from) != 0) return -1;
    if (is_resumed) return 0;
    is_resumed = true;
    return setcontext(to);
}

static void run_context(const struct launch *launch) {
    const uintptr_t *a = launch->arguments;
    launch->function(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7]);
    if (!launch->successor) exit(0);
    setcontext(launch->successor);
    abort();
}

/* POSIX allows only integers, but a valid pointer shows by its tag, unless padding comes before it. */
static uintptr_t take_argument(va_list *arguments) {
    uintptr_t *next = (uintptr_t *)*arguments;
    bool has_room = cheri_length_get(next) - cheri_offset_get(next) >= sizeof *next;
    if (has_room && __is_aligned(next, sizeof *next) && cheri_tag_get(*next)) return va_arg(*arguments, uintptr_t);
    return va_arg(*arguments, long);
}

void makecontext(ucontext_t *context, void (*function)(void), int count, ...) {
    assert(count <= ARGUMENT_REGISTERS);
    char *stack = cheri_bounds_set(context->uc_stack.ss_sp, context->uc_stack.ss_size);
    struct launch *launch = (struct launch *)__align_down(stack + context->uc_stack.ss_size, sizeof(void *)) - 1;
    *launch = (struct launch){(__typeof__(launch->function))function, context->uc_link};
    va_list arguments;
    va_start(arguments, count);
    for (int i = 0; i < count; i++) launch->arguments[i] = take_argument(&arguments);
    va_end(arguments);
    struct capregs *registers = &context->uc_mcontext.mc_capregs;
    registers->cp_sepcc = (uintptr_t)run_context;
    registers->cp_csp = registers->cp_ca[0] = (uintptr_t)launch;
    registers->cp_cra = 0;
}
