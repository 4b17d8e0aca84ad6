/* Children and the machine. */
#include "internal.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

extern const char *__progname;

void setprogname(const char *path) { __progname = strrchr(path, '/') ? strrchr(path, '/') + 1 : path; }

/* Only ps shows a title, and the machine has none. */
void setproctitle(const char *format, ...) {}

pid_t wait3(int *status, int options, struct rusage *usage) { return wait4(WAIT_ANY, status, options, usage); }

pid_t waitpid(pid_t child, int *status, int options) { return wait4(child, status, options, NULL); }

pid_t wait(int *status) { return wait4(-1, status, 0, NULL); }

