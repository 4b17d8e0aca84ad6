/* Signal sets, the older signal interfaces, and jumps out of handlers. */
#include "internal.h"
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#define LAST_SIGNAL 128
#define WORD(set, signal) (set)->__bits[((signal) - 1) / 32]
#define BIT(signal) (1U << ((signal) - 1) % 32)

static bool is_signal(int signal) { return signal >= 1 && signal <= LAST_SIGNAL; }

int sigemptyset(sigset_t *set) {
    memset(set, 0, sizeof *set);
    return 0;
}

int sigfillset(sigset_t *set) {
    memset(set, 0xff, sizeof *set);
    return 0;
}

int sigaddset(sigset_t *set, int signal) {
    return is_signal(signal) ? (WORD(set, signal) |= BIT(signal), 0) : __fail(EINVAL);
}

int sigdelset(sigset_t *set, int signal) {
    return is_signal(signal) ? (WORD(set, signal) &= ~BIT(signal), 0) : __fail(EINVAL);
}

int sigismember(const sigset_t *set, int signal) {
    return is_signal(signal) ? (WORD(set, signal) & BIT(signal)) != 0 : __fail(EINVAL);
}

sig_t signal(int number, sig_t handler) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART}, previous;
    return sigaction(number, &action, &previous) == 0 ? previous.sa_handler : SIG_ERR;
}

int raise(int signal) { return thr_kill(current_thread()->tid, signal); }

int sigwait(const sigset_t *set, int *signal) {
    while ((*signal = sigwaitinfo(set, NULL)) < 0) {
        if (errno != EINTR) return errno;
    }
    return 0;
}

int pause(void) {
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    return sigsuspend(&blocked);
}

/* A compartment may be refused the call, and then has no mask to restore. It must not lose `errno` over that. */
static int change_mask(int how, const unsigned *mask, unsigned *previous) SYSCALL_RETURNING_ERROR(340);

/* The compiler's setjmp, _setjmp and sigsetjmp call this before they save the registers. */
void __sigsetjmp_save(sigjmp_buf buffer, int save_mask) {
    buffer->__has_mask = save_mask && change_mask(SIG_BLOCK, NULL, buffer->__mask) == 0;
}

void siglongjmp(sigjmp_buf buffer, int value) {
    if (buffer->__has_mask) change_mask(SIG_SETMASK, buffer->__mask, NULL);
    _longjmp(buffer, value);
}

void longjmp(jmp_buf, int) __attribute__((alias("siglongjmp")));
