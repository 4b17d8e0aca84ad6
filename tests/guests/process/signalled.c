/* For gdb: takes signals, and then waits for another thread. Its status is the sum of the signals that it caught. */
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

static volatile int caught, may_start, is_done;

static void count(int signal) { caught += signal; }

static void *work(void *unused) {
    while (!may_start) {}
    usleep(2000);
    is_done = 1;
    return NULL;
}

int main(void) {
    signal(SIGUSR1, count);
    signal(SIGUSR2, count);
    signal(SIGRTMIN, count);
    signal(SIGPIPE, SIG_IGN);
    raise(SIGUSR1);
    raise(SIGUSR1);
    raise(SIGPIPE);
    raise(SIGTERM);
    raise(SIGRTMIN);
    pthread_t worker;
    pthread_create(&worker, NULL, work, NULL);
    may_start = 1;
    while (!is_done) {}
    pthread_join(worker, NULL);
    return caught;
}
