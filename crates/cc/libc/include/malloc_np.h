/* FreeBSD's extensions to the allocator. */
#pragma once
#include <stdlib.h>

#define MALLOCX_LG_ALIGN(log2) ((int)(log2))
#define MALLOCX_ALIGN(alignment) __builtin_ctzl(alignment)
#define MALLOCX_ZERO 0x40

void *mallocx(size_t, int);
void *rallocx(void *, size_t, int);
size_t sallocx(const void *, int);
void dallocx(void *, int);
void sdallocx(void *, size_t, int);
size_t xallocx(void *, size_t, size_t, int);
size_t nallocx(size_t, int);
