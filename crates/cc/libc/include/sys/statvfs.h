#pragma once
#include <sys/types.h>

#define ST_RDONLY 0x1
#define ST_NOSUID 0x2

struct statvfs {
    fsblkcnt_t f_bavail, f_bfree, f_blocks;
    fsfilcnt_t f_favail, f_ffree, f_files;
    unsigned long f_bsize, f_flag, f_frsize, f_fsid, f_namemax;
};

int statvfs(const char *, struct statvfs *);
int fstatvfs(int, struct statvfs *);
