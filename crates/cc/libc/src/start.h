/* What static and dynamic executables share of starting up. */
#pragma once
#include "internal.h"
#include <sys/auxv.h>

typedef void initialiser(int, char **, char **);
typedef void finaliser(void);
typedef int main_function(int, char **, char **);

/* The functions that run before and after main. A dynamic executable's finalisers are run with its libraries'. */
extern struct executable {
    initialiser *const *init;
    finaliser *const *fini;
    size_t init_count, fini_count;
} __executable;

static inline Elf_Auxinfo *find_aux(Elf_Auxinfo *entry, long type) {
    while (entry->a_type != type && entry->a_type != AT_NULL) entry++;
    return entry;
}

/* Makes errno and locks usable, but not yet thread-local variables. */
void __init_bare_thread(void);
void __init_process(Elf_Auxinfo *auxv);
void __libc_start1(int argc, char **argv, char **env, finaliser *cleanup, main_function *entry);
