/* The CHERI C intrinsics, under the names that CHERI LLVM gives them. */
#pragma once
#include <stddef.h>

#ifdef __riscv_xcheri
#define CHERI_OTYPE_UNSEALED (-1)
#define CHERI_OTYPE_SENTRY (-2)

#define CHERI_PERM_GLOBAL 0x1
#define CHERI_PERM_EXECUTE 0x2
#define CHERI_PERM_LOAD 0x4
#define CHERI_PERM_STORE 0x8
#define CHERI_PERM_LOAD_CAP 0x10
#define CHERI_PERM_STORE_CAP 0x20
#define CHERI_PERM_STORE_LOCAL_CAP 0x40
#define CHERI_PERM_SEAL 0x80
#define CHERI_PERM_INVOKE 0x100
#define CHERI_PERM_UNSEAL 0x200
#define CHERI_PERM_SYSTEM_REGS 0x400
#else
#define CHERI_OTYPE_UNSEALED 0
#define CHERI_OTYPE_SENTRY 1

/* One permission covers both loading and storing capabilities, so there is no LOAD_CAP and no STORE_CAP. */
#define CHERI_PERM_CAP __CHERI_CAP_PERMISSION_CAPABILITY__
#define CHERI_PERM_READ __CHERI_CAP_PERMISSION_READ__
#define CHERI_PERM_WRITE __CHERI_CAP_PERMISSION_WRITE__
#define CHERI_PERM_EXECUTE __CHERI_CAP_PERMISSION_EXECUTE__
#define CHERI_PERM_SYSTEM_REGS __CHERI_CAP_PERMISSION_ACCESS_SYSTEM_REGISTERS__
#define CHERI_PERM_LOAD_MUTABLE __CHERI_CAP_PERMISSION_LOAD_MUTABLE__
#define CHERI_PERM_LOAD_GLOBAL __CHERI_CAP_PERMISSION_LOAD_GLOBAL__
#define CHERI_PERM_STORE_LOCAL __CHERI_CAP_PERMISSION_STORE_LOCAL__
#define CHERI_PERM_GLOBAL __CHERI_CAP_PERMISSION_GLOBAL__

/* Their names in ISAv9, and in draft 0.9.3. */
#define CHERI_PERM_LOAD CHERI_PERM_READ
#define CHERI_PERM_STORE CHERI_PERM_WRITE
#define CHERI_PERM_STORE_LOCAL_CAP CHERI_PERM_STORE_LOCAL
#define CHERI_PERM_ELEVATE_LEVEL CHERI_PERM_LOAD_GLOBAL
#define CHERI_PERM_STORE_LEVEL CHERI_PERM_STORE_LOCAL
#define CHERI_PERM_CAPABILITY_LEVEL CHERI_PERM_GLOBAL
#endif

typedef long cheri_otype_t;
typedef unsigned cheri_perms_t;

#define cheri_address_get(cap) __builtin_cheri_address_get(cap)
#define cheri_address_set(cap, address) __builtin_cheri_address_set(cap, address)
#define cheri_base_get(cap) __builtin_cheri_base_get(cap)
#define cheri_length_get(cap) __builtin_cheri_length_get(cap)
#define cheri_offset_get(cap) __builtin_cheri_offset_get(cap)
#define cheri_offset_set(cap, offset) __builtin_cheri_offset_set(cap, offset)
#define cheri_flags_get(cap) __builtin_cheri_flags_get(cap)
#define cheri_flags_set(cap, flags) __builtin_cheri_flags_set(cap, flags)

#define cheri_tag_get(cap) __builtin_cheri_tag_get(cap)
#define cheri_tag_clear(cap) __builtin_cheri_tag_clear(cap)
#define cheri_is_valid(cap) __builtin_cheri_tag_get(cap)
#define cheri_is_invalid(cap) (!__builtin_cheri_tag_get(cap))
#define cheri_is_equal_exact(a, b) __builtin_cheri_equal_exact(a, b)
#define cheri_is_subset(inner, outer) __builtin_cheri_subset_test(outer, inner)

#define cheri_bounds_set(cap, length) __builtin_cheri_bounds_set(cap, length)
#define cheri_bounds_set_exact(cap, length) __builtin_cheri_bounds_set_exact(cap, length)
#define cheri_representable_length(length) __builtin_cheri_round_representable_length(length)
#define cheri_representable_alignment_mask(length) __builtin_cheri_representable_alignment_mask(length)

#define cheri_perms_get(cap) ((cheri_perms_t)__builtin_cheri_perms_get(cap))
#define cheri_perms_and(cap, perms) __builtin_cheri_perms_and(cap, (size_t)(perms))
#define cheri_perms_clear(cap, perms) cheri_perms_and(cap, ~(size_t)(perms))

#define cheri_type_get(cap) __builtin_cheri_type_get(cap)
#define cheri_is_sealed(cap) __builtin_cheri_sealed_get(cap)
#define cheri_is_unsealed(cap) (!__builtin_cheri_sealed_get(cap))
#define cheri_is_sentry(cap) (cheri_type_get(cap) == CHERI_OTYPE_SENTRY)
#define cheri_sentry_create(cap) __builtin_cheri_seal_entry(cap)
#define cheri_seal(cap, key) __builtin_cheri_seal(cap, key)
#define cheri_unseal(cap, key) __builtin_cheri_unseal(cap, key)
#define cheri_cap_build(authority, bits) __builtin_cheri_cap_build(authority, bits)

#define cheri_ddc_get() __builtin_cheri_global_data_get()
#define cheri_pcc_get() __builtin_cheri_program_counter_get()
