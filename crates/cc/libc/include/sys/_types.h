/* The types that several standard headers must each define. */
#pragma once
#include <sys/cdefs.h>

#define NULL ((void *)0)

typedef unsigned long size_t;
typedef long ssize_t;
typedef long off_t;
typedef long time_t;
typedef int clock_t;
typedef int clockid_t;
typedef int pid_t;
typedef unsigned uid_t;
typedef unsigned gid_t;
typedef unsigned short mode_t;
typedef int wchar_t;
typedef int wint_t;
typedef unsigned socklen_t;
typedef unsigned char sa_family_t;
typedef struct _xlocale *locale_t;

typedef signed char __int8_t;
typedef unsigned char __uint8_t;
typedef short __int16_t;
typedef unsigned short __uint16_t;
typedef int __int32_t;
typedef unsigned __uint32_t;
typedef long __int64_t, __intmax_t, __ssize_t, __off_t, __ptrdiff_t, __time_t;
typedef unsigned long __uint64_t, __uintmax_t, __size_t, __ptraddr_t;
typedef __INTPTR_TYPE__ __intptr_t;
typedef __UINTPTR_TYPE__ __uintptr_t;

struct timespec {
    time_t tv_sec;
    long tv_nsec;
};

typedef struct {
    unsigned __bits[4];
} sigset_t;

typedef union {
    char __bytes[128];
    void *__align;
} __mbstate_t;
