/* What CHERI C promises of pointers. No host can say what is right here, so the program checks itself. */
#include <alloca.h>
#include <assert.h>
#include <cheriintrin.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define BOUNDED(pointer, size) (cheri_tag_get(pointer) && cheri_offset_get(pointer) == 0 && cheri_length_get(pointer) == (size))
#define MAY_STORE(pointer) ((cheri_perms_get(pointer) & CHERI_PERM_STORE) != 0)

struct pair { int first[2]; void *second; };
static struct pair global;
static char huge[100001], after_huge[100001];
static const int constant = 3;
static int *const into_global = &global.first[1];
static uintptr_t as_integer = (uintptr_t)&global + 4;
static _Thread_local short per_thread[5];
static _Thread_local const char *per_thread_text = "text";

static int are_disjoint(void *a, void *b) {
    return cheri_base_get(a) + cheri_length_get(a) <= cheri_base_get(b) || cheri_base_get(b) + cheri_length_get(b) <= cheri_base_get(a);
}

static void bounds(int n) {
    char small[5], page[4097], large[100001], variable[n], large_variable[n * 10001];
    assert(sizeof(void *) == 16 && sizeof(uintptr_t) == 16 && sizeof(long) == 8 && _Alignof(struct pair) == 16);
    assert(_Alignof(int __attribute__((aligned(64)))) == 64 && sizeof(int __attribute__((aligned(64)))) == 4);
    assert(_Alignof(char *__attribute__((aligned(32)))) == 32 && _Alignof(long __attribute__((aligned(2)))) == 2);
    __typeof__(char __attribute__((aligned(64)))) wide;
    assert((size_t)&wide % 64 == 0 && __alignof__(wide) == 64);
    assert(BOUNDED(small, 5) && BOUNDED(&n, 4) && BOUNDED(variable, n) && BOUNDED("four", 5) && BOUNDED(per_thread, 10));
    assert(BOUNDED(&global, 32) && BOUNDED(global.first, 32) && BOUNDED(per_thread_text, 5));
    assert(BOUNDED(page, cheri_representable_length(sizeof page)) && BOUNDED(large, cheri_representable_length(sizeof large)));
    assert(BOUNDED(huge, cheri_representable_length(sizeof huge)) && are_disjoint(huge, after_huge));
    assert(are_disjoint(page, large) && are_disjoint(large, large_variable) && are_disjoint(variable, large_variable));
    void *room = alloca(3);
    assert(BOUNDED(room, 3) && are_disjoint(room, large_variable));
    assert(cheri_offset_get(into_global) == 4 && cheri_offset_get(as_integer) == 4 && MAY_STORE(into_global));
    assert(!MAY_STORE(&constant) && !MAY_STORE("literal") && cheri_is_sentry(bounds));
}

__attribute__((noinline)) static void *from_long(long address) { return (void *)(uintptr_t)address; }

static void provenance(char *p) {
    uintptr_t u = (uintptr_t)p;
    volatile long one = 1;
    assert(cheri_tag_get(u + one) && cheri_tag_get(one + u) && cheri_tag_get((u | 1) & ~(uintptr_t)3) && cheri_tag_get(1 | u));
    assert(*(char *)((u + 15) & ~7) == p[8] && BOUNDED(__builtin_align_down(p + 7, 16), 64));
    assert(!cheri_tag_get((void *)(uintptr_t)(long)p) && !cheri_tag_get(from_long((long)p)));
    assert(from_long((long)p) == p && cheri_bounds_set(p, 1) == p && !cheri_is_equal_exact(cheri_tag_clear(p), p));
    /* Straying far loses the tag, but does not trap. */
    assert(!cheri_tag_get(p + (one << 40)) && cheri_tag_get(p - one + 1));
}

static void *unnamed(int skipped, ...) {
    va_list list;
    va_start(list, skipped);
    while (skipped--) va_arg(list, int);
    return va_arg(list, void *);
}

static void copies(char *p) {
    struct { struct pair pairs[20]; } many = {.pairs[19].second = p}, more = many;
    union { char bytes[16]; void *pointer; } either = {.pointer = p}, other = either;
    struct pair one = more.pairs[19];
    void *moved;
    memcpy(&moved, &one.second, sizeof moved);
    assert(BOUNDED(moved, 64) && BOUNDED(other.pointer, 64) && BOUNDED(unnamed(1, 0, p), 64));
    other.bytes[0] = either.bytes[0];
    assert(other.pointer == p && !cheri_tag_get(other.pointer));

    _Atomic float real = -1.5;
    assert((real += 4) == 2.5);
    _Atomic(char *) shared = p;
    char *expected = p + 1;
    assert(cheri_tag_get(++shared) && __atomic_compare_exchange_n(&shared, &expected, p, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST));
    assert(cheri_is_equal_exact(__atomic_exchange_n(&shared, NULL, __ATOMIC_SEQ_CST), p));
}

int main(void) {
    char *p = calloc(1, 64);
    bounds(7), provenance(p), copies(p);
    /* The optimiser must not reuse the first answer. */
    assert(cheri_tag_get(p));
    free(p);
    malloc_revoke_quarantine_force_flush();
    assert(!cheri_tag_get(p));
}
