/* The only part of the C library that is linked into a dynamic executable. */
#include "start.h"

main_function main;

void __start_dynamic(Elf_Auxinfo *auxv, finaliser *cleanup) {
    int count = find_aux(auxv, AT_ARGC)->a_un.a_val;
    __libc_start1(count, find_aux(auxv, AT_ARGV)->a_un.a_ptr, find_aux(auxv, AT_ENVV)->a_un.a_ptr, cleanup, main);
}
