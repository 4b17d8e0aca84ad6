#pragma once
#include <limits.h>
#include <signal.h>
#include <sys/endian.h>
#include <sys/types.h>

#define BSD 199506
#define BSD4_3 1
#define BSD4_4 1
#define __FreeBSD_version 1500000
#define MAXPATHLEN PATH_MAX
#define MAXHOSTNAMELEN 256
#define MAXLOGNAME 33
#define MAXCOMLEN 19
#define MAXSYMLINKS 32
#define NGROUPS (NGROUPS_MAX + 1)
#define DEV_BSIZE 512
#define MAXBSIZE 65536
#define MAXPHYS (1024 * 1024)
#define CACHE_LINE_SIZE 64
#define NBBY 8
#define PAGE_SHIFT 12
#define PAGE_SIZE (1 << PAGE_SHIFT)
#define PAGE_MASK (PAGE_SIZE - 1)

#define MIN(a, b) (((a) < (b)) ? (a) : (b))
#define MAX(a, b) (((a) > (b)) ? (a) : (b))
#define nitems(array) (sizeof(array) / sizeof((array)[0]))
#define howmany(x, unit) (((x) + (unit) - 1) / (unit))
#define roundup(x, unit) (howmany(x, unit) * (unit))
#define rounddown(x, unit) ((x) / (unit) * (unit))
#define roundup2(x, unit) (((x) + ((unit) - 1)) & ~(size_t)((unit) - 1))
#define powerof2(x) ((((x) - 1) & (x)) == 0)
#define rounddown2(x, unit) __builtin_align_down(x, unit)
#define trunc_page(x) __builtin_align_down(x, PAGE_SIZE)
#define round_page(x) __builtin_align_up(x, PAGE_SIZE)
#define ALIGNBYTES (sizeof(void *) - 1)
#define ALIGN(pointer) __builtin_align_up((uintptr_t)(pointer), sizeof(void *))

#define setbit(bits, i) (((unsigned char *)(bits))[(i) / NBBY] |= 1 << (i) % NBBY)
#define clrbit(bits, i) (((unsigned char *)(bits))[(i) / NBBY] &= ~(1 << (i) % NBBY))
#define isset(bits, i) (((const unsigned char *)(bits))[(i) / NBBY] & 1 << (i) % NBBY)
#define isclr(bits, i) (!isset(bits, i))
