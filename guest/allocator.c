/* The allocator's compartment, for the allocation benchmark. */
#include "allocator.h"
#include <compartment.h>
#include <stdlib.h>

static uintptr_t serve(long method, uintptr_t argument, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e) {
    if (method == ALLOCATE) return (uintptr_t)malloc(argument);
    free((void *)argument);
    return 0;
}

COMPARTMENT_ENTRY(serve)
