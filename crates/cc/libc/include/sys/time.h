#pragma once
#include <sys/select.h>
#include <time.h>

#define ITIMER_REAL 0
#define ITIMER_VIRTUAL 1
#define ITIMER_PROF 2

struct timezone {
    int tz_minuteswest, tz_dsttime;
};

struct itimerval {
    struct timeval it_interval, it_value;
};

#define timerclear(t) ((t)->tv_sec = (t)->tv_usec = 0)
#define timerisset(t) ((t)->tv_sec || (t)->tv_usec)
#define timercmp(a, b, op) ((a)->tv_sec == (b)->tv_sec ? (a)->tv_usec op (b)->tv_usec : (a)->tv_sec op (b)->tv_sec)
#define timeradd(a, b, sum) __timeval_set(sum, (a)->tv_sec + (b)->tv_sec, (a)->tv_usec + (b)->tv_usec)
#define timersub(a, b, rest) __timeval_set(rest, (a)->tv_sec - (b)->tv_sec - 1, (a)->tv_usec - (b)->tv_usec + 1000000)

#define timespecclear(t) ((t)->tv_sec = (t)->tv_nsec = 0)
#define timespecisset(t) ((t)->tv_sec || (t)->tv_nsec)
#define timespeccmp(a, b, op) ((a)->tv_sec == (b)->tv_sec ? (a)->tv_nsec op (b)->tv_nsec : (a)->tv_sec op (b)->tv_sec)
#define timespecadd(a, b, sum) __timespec_set(sum, (a)->tv_sec + (b)->tv_sec, (a)->tv_nsec + (b)->tv_nsec)
#define timespecsub(a, b, rest) \
    __timespec_set(rest, (a)->tv_sec - (b)->tv_sec - 1, (a)->tv_nsec - (b)->tv_nsec + 1000000000)
#define TIMEVAL_TO_TIMESPEC(from, to) ((void)(*(to) = (struct timespec){(from)->tv_sec, (from)->tv_usec * 1000}))
#define TIMESPEC_TO_TIMEVAL(to, from) ((void)(*(to) = (struct timeval){(from)->tv_sec, (from)->tv_nsec / 1000}))

static __inline void __timespec_set(struct timespec *t, time_t seconds, long nanoseconds) {
    t->tv_sec = seconds + nanoseconds / 1000000000;
    t->tv_nsec = nanoseconds % 1000000000;
}

static __inline void __timeval_set(struct timeval *t, time_t seconds, long microseconds) {
    t->tv_sec = seconds + microseconds / 1000000;
    t->tv_usec = microseconds % 1000000;
}

int gettimeofday(struct timeval *, struct timezone *);
int getitimer(int, struct itimerval *);
int setitimer(int, const struct itimerval *, struct itimerval *);
int utimes(const char *, const struct timeval *);
int lutimes(const char *, const struct timeval *);
int futimes(int, const struct timeval *);
int futimesat(int, const char *, const struct timeval *);
