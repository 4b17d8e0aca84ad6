#pragma once
#include <sys/_types.h>

struct sched_param {
    int sched_priority;
};

int sched_yield(void);
