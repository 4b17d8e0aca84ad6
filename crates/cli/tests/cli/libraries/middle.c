/* A library that needs another, and calls back into the program. */
#include <stdio.h>

int count(void), from_program(void);
extern _Thread_local int base_local, program_local;
__attribute__((weak)) int nowhere(void);

__attribute__((constructor)) static void start(void) { printf("middle starts at %d\n", count()); }
__attribute__((destructor)) static void finish(void) { puts("middle finishes"); }

int middle(void) { return from_program() + base_local + program_local + (nowhere ? 1000 : 0); }
