#pragma once
#include <sys/types.h>

#define MFSNAMELEN 16
#define MNAMELEN 1024
#define MNT_RDONLY 0x1
#define MNT_NOSUID 0x8
#define MNT_LOCAL 0x1000

typedef struct fsid {
    int32_t val[2];
} fsid_t;

struct statfs {
    uint32_t f_version, f_type;
    uint64_t f_flags, f_bsize, f_iosize, f_blocks, f_bfree;
    int64_t f_bavail;
    uint64_t f_files;
    int64_t f_ffree;
    uint64_t f_syncwrites, f_asyncwrites, f_syncreads, f_asyncreads, f_spare[10];
    uint32_t f_namemax;
    uid_t f_owner;
    fsid_t f_fsid;
    char f_charspare[80], f_fstypename[MFSNAMELEN], f_mntfromname[MNAMELEN], f_mntonname[MNAMELEN];
};

int statfs(const char *, struct statfs *);
int fstatfs(int, struct statfs *);
