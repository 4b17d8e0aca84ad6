#pragma once
#include <cheriintrin.h>

#define CHERICAP_SIZE 16
#ifdef __riscv_xcheri
#define CHERI_PERM_SYSCALL 0x8000
#define CHERI_PERM_SW_VMEM 0x10000
#else
#define CHERI_PERM_SYSCALL 0x40
#define CHERI_PERM_SW_VMEM 0x80
#endif
