/* Loading shared libraries. A program that calls these is linked dynamically; with -static, they fail. */
#pragma once

#define RTLD_LAZY 1
#define RTLD_NOW 2
#define RTLD_MODEMASK 0x3
#define RTLD_LOCAL 0
#define RTLD_GLOBAL 0x100
#define RTLD_NODELETE 0x1000
#define RTLD_NOLOAD 0x2000
#define RTLD_DEEPBIND 0x4000

#define RTLD_NEXT ((void *)-1)
#define RTLD_DEFAULT ((void *)-2)
#define RTLD_SELF ((void *)-3)

typedef struct dl_info {
    const char *dli_fname;
    void *dli_fbase;
    const char *dli_sname;
    void *dli_saddr;
} Dl_info;

struct __dlfunc_arg {
    int __unused_member;
};
typedef void (*dlfunc_t)(struct __dlfunc_arg);

void *dlopen(const char *, int);
void *dlsym(void *, const char *);
void *dlvsym(void *, const char *, const char *);
dlfunc_t dlfunc(void *, const char *);
int dladdr(const void *, Dl_info *);
int dlclose(void *);
char *dlerror(void);
