// usual: 100
// Real-time signals that pile up while they are blocked.
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int count = atoi(argv[1]);
    sigset_t queued;
    sigemptyset(&queued);
    sigaddset(&queued, SIGRTMIN);
    sigprocmask(SIG_BLOCK, &queued, NULL);
    for (int round = 0; round < 50; round++) {
        for (int i = 0; i < count; i++) {
            if (sigqueue(getpid(), SIGRTMIN, (union sigval){.sival_int = i}) != 0) return 1;
        }
        for (int i = 0; i < count; i++) {
            siginfo_t info;
            if (sigwaitinfo(&queued, &info) != SIGRTMIN || info.si_value.sival_int != i) return 1;
        }
    }
}
