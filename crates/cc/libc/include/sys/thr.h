#pragma once
#include <sys/_types.h>

int thr_self(long *);
int thr_kill(long, int);
int thr_suspend(const struct timespec *);
int thr_wake(long);
