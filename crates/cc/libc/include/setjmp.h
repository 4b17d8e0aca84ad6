#pragma once
#include <sys/cdefs.h>

typedef struct _jmp_buf {
    void *__registers[20];
    unsigned __mask[4];
    int __has_mask;
} jmp_buf[1], sigjmp_buf[1];

/* As on FreeBSD, setjmp and longjmp save and restore the signal mask, and _setjmp and _longjmp do not. */
int setjmp(jmp_buf) __attribute__((__returns_twice__));
int _setjmp(jmp_buf) __attribute__((__returns_twice__));
int sigsetjmp(sigjmp_buf, int) __attribute__((__returns_twice__));
void longjmp(jmp_buf, int) __dead2;
void _longjmp(jmp_buf, int) __dead2;
void siglongjmp(sigjmp_buf, int) __dead2;
