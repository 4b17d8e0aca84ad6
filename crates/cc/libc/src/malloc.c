/* The heap belongs to the host. A program that defines these names itself replaces it, for the library too. */
#include "host_calls.h"
#include "internal.h"
#include <malloc_np.h>
#include <string.h>
#include <sys/param.h>
#include <sys/sysctl.h>

void *__fail_with_null(int error) {
    errno = error;
    return NULL;
}

#define HEAP_CALL(number) __attribute__((syscall(number, __fail_with_null)))

void *malloc(size_t) HEAP_CALL(HOST_MALLOC);
void free(void *) HEAP_CALL(HOST_FREE);
void *calloc(size_t, size_t) HEAP_CALL(HOST_CALLOC);
void *realloc(void *, size_t) HEAP_CALL(HOST_REALLOC);
void *aligned_alloc(size_t, size_t) HEAP_CALL(HOST_ALIGNED_ALLOC);
size_t malloc_usable_size(const void *) HEAP_CALL(HOST_USABLE_SIZE);
int malloc_revoke_quarantine_force_flush(void) SYSCALL_RETURNING_ERROR(HOST_FORCE_FLUSH);
void *capsweep_pool_hand_out(void *, size_t) HEAP_CALL(HOST_POOL_HAND_OUT);
int capsweep_pool_take_back(void *) SYSCALL(HOST_POOL_TAKE_BACK);

void malloc_revoke(void) { malloc_revoke_quarantine_force_flush(); }

int posix_memalign(void **result, size_t alignment, size_t size) {
    if (alignment < sizeof(void *) || !powerof2(alignment)) return EINVAL;
    int saved = errno;
    void *block = aligned_alloc(alignment, size);
    errno = saved;
    if (!block) return ENOMEM;
    *result = block;
    return 0;
}

void *memalign(size_t alignment, size_t size) { return aligned_alloc(alignment, size); }

void *valloc(size_t size) { return aligned_alloc(PAGE_SIZE, size); }

void *reallocarray(void *block, size_t count, size_t size) {
    size_t total;
    return __builtin_mul_overflow(count, size, &total) ? __fail_with_null(ENOMEM) : realloc(block, total);
}

void *reallocf(void *block, size_t size) {
    void *resized = realloc(block, size);
    if (!resized) free(block);
    return resized;
}

void *mallocx(size_t size, int flags) {
    void *block = aligned_alloc(1UL << (flags & (MALLOCX_ZERO - 1)), size);
    return block && flags & MALLOCX_ZERO ? memset(block, 0, size) : block;
}

void *rallocx(void *block, size_t size, int flags) {
    void *moved = mallocx(size, flags);
    if (!moved) return NULL;
    memcpy(moved, block, min_size(size, malloc_usable_size(block)));
    free(block);
    return moved;
}

size_t sallocx(const void *block, int flags) { return malloc_usable_size(block); }

void dallocx(void *block, int flags) { free(block); }

void sdallocx(void *block, size_t size, int flags) { free(block); }

/* A block never changes its size in place, because the caller's pointer would keep its bounds. */
size_t xallocx(void *block, size_t size, size_t extra, int flags) { return malloc_usable_size(block); }

size_t nallocx(size_t size, int flags) { return __builtin_cheri_round_representable_length(size); }

bool malloc_revoke_enabled(void) {
    int revokes = false;
    sysctlbyname("security.cheri.runtime_revocation_default", &revokes, &(size_t){sizeof revokes}, NULL, 0);
    return revokes;
}

__strong_reference(malloc_revoke_enabled, malloc_is_revoking);
