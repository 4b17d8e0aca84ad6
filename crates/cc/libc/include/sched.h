#pragma once
#include <sys/_types.h>

#define SCHED_FIFO 1
#define SCHED_OTHER 2
#define SCHED_RR 3

struct sched_param {
    int sched_priority;
};
struct _cpuset;

int sched_yield(void);
int sched_get_priority_min(int);
int sched_get_priority_max(int);
int sched_getscheduler(pid_t);
int sched_setscheduler(pid_t, int, const struct sched_param *);
int sched_getparam(pid_t, struct sched_param *);
int sched_setparam(pid_t, const struct sched_param *);
int sched_getaffinity(pid_t, size_t, struct _cpuset *);
int sched_setaffinity(pid_t, size_t, const struct _cpuset *);
int sched_getcpu(void);

#ifdef _GNU_SOURCE
#include <sys/cpuset.h>
typedef cpuset_t cpu_set_t;
#endif
