/* CheriBSD's older names for the intrinsics. */
#pragma once
#include <cheri/cherireg.h>
#include <sys/types.h>

#define cheri_getaddress(cap) cheri_address_get(cap)
#define cheri_setaddress(cap, address) cheri_address_set(cap, address)
#define cheri_getbase(cap) cheri_base_get(cap)
#define cheri_getlen(cap) cheri_length_get(cap)
#define cheri_getlength(cap) cheri_length_get(cap)
#define cheri_gettop(cap) (cheri_base_get(cap) + cheri_length_get(cap))
#define cheri_getoffset(cap) cheri_offset_get(cap)
#define cheri_setoffset(cap, offset) cheri_offset_set(cap, offset)
#define cheri_incoffset(cap, step) __builtin_cheri_offset_increment(cap, step)
#define cheri_getperm(cap) cheri_perms_get(cap)
#define cheri_andperm(cap, perms) cheri_perms_and(cap, perms)
#define cheri_clearperm(cap, perms) cheri_perms_clear(cap, perms)
#define cheri_gettag(cap) cheri_tag_get(cap)
#define cheri_cleartag(cap) cheri_tag_clear(cap)
#define cheri_getsealed(cap) cheri_is_sealed(cap)
#define cheri_gettype(cap) cheri_type_get(cap)
#define cheri_setbounds(cap, length) cheri_bounds_set(cap, length)
#define cheri_setboundsexact(cap, length) cheri_bounds_set_exact(cap, length)
#define cheri_getpcc() cheri_pcc_get()
#define cheri_getdefault() cheri_ddc_get()
#define cheri_getstack() __builtin_cheri_stack_get()
#define cheri_getflags(cap) cheri_flags_get(cap)
#define cheri_setflags(cap, flags) cheri_flags_set(cap, flags)
#define cheri_sealentry(cap) cheri_sentry_create(cap)
#define cheri_condseal(cap, key) __builtin_cheri_conditional_seal(cap, key)
#define cheri_buildcap(authority, bits) cheri_cap_build(authority, bits)
#define cheri_copytype(cap, sealed) __builtin_cheri_cap_type_copy(cap, sealed)
#define cheri_equal_exact(a, b) cheri_is_equal_exact(a, b)
#define cheri_loadtags(cap) __builtin_cheri_cap_load_tags(cap)
#define cheri_csetbounds(cap, length) cheri_bounds_set(cap, length)
#define cheri_csetboundsexact(cap, length) cheri_bounds_set_exact(cap, length)

typedef void *otype_t;

#define cheri_top_get(cap) cheri_gettop(cap)
#define cheri_local(cap) cheri_perms_clear(cap, CHERI_PERM_GLOBAL)
#define cheri_zerocap() ((void *)0)
#define cheri_fromint(address) cheri_address_set((void *)0, address)
#define cheri_copyaddress(cap, from) cheri_address_set(cap, cheri_address_get(from))
#define cheri_is_null_derived(cap) cheri_is_equal_exact((const void *)(cap), cheri_fromint(cheri_address_get(cap)))
#define cheri_ptr(pointer, length) cheri_bounds_set((void *)(pointer), length)
#define cheri_ptrperm(pointer, length, perms) cheri_perms_and(cheri_ptr(pointer, length), (perms) | CHERI_PERM_GLOBAL)
#define cheri_ptrpermoff(pointer, length, perms, offset) cheri_offset_set(cheri_ptrperm(pointer, length, perms), offset)
#define cheri_codeptr(code, length) cheri_bounds_set(cheri_copyaddress(cheri_pcc_get(), (const void *)(code)), length)
#define cheri_codeptrperm(code, length, perms) cheri_perms_and(cheri_codeptr(code, length), (perms) | CHERI_PERM_GLOBAL)
#define cheri_ptr_to_bounded_cap(pointer) ((__typeof__(&*(pointer)))cheri_ptr(pointer, sizeof *(pointer)))
#define cheri_cap_to_ptr(cap, size) ((__typeof__(&*(cap)))__cheri_if_it_holds(cap, size))
#define cheri_cap_to_typed_ptr(cap, type) ((type *)__cheri_if_it_holds(cap, sizeof(type)))
#define cheri_maketype(root, type) \
    cheri_perms_and(cheri_bounds_set(cheri_offset_set(root, type), 1), CHERI_PERM_GLOBAL | CHERI_PERM_SEAL)
#define cheri_get_low_ptr_bits(pointer, mask) ((size_t)cheri_address_get((uintptr_t)(pointer)) & (mask))
#define cheri_set_low_ptr_bits(pointer, bits) ((uintptr_t)(pointer) | (size_t)(bits))
#define cheri_clear_low_ptr_bits(pointer, mask) ((uintptr_t)(pointer) & ~(size_t)(mask))

#define CHERI_REPRESENTABLE_LENGTH(length) cheri_representable_length(length)
#define CHERI_REPRESENTABLE_ALIGNMENT_MASK(length) cheri_representable_alignment_mask(length)
#define CHERI_REPRESENTABLE_ALIGNMENT(length) (CHERI_ALIGN_MASK(length) + 1)
#define CHERI_REPRESENTABLE_BASE(base, length) ((base) & cheri_representable_alignment_mask(length))
#define CHERI_REPRESENTABLE_ALIGN_DOWN(base, length) CHERI_REPRESENTABLE_BASE(base, length)
#define CHERI_REPRESENTABLE_ALIGN_UP(base, length) __builtin_align_up(base, CHERI_REPRESENTABLE_ALIGNMENT(length))
#define CHERI_ALIGN_MASK(length) (~cheri_representable_alignment_mask(length))
#define CHERI_ALIGN_SHIFT(length) __builtin_ctzl(cheri_representable_alignment_mask(length))
/* Sealing asks no more alignment. */
#define CHERI_SEALABLE_LENGTH CHERI_REPRESENTABLE_LENGTH
#define CHERI_SEALABLE_ALIGNMENT_MASK CHERI_REPRESENTABLE_ALIGNMENT_MASK
#define CHERI_SEALABLE_ALIGNMENT CHERI_REPRESENTABLE_ALIGNMENT
#define CHERI_SEALABLE_BASE CHERI_REPRESENTABLE_BASE
#define CHERI_SEAL_ALIGN_MASK CHERI_ALIGN_MASK
#define CHERI_SEAL_ALIGN_SHIFT CHERI_ALIGN_SHIFT

#define CHERI_FPRINT_PTR(stream, cap) fprintf(stream, "%s: %s %#p\n", __func__, #cap, (const void *)(cap))
#define CHERI_PRINT_PTR(cap) CHERI_FPRINT_PTR(stdout, cap)

static __inline _Bool cheri_is_address_inbounds(const void *__cap, ptraddr_t __address) {
    return __address - cheri_base_get(__cap) < cheri_length_get(__cap);
}

static __inline size_t cheri_bytes_remaining(const void *__cap) {
    return cheri_is_address_inbounds(__cap, cheri_address_get(__cap)) ? cheri_gettop(__cap) - cheri_address_get(__cap) : 0;
}

static __inline void *__cheri_if_it_holds(const void *__cap, size_t __size) {
    return cheri_tag_get(__cap) && cheri_bytes_remaining(__cap) >= __size ? (void *)__cap : NULL;
}

/* Whether `size` bytes at the capability's address may be used with `perms`. */
static __inline _Bool cheri_can_access(const void *__cap, size_t __perms, size_t __size) {
    return __cheri_if_it_holds(__cap, __size) && !cheri_is_sealed(__cap) && !(__perms & ~cheri_perms_get(__cap));
}
