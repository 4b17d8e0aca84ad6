/* Priorities and processors. Every thread has the ordinary policy and may run anywhere, and that cannot be changed. */
#include "internal.h"
#include <pthread_np.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#define HIGHEST_REAL_TIME_PRIORITY 31

/* It reads back as it was set, and changes nothing else. */
static int niceness;

static int check_own(int which, int who) {
    if (which < PRIO_PROCESS || which > PRIO_USER) return __fail(EINVAL);
    if (who == 0 || who == (which == PRIO_PROCESS ? getpid() : which == PRIO_PGRP ? getpgrp() : (int)getuid())) return 0;
    return __fail(which == PRIO_PROCESS && who > 0 && kill(who, 0) == 0 ? EPERM : ESRCH);
}

int getpriority(int which, int who) { return check_own(which, who) == 0 ? niceness : -1; }

int setpriority(int which, int who, int value) {
    if (check_own(which, who) != 0) return -1;
    if (value < niceness) return __fail(EACCES);
    niceness = MIN(value, PRIO_MAX);
    return 0;
}

int nice(int step) {
    if (step < 0) return __fail(EPERM);
    return niceness = MIN((long)niceness + step, PRIO_MAX);
}

static bool is_policy(int policy) { return policy >= SCHED_FIFO && policy <= SCHED_RR; }

int sched_get_priority_min(int policy) { return is_policy(policy) ? 0 : __fail(EINVAL); }

int sched_get_priority_max(int policy) {
    return !is_policy(policy) ? __fail(EINVAL) : policy == SCHED_OTHER ? 0 : HIGHEST_REAL_TIME_PRIORITY;
}

int pthread_getschedparam(pthread_t thread, int *policy, struct sched_param *parameters) {
    *policy = SCHED_OTHER;
    parameters->sched_priority = 0;
    return 0;
}

int pthread_setschedparam(pthread_t thread, int policy, const struct sched_param *parameters) {
    int priority = parameters->sched_priority;
    if (!is_policy(policy) || priority < 0 || priority > sched_get_priority_max(policy)) return EINVAL;
    return policy == SCHED_OTHER ? 0 : EPERM;
}

int sched_getscheduler(pid_t process) { return process == 0 || kill(process, 0) == 0 ? SCHED_OTHER : -1; }

int sched_getparam(pid_t process, struct sched_param *parameters) {
    return sched_getscheduler(process) < 0 ? -1 : (parameters->sched_priority = 0);
}

int sched_setscheduler(pid_t process, int policy, const struct sched_param *parameters) {
    if (sched_getscheduler(process) < 0) return -1;
    int error = pthread_setschedparam(NULL, policy, parameters);
    return error ? __fail(error) : 0;
}

int sched_setparam(pid_t process, const struct sched_param *parameters) {
    return sched_setscheduler(process, SCHED_OTHER, parameters);
}

int __cpu_count(const cpuset_t *set) {
    int count = 0;
    for (size_t i = 0; i < nitems(set->__bits); i++) count += __builtin_popcountl(set->__bits[i]);
    return count;
}

int cpuset_setaffinity(cpulevel_t level, cpuwhich_t which, id_t id, size_t size, const cpuset_t *set) {
    for (long processor = sysconf(_SC_NPROCESSORS_ONLN); processor--;) {
        if ((size_t)processor >= size * NBBY || !isset(set, processor)) return __fail(EPERM);
    }
    return 0;
}

int sched_getaffinity(pid_t process, size_t size, cpuset_t *set) {
    return cpuset_getaffinity(CPU_LEVEL_WHICH, CPU_WHICH_PID, process ? process : -1, size, set);
}

int sched_setaffinity(pid_t process, size_t size, const cpuset_t *set) {
    return cpuset_setaffinity(CPU_LEVEL_WHICH, CPU_WHICH_PID, process ? process : -1, size, set);
}

int pthread_getaffinity_np(pthread_t thread, size_t size, cpuset_t *set) {
    return sched_getaffinity(0, size, set) == 0 ? 0 : errno;
}

int pthread_setaffinity_np(pthread_t thread, size_t size, const cpuset_t *set) {
    return sched_setaffinity(0, size, set) == 0 ? 0 : errno;
}

/* Any answer may be out of date at once, so callers take it as a hint. This one spreads threads evenly. */
int sched_getcpu(void) { return (current_thread()->id - 1) % sysconf(_SC_NPROCESSORS_ONLN); }
