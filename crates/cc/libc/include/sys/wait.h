#pragma once
#include <signal.h>
#include <sys/types.h>

#define WNOHANG 1
#define WUNTRACED 2
#define WCONTINUED 4
#define WAIT_ANY (-1)
#define WAIT_MYPGRP 0

#define WEXITSTATUS(status) ((status) >> 8 & 0xff)
#define WTERMSIG(status) ((status) & 0x7f)
#define WSTOPSIG(status) ((status) >> 8)
#define WCOREDUMP(status) ((status) & 0x80)
#define WIFEXITED(status) (WTERMSIG(status) == 0)
#define WIFSTOPPED(status) (WTERMSIG(status) == 0x7f)
#define WIFCONTINUED(status) ((status) == SIGCONT)
#define W_EXITCODE(code, signal) ((code) << 8 | (signal))
#define WIFSIGNALED(status) (!WIFEXITED(status) && !WIFSTOPPED(status))

struct rusage;

pid_t wait(int *);
pid_t waitpid(pid_t, int *, int);
pid_t wait4(pid_t, int *, int, struct rusage *);
pid_t wait3(int *, int, struct rusage *);
