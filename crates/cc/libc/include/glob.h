#pragma once
#include <sys/_types.h>

#define GLOB_APPEND 0x1
#define GLOB_DOOFFS 0x2
#define GLOB_ERR 0x4
#define GLOB_MARK 0x8
#define GLOB_NOCHECK 0x10
#define GLOB_NOSORT 0x20
#define GLOB_ALTDIRFUNC 0x40
#define GLOB_BRACE 0x80
#define GLOB_MAGCHAR 0x100
#define GLOB_NOMAGIC 0x200
#define GLOB_QUOTE 0x400
#define GLOB_TILDE 0x800
#define GLOB_NOESCAPE 0x2000
#define GLOB_NOSPACE (-1)
#define GLOB_ABORTED (-2)
#define GLOB_NOMATCH (-3)
#define GLOB_ABEND GLOB_ABORTED

struct dirent;
struct stat;

typedef struct {
    size_t gl_pathc, gl_matchc, gl_offs;
    int gl_flags;
    char **gl_pathv;
    int (*gl_errfunc)(const char *, int);
    void (*gl_closedir)(void *);
    struct dirent *(*gl_readdir)(void *);
    void *(*gl_opendir)(const char *);
    int (*gl_lstat)(const char *, struct stat *);
    int (*gl_stat)(const char *, struct stat *);
} glob_t;

int glob(const char *, int, int (*)(const char *, int), glob_t *);
void globfree(glob_t *);
