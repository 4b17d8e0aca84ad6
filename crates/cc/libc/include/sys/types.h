#pragma once
#include <stdint.h>
#include <sys/_pthreadtypes.h>
#include <sys/_types.h>

typedef unsigned char u_char;
typedef unsigned short u_short;
typedef unsigned u_int;
typedef unsigned long u_long;
typedef unsigned short ushort;
typedef unsigned uint;
typedef uint8_t u_int8_t;
typedef uint16_t u_int16_t;
typedef uint32_t u_int32_t;
typedef uint64_t u_int64_t;
typedef char *caddr_t;

typedef long blkcnt_t;
typedef int blksize_t;
typedef unsigned long dev_t;
typedef long id_t;
typedef unsigned long ino_t;
typedef int lwpid_t;
typedef unsigned long nlink_t;
typedef long off64_t;
typedef long suseconds_t;
typedef unsigned useconds_t;
typedef unsigned long vaddr_t;
typedef unsigned long fsblkcnt_t, fsfilcnt_t;
typedef long key_t;
typedef long rlim_t;

#if __BSD_VISIBLE
typedef long quad_t, daddr_t, register_t, segsz_t;
typedef unsigned long u_quad_t, u_register_t, vm_size_t;
typedef unsigned fflags_t, fixpt_t;
typedef const char *c_caddr_t;
typedef uintptr_t vm_pointer_t;
typedef ptraddr_t vm_offset_t;

#include <machine/endian.h>
#include <sys/select.h>

/* A device's major number has bits 8 to 15 and 40 to 63 of it, and its minor number has the rest. */
#define major(device) ((int)((dev_t)(device) >> 32 & 0xffffff00 | (dev_t)(device) >> 8 & 0xff))
#define minor(device) ((int)((dev_t)(device) >> 24 & 0xff00 | (dev_t)(device) & 0xffff00ff))
#define makedev(high, low)                                                                              \
    (((dev_t)(high) & 0xffffff00) << 32 | ((dev_t)(high) & 0xff) << 8 | ((dev_t)(low) & 0xff00) << 24 | \
     (dev_t)(low) & 0xffff00ff)
#endif
