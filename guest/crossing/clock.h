#pragma once
#include <unistd.h>

#define TIME_CSR 0xc01

/* The modelled clock catches up with a hart at each system call. */
static inline unsigned long now(void) {
    getpid();
    return __builtin_csr_read(TIME_CSR);
}
