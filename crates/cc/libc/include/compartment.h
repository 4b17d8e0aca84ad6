/* Compartments: parts of one process that distrust each other. */
#pragma once
#include <cheriintrin.h>
#include <stdint.h>

/* A sealed pair. Whoever holds it may call the compartment, and nobody can look inside. */
typedef struct {
    void *code, *data;
} compartment_t;

/* Lets the compartment make system calls, and so trusts it with all that the process may do to files and sockets. */
#define COMPARTMENT_SYSCALLS 0x1

/*
 * These return 0, or -1 with errno. An image is an executable that uses COMPARTMENT_ENTRY. The compartment may hold
 * `heap_quota` bytes of the heap, which are freed when it is destroyed.
 */
int compartment_create(compartment_t *, const void *image, size_t size, size_t heap_quota, unsigned flags);
int compartment_load(compartment_t *, const char *path, size_t heap_quota, unsigned flags);
int compartment_destroy(const compartment_t *);

/*
 * int compartment_call(const compartment_t *, uintptr_t *result, long method, ...)
 *
 * Calls the compartment's entry with `method` and up to five integers or pointers. `result` may be NULL. It fails with
 *   EINVAL     if the pair is not that of a compartment that exists,
 *   EOVERFLOW  if the trusted stack is full,
 *   EFAULT     if the callee faulted, aborted or made a bad free,
 *   EPERM      if the callee tried to return a local capability.
 */
#define compartment_call(compartment, result, ...) __COMPARTMENT_CALL(compartment, result, __VA_ARGS__, 0, 0, 0, 0, 0, )
#define __COMPARTMENT_CALL(compartment, result, method, a, b, c, d, e, ...)                                         \
    __compartment_call(compartment, result, method, (uintptr_t)(a), (uintptr_t)(b), (uintptr_t)(c), (uintptr_t)(d), \
                       (uintptr_t)(e))
int __compartment_call(const compartment_t *, uintptr_t *, long, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t);

#ifdef __riscv_xcheri
/* A local copy of `pointer`, which the callee can use until it returns but cannot keep. */
#define compartment_lend(pointer) cheri_perms_clear(pointer, CHERI_PERM_GLOBAL)
#else
/* A local copy of `pointer`. The callee can use it, and all that it leads to, until it returns, but can keep none of it. */
#define compartment_lend(pointer) cheri_perms_clear(pointer, CHERI_PERM_GLOBAL | CHERI_PERM_LOAD_GLOBAL)
/* The same, and the callee can write to none of it. ISAv9 cannot promise that, and has no such macro. */
#define compartment_lend_read_only(pointer) \
    cheri_perms_clear(compartment_lend(pointer), CHERI_PERM_WRITE | CHERI_PERM_LOAD_MUTABLE)
#endif

typedef uintptr_t compartment_entry_t(long method, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t);

/* Makes `entry` serve the calls to this image. It takes the place of main. */
#define COMPARTMENT_ENTRY(entry)                                                                                 \
    void _start(long method, uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, unsigned thread) { \
        __compartment_serve(method, a, b, c, d, e, thread, entry);                                               \
    }
void __compartment_serve(long, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, unsigned, compartment_entry_t *);
