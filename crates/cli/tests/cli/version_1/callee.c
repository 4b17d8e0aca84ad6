#include <compartment.h>

static uintptr_t serve(long method, uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e) {
    return method * (long)a;
}

COMPARTMENT_ENTRY(serve)
