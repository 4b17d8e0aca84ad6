#pragma once
#include <signal.h>

int getcontext(ucontext_t *) __returns_twice;
int setcontext(const ucontext_t *);
int swapcontext(ucontext_t *, const ucontext_t *);
void makecontext(ucontext_t *, void (*)(void), int, ...);
