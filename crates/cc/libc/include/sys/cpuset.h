#pragma once
#include <sys/types.h>

#define CPU_SETSIZE 256
#define CPU_LEVEL_ROOT 1
#define CPU_LEVEL_CPUSET 2
#define CPU_LEVEL_WHICH 3
#define CPU_WHICH_TID 1
#define CPU_WHICH_PID 2

typedef int cpulevel_t, cpuwhich_t;
typedef struct _cpuset {
    unsigned long __bits[CPU_SETSIZE / 64];
} cpuset_t;

#define CPU_SET(cpu, set) ((set)->__bits[(cpu) / 64] |= 1UL << (cpu) % 64)
#define CPU_CLR(cpu, set) ((set)->__bits[(cpu) / 64] &= ~(1UL << (cpu) % 64))
#define CPU_ISSET(cpu, set) ((int)((set)->__bits[(cpu) / 64] >> (cpu) % 64 & 1))
#define CPU_ZERO(set) ((void)(*(set) = (cpuset_t){{0}}))
#define CPU_COPY(from, to) ((void)(*(to) = *(from)))
#define CPU_EQUAL(a, b) (__builtin_memcmp(a, b, sizeof(cpuset_t)) == 0)
#define CPU_COUNT(set) __cpu_count(set)
#define CPU_EMPTY(set) (CPU_COUNT(set) == 0)

int __cpu_count(const cpuset_t *);
int cpuset_getaffinity(cpulevel_t, cpuwhich_t, id_t, size_t, cpuset_t *);
int cpuset_setaffinity(cpulevel_t, cpuwhich_t, id_t, size_t, const cpuset_t *);
