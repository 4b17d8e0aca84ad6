/* What a program may ask about the machine and its limits. */
#include "internal.h"
#include <paths.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mount.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/sysctl.h>
#include <sys/utsname.h>
#include <unistd.h>
#include <vm/vm_param.h>

#define NO_LIMIT (-1)

static int sys_sysctlbyname(const char *, size_t, void *, size_t *, const void *, size_t) SYSCALL(570);

int sysctlbyname(const char *name, void *old, size_t *old_size, const void *new, size_t new_size) {
    return sys_sysctlbyname(name, strlen(name), old, old_size, new, new_size);
}

int sysctlnametomib(const char *name, int *numbers, size_t *count) {
    static const int name_to_numbers[] = {0, 3};
    *count *= sizeof *numbers;
    int result = sysctl(name_to_numbers, nitems(name_to_numbers), numbers, count, name, strlen(name));
    *count /= sizeof *numbers;
    return result;
}

static int ask(int area, int name, void *value, size_t size) { return sysctl((int[]){area, name}, 2, value, &size, NULL, 0); }

/* For an int or a long. */
static long ask_number(int area, int name) {
    long value = 0;
    return ask(area, name, &value, sizeof value) == 0 ? value : -1;
}

int gethostname(char *name, size_t size) {
    return ask(CTL_KERN, KERN_HOSTNAME, name, size) == 0 ? 0 : __fail(errno == ENOMEM ? ENAMETOOLONG : errno);
}

int uname(struct utsname *names) {
    return ask(CTL_KERN, KERN_OSTYPE, names->sysname, SYS_NMLN) | ask(CTL_KERN, KERN_HOSTNAME, names->nodename, SYS_NMLN) |
           ask(CTL_KERN, KERN_OSRELEASE, names->release, SYS_NMLN) | ask(CTL_KERN, KERN_VERSION, names->version, SYS_NMLN) |
           ask(CTL_HW, HW_MACHINE, names->machine, SYS_NMLN);
}

/* FreeBSD's <sys/utsname.h> calls this. */
int __xuname(int length, void *names) { return length == SYS_NMLN ? uname(names) : __fail(EINVAL); }

int getosreldate(void) { return ask_number(CTL_KERN, KERN_OSRELDATE); }

int getloadavg(double *averages, int count) {
    struct loadavg load;
    if (ask(CTL_VM, VM_LOADAVG, &load, sizeof load) != 0) return -1;
    count = MIN(count, (int)nitems(load.ldavg));
    for (int i = 0; i < count; i++) averages[i] = (double)load.ldavg[i] / load.fscale;
    return count;
}

int getpagesize(void) { return PAGE_SIZE; }

int getdtablesize(void) {
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 ? limit.rlim_cur : -1;
}

long sysconf(int name) {
    int processors;
    switch (name) {
    case _SC_NPROCESSORS_CONF:
    case _SC_NPROCESSORS_ONLN: return elf_aux_info(AT_NCPUS, &processors, sizeof processors) == 0 ? processors : 1;
    case _SC_OPEN_MAX:
    case _SC_STREAM_MAX: return getdtablesize();
    case _SC_ARG_MAX: return ask_number(CTL_KERN, KERN_ARGMAX);
    case _SC_PHYS_PAGES: return ask_number(CTL_HW, HW_PHYSMEM) / PAGE_SIZE;
    case _SC_CLK_TCK: return CLOCKS_PER_SEC;
    case _SC_HOST_NAME_MAX: return MAXHOSTNAMELEN - 1;
    case _SC_IOV_MAX: return IOV_MAX;
    case _SC_LINE_MAX: return LINE_MAX;
    case _SC_LOGIN_NAME_MAX: return MAXLOGNAME;
    case _SC_NGROUPS_MAX: return NGROUPS_MAX;
    case _SC_PAGESIZE: return PAGE_SIZE;
    case _SC_RE_DUP_MAX: return RE_DUP_MAX;
    case _SC_SEM_VALUE_MAX: return SEM_VALUE_MAX;
    case _SC_SYMLOOP_MAX: return MAXSYMLINKS;
    case _SC_THREAD_DESTRUCTOR_ITERATIONS: return PTHREAD_DESTRUCTOR_ITERATIONS;
    case _SC_THREAD_KEYS_MAX: return PTHREAD_KEYS_MAX;
    case _SC_THREAD_STACK_MIN: return PTHREAD_STACK_MIN;
    case _SC_TTY_NAME_MAX: return NAME_MAX;
    case _SC_VERSION: return _POSIX_VERSION;
    case _SC_FSYNC:
    case _SC_MAPPED_FILES:
    case _SC_MONOTONIC_CLOCK:
    case _SC_SEMAPHORES:
    case _SC_SHARED_MEMORY_OBJECTS:
    case _SC_THREADS:
    case _SC_TIMERS: return _POSIX_THREADS;
    case _SC_ATEXIT_MAX:
    case _SC_CHILD_MAX:
    case _SC_GETGR_R_SIZE_MAX:
    case _SC_GETPW_R_SIZE_MAX:
    case _SC_TZNAME_MAX: return NO_LIMIT;
    default: return __fail(EINVAL);
    }
}

size_t confstr(int name, char *text, size_t size) {
    return name == _CS_PATH ? strlcpy(text, _PATH_STDPATH, text ? size : 0) + 1 : (errno = EINVAL, 0);
}

static long limit_of_files(int name) {
    switch (name) {
    case _PC_LINK_MAX: return LINK_MAX;
    case _PC_MAX_CANON: return MAX_CANON;
    case _PC_MAX_INPUT: return MAX_INPUT;
    case _PC_NAME_MAX: return NAME_MAX;
    case _PC_PATH_MAX:
    case _PC_SYMLINK_MAX: return PATH_MAX;
    case _PC_PIPE_BUF: return PIPE_BUF;
    case _PC_CHOWN_RESTRICTED:
    case _PC_NO_TRUNC: return true;
    case _PC_VDISABLE: return _POSIX_VDISABLE;
    case _PC_FILESIZEBITS: return LONG_BIT;
    default: return __fail(EINVAL);
    }
}

long pathconf(const char *path, int name) { return stat(path, &(struct stat){0}) == 0 ? limit_of_files(name) : -1; }

long fpathconf(int fd, int name) { return fstat(fd, &(struct stat){0}) == 0 ? limit_of_files(name) : -1; }

static int in_posix_form(const struct statfs *from, struct statvfs *to) {
    *to = (struct statvfs){
        .f_bavail = from->f_bavail,
        .f_bfree = from->f_bfree,
        .f_blocks = from->f_blocks,
        .f_favail = from->f_ffree,
        .f_ffree = from->f_ffree,
        .f_files = from->f_files,
        .f_bsize = from->f_iosize,
        .f_flag = (from->f_flags & MNT_RDONLY ? ST_RDONLY : 0) | (from->f_flags & MNT_NOSUID ? ST_NOSUID : 0),
        .f_frsize = from->f_bsize,
        .f_namemax = from->f_namemax,
    };
    return 0;
}

int statvfs(const char *path, struct statvfs *result) {
    struct statfs volume;
    return statfs(path, &volume) == 0 ? in_posix_form(&volume, result) : -1;
}

int fstatvfs(int fd, struct statvfs *result) {
    struct statfs volume;
    return fstatfs(fd, &volume) == 0 ? in_posix_form(&volume, result) : -1;
}
