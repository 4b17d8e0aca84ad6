/* Clocks, sleeping and timers. */
#include "internal.h"
#include <signal.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/times.h>
#include <unistd.h>

#define MICROSECONDS 1000000L
#define NANOSECONDS 1000000000L

static int ktimer_create(clockid_t, struct sigevent *, int *) SYSCALL(235);
static int ktimer_delete(int) SYSCALL(236);
static int ktimer_settime(int, int, const struct itimerspec *, struct itimerspec *) SYSCALL(237);
static int ktimer_gettime(int, struct itimerspec *) SYSCALL(238);
static int ktimer_getoverrun(int) SYSCALL(239);

time_t time(time_t *result) {
    struct timespec now;
    if (clock_gettime(CLOCK_REALTIME, &now) != 0) now.tv_sec = -1;
    if (result) *result = now.tv_sec;
    return now.tv_sec;
}

int timespec_get(struct timespec *now, int base) {
    return base == TIME_UTC && clock_gettime(CLOCK_REALTIME, now) == 0 ? base : 0;
}

int timespec_getres(struct timespec *step, int base) {
    return base == TIME_UTC && (!step || clock_getres(CLOCK_REALTIME, step) == 0) ? base : 0;
}

static clock_t ticks_of(clockid_t id) {
    struct timespec now;
    if (clock_gettime(id, &now) != 0) return -1;
    return now.tv_sec * CLOCKS_PER_SEC + now.tv_nsec * CLOCKS_PER_SEC / NANOSECONDS;
}

clock_t clock(void) { return ticks_of(CLOCK_PROCESS_CPUTIME_ID); }

static clock_t ticks_in(struct timeval time) {
    return time.tv_sec * CLOCKS_PER_SEC + time.tv_usec * CLOCKS_PER_SEC / MICROSECONDS;
}

clock_t times(struct tms *used) {
    struct rusage own, children;
    if (getrusage(RUSAGE_SELF, &own) != 0 || getrusage(RUSAGE_CHILDREN, &children) != 0) return -1;
    *used = (struct tms){ticks_in(own.ru_utime), ticks_in(own.ru_stime), ticks_in(children.ru_utime),
                         ticks_in(children.ru_stime)};
    return ticks_of(CLOCK_MONOTONIC);
}

double difftime(time_t end, time_t start) { return (double)end - start; }

unsigned sleep(unsigned seconds) {
    struct timespec wanted = {seconds, 0}, left = wanted;
    return nanosleep(&wanted, &left) == 0 ? 0 : left.tv_sec + (left.tv_nsec != 0);
}

int usleep(useconds_t microseconds) {
    return nanosleep(&(struct timespec){microseconds / 1000000, microseconds % 1000000 * 1000}, NULL);
}

unsigned alarm(unsigned seconds) {
    struct itimerval timer = {.it_value = {seconds, 0}}, previous;
    if (setitimer(ITIMER_REAL, &timer, &previous) != 0) return -1;
    return previous.it_value.tv_sec + (previous.it_value.tv_usec != 0);
}

useconds_t ualarm(useconds_t first, useconds_t interval) {
    struct itimerval timer = {{interval / MICROSECONDS, interval % MICROSECONDS}, {first / MICROSECONDS, first % MICROSECONDS}};
    if (setitimer(ITIMER_REAL, &timer, &timer) != 0) return -1;
    return timer.it_value.tv_sec * MICROSECONDS + timer.it_value.tv_usec;
}

/* A timer_t carries the kernel's number for the timer. */
int timer_create(clockid_t clock, struct sigevent *event, timer_t *timer) {
    int id;
    if (ktimer_create(clock, event, &id) != 0) return -1;
    *timer = (timer_t)(intptr_t)id;
    return 0;
}

int timer_delete(timer_t timer) { return ktimer_delete((intptr_t)timer); }

int timer_settime(timer_t timer, int flags, const struct itimerspec *setting, struct itimerspec *previous) {
    return ktimer_settime((intptr_t)timer, flags, setting, previous);
}

int timer_gettime(timer_t timer, struct itimerspec *setting) { return ktimer_gettime((intptr_t)timer, setting); }

int timer_getoverrun(timer_t timer) { return ktimer_getoverrun((intptr_t)timer); }
