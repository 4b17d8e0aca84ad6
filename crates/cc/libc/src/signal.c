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

/* The library's own signal is left out, so that a thread which blocks all others can still be cancelled. */
int sigfillset(sigset_t *set) {
    memset(set, 0xff, sizeof *set);
    return sigdelset(set, SIGTHR);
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

int sigisemptyset(const sigset_t *set) { return memcmp(set, &(sigset_t){0}, sizeof *set) == 0; }

int sigandset(sigset_t *result, const sigset_t *a, const sigset_t *b) {
    for (int signal = 1; signal < LAST_SIGNAL; signal += 32) WORD(result, signal) = WORD(a, signal) & WORD(b, signal);
    return 0;
}

int sigorset(sigset_t *result, const sigset_t *a, const sigset_t *b) {
    for (int signal = 1; signal < LAST_SIGNAL; signal += 32) WORD(result, signal) = WORD(a, signal) | WORD(b, signal);
    return 0;
}

static int mask_one(int how, int signal) {
    sigset_t set = {0};
    return sigaddset(&set, signal) == 0 ? sigprocmask(how, &set, NULL) : -1;
}

int sighold(int signal) { return mask_one(SIG_BLOCK, signal); }

int sigrelse(int signal) { return mask_one(SIG_UNBLOCK, signal); }

int sigignore(int number) { return signal(number, SIG_IGN) == SIG_ERR ? -1 : 0; }

/* The signals that siginterrupt has said are to cut calls short. */
static sigset_t interrupting;

int siginterrupt(int signal, int interrupts) {
    struct sigaction action;
    if (sigaction(signal, NULL, &action) != 0) return -1;
    (interrupts ? sigaddset : sigdelset)(&interrupting, signal);
    action.sa_flags = interrupts ? action.sa_flags & ~SA_RESTART : action.sa_flags | SA_RESTART;
    return sigaction(signal, &action, NULL);
}

int killpg(pid_t group, int signal) { return group < 0 || group == 1 ? __fail(ESRCH) : kill(-group, signal); }

sig_t signal(int number, sig_t handler) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = sigismember(&interrupting, number) ? 0 : SA_RESTART}, previous;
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
