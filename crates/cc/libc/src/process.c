/* Children and the machine. */
#include "internal.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/sysctl.h>
#include <sys/wait.h>
#include <unistd.h>

static int sys_sysctlbyname(const char *, size_t, void *, size_t *, const void *, size_t) SYSCALL(570);

pid_t waitpid(pid_t child, int *status, int options) { return wait4(child, status, options, NULL); }

pid_t wait(int *status) { return wait4(-1, status, 0, NULL); }

int sysctlbyname(const char *name, void *old, size_t *old_size, const void *new, size_t new_size) {
    return sys_sysctlbyname(name, strlen(name), old, old_size, new, new_size);
}

int getpagesize(void) { return PAGE_SIZE; }

long sysconf(int name) {
    int processors;
    struct rlimit limit;
    switch (name) {
    case _SC_CLK_TCK: return CLOCKS_PER_SEC;
    case _SC_PAGESIZE: return PAGE_SIZE;
    case _SC_OPEN_MAX: return getrlimit(RLIMIT_NOFILE, &limit) == 0 ? limit.rlim_cur : -1;
    case _SC_NPROCESSORS_CONF:
    case _SC_NPROCESSORS_ONLN: return elf_aux_info(AT_NCPUS, &processors, sizeof processors) == 0 ? processors : 1;
    default: return __fail(EINVAL);
    }
}

