/* FreeBSD's setjmp(3): setjmp and longjmp save and restore the signal mask, and _setjmp and _longjmp do not. */
#include <assert.h>
#include <setjmp.h>
#include <signal.h>
#include <stddef.h>

static jmp_buf escape;

static void leave(int signal) { longjmp(escape, 0); }

static void leave_plainly(int signal) { _longjmp(escape, 2); }

static int is_blocked(int signal) {
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    return sigismember(&blocked, signal);
}

int main(void) {
    sigset_t other;
    sigemptyset(&other);
    sigaddset(&other, SIGUSR2);
    sigprocmask(SIG_BLOCK, &other, NULL);

    /* A second fault would be fatal if the first had left its signal blocked. */
    signal(SIGPROT, leave);
    for (volatile int faults = 0; faults < 3; faults++) {
        if (setjmp(escape) != 1) return *(volatile char *)NULL + 1;
        assert(!is_blocked(SIGPROT) && is_blocked(SIGUSR2));
    }

    signal(SIGUSR1, leave_plainly);
    if (_setjmp(escape) != 2) raise(SIGUSR1);
    assert(is_blocked(SIGUSR1));
    return 0;
}
