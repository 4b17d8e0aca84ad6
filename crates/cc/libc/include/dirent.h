#pragma once
#include <sys/types.h>

#define DT_UNKNOWN 0
#define DT_FIFO 1
#define DT_CHR 2
#define DT_DIR 4
#define DT_BLK 6
#define DT_REG 8
#define DT_LNK 10
#define DT_SOCK 12
#define MAXNAMLEN 255
#define IFTODT(mode) ((mode) >> 12 & 017)
#define DTTOIF(type) ((type) << 12)

struct dirent {
    ino_t d_fileno;
    off_t d_off;
    uint16_t d_reclen;
    uint8_t d_type, d_pad0;
    uint16_t d_namlen, d_pad1;
    char d_name[256];
};
#define d_ino d_fileno

typedef struct _dirdesc DIR;

DIR *opendir(const char *);
DIR *fdopendir(int);
struct dirent *readdir(DIR *);
void rewinddir(DIR *);
int dirfd(DIR *);
int closedir(DIR *);
ssize_t getdirentries(int, char *, size_t, off_t *);
int readdir_r(DIR *, struct dirent *, struct dirent **);
long telldir(DIR *);
void seekdir(DIR *, long);
int fdclosedir(DIR *);
int scandir(const char *, struct dirent ***, int (*)(const struct dirent *),
            int (*)(const struct dirent **, const struct dirent **));
int alphasort(const struct dirent **, const struct dirent **);
int versionsort(const struct dirent **, const struct dirent **);
