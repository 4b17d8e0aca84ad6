/* The library that the others need. */
#include <stdio.h>
#include <stdlib.h>

int counter = 10;
const char *const words[] = {"zero", "one"};
_Alignas(8192) char aligned[3];
_Thread_local int base_local = 5;
static _Thread_local const char *label = "first";

__attribute__((constructor)) static void start(void) { puts("base starts"); }
__attribute__((destructor)) static void finish(void) { puts("base finishes"); }

const char *replaced(void) { return "base"; }
const char *calls_replaced(void) { return replaced(); }
__attribute__((visibility("protected"))) const char *kept(void) { return "base"; }
const char *calls_kept(void) { return kept(); }
__attribute__((visibility("hidden"))) const char *secret(void) { return "base"; }
const char *calls_secret(void) { return secret(); }

int count(void) { return ++counter; }
int (*count_address(void))(void) { return count; }

const char *relabel(const char *new) {
    const char *old = label;
    label = new;
    base_local++;
    return old;
}
