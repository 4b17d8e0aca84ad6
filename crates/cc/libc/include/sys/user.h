/* What the sysctl KERN_PROC_PID tells of a process. These are a few of FreeBSD's fields, in a layout of their own. */
#pragma once
#include <sys/param.h>

struct kinfo_proc {
    int ki_structsize;
    pid_t ki_pid, ki_ppid;
    uid_t ki_uid;
    /* In pages. */
    long ki_rssize;
};
