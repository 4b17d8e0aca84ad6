/* The target's predefined macros. The compiler includes this file before every source file. */
#pragma GCC system_header

#define __capsweep__ 1
#define __VERSION__ "capsweep cc"
/* The CHERI clang whose dialect this is. Build systems choose their flags by it. */
#define __clang__ 1
#define __clang_major__ 17
#define __clang_minor__ 0
#define __clang_patchlevel__ 0
#define __clang_version__ "17.0.0 (capsweep cc)"
/* The level of GNU C that the SDK's clang claims. */
#define __GNUC__ 4
#define __GNUC_MINOR__ 2
#define __GNUC_PATCHLEVEL__ 1
#ifdef __STDC_VERSION__
#define __GNUC_STDC_INLINE__ 1
#else
#define __GNUC_GNU_INLINE__ 1
#endif
#define __USER_LABEL_PREFIX__

#define __ELF__ 1
#define __unix 1
#define __unix__ 1
#define __FreeBSD__ 15
#define __CheriBSD__ 1

#define __PIC__ 2
#define __pic__ 2

#define __riscv 1
#define __riscv_xlen 64
#define __riscv_flen 64
#define __riscv_clen 128
#define __riscv_atomic 1
#define __riscv_mul 1
#define __riscv_div 1
#define __riscv_float_abi_double 1

#define __CHERI__ 1
#define __CHERI_PURE_CAPABILITY__ 2
#define __CHERI_CAPABILITY_WIDTH__ 128
#define __CHERI_ADDRESS_BITS__ 64
#ifdef __riscv_xcheri
#define __CHERI_CAP_PERMISSION_GLOBAL__ 1
#define __CHERI_CAP_PERMISSION_PERMIT_EXECUTE__ 2
#define __CHERI_CAP_PERMISSION_PERMIT_LOAD__ 4
#define __CHERI_CAP_PERMISSION_PERMIT_STORE__ 8
#define __CHERI_CAP_PERMISSION_PERMIT_LOAD_CAPABILITY__ 16
#define __CHERI_CAP_PERMISSION_PERMIT_STORE_CAPABILITY__ 32
#define __CHERI_CAP_PERMISSION_PERMIT_STORE_LOCAL__ 64
#define __CHERI_CAP_PERMISSION_PERMIT_SEAL__ 128
#define __CHERI_CAP_PERMISSION_PERMIT_INVOKE__ 256
#define __CHERI_CAP_PERMISSION_PERMIT_UNSEAL__ 512
#define __CHERI_CAP_PERMISSION_ACCESS_SYSTEM_REGISTERS__ 1024
#else
#define __CHERI_CAP_PERMISSION_WRITE__ 0x1
#define __CHERI_CAP_PERMISSION_LOAD_MUTABLE__ 0x2
#define __CHERI_CAP_PERMISSION_LOAD_GLOBAL__ 0x4
#define __CHERI_CAP_PERMISSION_STORE_LOCAL__ 0x8
#define __CHERI_CAP_PERMISSION_GLOBAL__ 0x10
#define __CHERI_CAP_PERMISSION_CAPABILITY__ 0x20
#define __CHERI_CAP_PERMISSION_ACCESS_SYSTEM_REGISTERS__ 0x10000
#define __CHERI_CAP_PERMISSION_EXECUTE__ 0x20000
#define __CHERI_CAP_PERMISSION_READ__ 0x40000
#endif

/* These would otherwise answer for the host's compiler. */
#undef __has_feature
#undef __has_extension
#undef __has_builtin
#undef __has_attribute
#undef __has_c_attribute
#undef __has_cpp_attribute
#undef __has_declspec_attribute
#undef __has_warning
#undef __is_identifier
#define __has_feature(name) __capsweep_feature_##name
#define __has_extension(name) __capsweep_feature_##name
#define __has_builtin(name) __capsweep_has##name
#define __has_attribute(name) __capsweep_attribute_##name
#define __has_c_attribute(name) 0
#define __has_declspec_attribute(name) 0
#define __has_warning(flag) 0
#define __is_identifier(name) 1
#define __capsweep_feature_capabilities 1
#define __capsweep_feature_pointer_interpretation 1
#define __capsweep_feature_c_alignas 1
#define __capsweep_feature_c_alignof 1
#define __capsweep_feature_c_atomic 1
#define __capsweep_feature_cheri_casts 1
#define __capsweep_feature___cheri_cast 1
#define __capsweep_feature_c_generic_selections 1
#define __capsweep_feature_c_static_assert 1
#define __capsweep_feature_c_thread_local 1
#define __capsweep_has__builtin_expect 1
#define __capsweep_has__builtin_unreachable 1
#define __capsweep_has__builtin_trap 1
#define __capsweep_has__builtin_alloca 1
#define __capsweep_has__builtin_offsetof 1
#define __capsweep_has__builtin_constant_p 1
#define __capsweep_has__builtin_clz 1
#define __capsweep_has__builtin_clzl 1
#define __capsweep_has__builtin_clzll 1
#define __capsweep_has__builtin_ctz 1
#define __capsweep_has__builtin_ctzl 1
#define __capsweep_has__builtin_ctzll 1
#define __capsweep_has__builtin_popcount 1
#define __capsweep_has__builtin_popcountl 1
#define __capsweep_has__builtin_popcountll 1
#define __capsweep_has__builtin_bswap16 1
#define __capsweep_has__builtin_bswap32 1
#define __capsweep_has__builtin_bswap64 1
#define __capsweep_has__builtin_add_overflow 1
#define __capsweep_has__builtin_sub_overflow 1
#define __capsweep_has__builtin_mul_overflow 1
#define __capsweep_has__builtin_is_aligned 1
#define __capsweep_has__builtin_align_up 1
#define __capsweep_has__builtin_align_down 1
#define __capsweep_has__builtin_complex 1
#define __capsweep_has__builtin_no_change_bounds 1
#define __capsweep_attribute_cheri_no_provenance 1
#define __capsweep_attribute_cheri_no_subobject_bounds 1
#define __capsweep_attribute_cheri_subobject_bounds_use_remaining_size 1
#define __capsweep_attribute_alias 1
#define __capsweep_attribute_aligned 1
#define __capsweep_attribute_always_inline 1
#define __capsweep_attribute_cleanup 1
#define __capsweep_attribute_constructor 1
#define __capsweep_attribute_destructor 1
#define __capsweep_attribute_fallthrough 1
#define __capsweep_attribute_format 1
#define __capsweep_attribute_noinline 1
#define __capsweep_attribute_noreturn 1
#define __capsweep_attribute_packed 1
#define __capsweep_attribute_retain 1
#define __capsweep_attribute_section 1
#define __capsweep_attribute_unused 1
#define __capsweep_attribute_used 1
#define __capsweep_attribute_visibility 1
#define __capsweep_attribute_weak 1

#define __ORDER_LITTLE_ENDIAN__ 1234
#define __ORDER_BIG_ENDIAN__ 4321
#define __ORDER_PDP_ENDIAN__ 3412
#define __BYTE_ORDER__ __ORDER_LITTLE_ENDIAN__
#define __LITTLE_ENDIAN__ 1

#define __ATOMIC_RELAXED 0
#define __ATOMIC_CONSUME 1
#define __ATOMIC_ACQUIRE 2
#define __ATOMIC_RELEASE 3
#define __ATOMIC_ACQ_REL 4
#define __ATOMIC_SEQ_CST 5

#define __CHAR_BIT__ 8
#undef __CHAR_UNSIGNED__
#define __CHAR_UNSIGNED__ 1
#define __BIGGEST_ALIGNMENT__ 16
#define __SIZEOF_SHORT__ 2
#define __SIZEOF_INT__ 4
#define __SIZEOF_LONG__ 8
#define __SIZEOF_LONG_LONG__ 8
#define __SIZEOF_INT128__ 16
#define __SIZEOF_POINTER__ 16
#define __SIZEOF_CHERI_CAPABILITY__ 16
#define __SIZEOF_INTCAP__ 16
#define __SIZEOF_SIZE_T__ 8
#define __SIZEOF_PTRDIFF_T__ 8
#define __SIZEOF_WCHAR_T__ 4
#define __SIZEOF_WINT_T__ 4
#define __SIZEOF_FLOAT__ 4
#define __SIZEOF_DOUBLE__ 8
#define __SIZEOF_LONG_DOUBLE__ 16

#define __SCHAR_MAX__ 0x7f
#define __SHRT_MAX__ 0x7fff
#define __INT_MAX__ 0x7fffffff
#define __LONG_MAX__ 0x7fffffffffffffffL
#define __LONG_LONG_MAX__ 0x7fffffffffffffffLL
#define __INT8_TYPE__ signed char
#define __INT8_MAX__ 0x7f
#define __INT16_TYPE__ short
#define __INT16_MAX__ 0x7fff
#define __INT32_TYPE__ int
#define __INT32_MAX__ 0x7fffffff
#define __INT64_TYPE__ long
#define __INT64_MAX__ 0x7fffffffffffffffL
#define __UINT8_TYPE__ unsigned char
#define __UINT8_MAX__ 0xff
#define __UINT16_TYPE__ unsigned short
#define __UINT16_MAX__ 0xffff
#define __UINT32_TYPE__ unsigned int
#define __UINT32_MAX__ 0xffffffffU
#define __UINT64_TYPE__ unsigned long
#define __UINT64_MAX__ 0xffffffffffffffffUL
#define __INTMAX_TYPE__ long
#define __INTMAX_MAX__ 0x7fffffffffffffffL
#define __UINTMAX_TYPE__ unsigned long
#define __UINTMAX_MAX__ 0xffffffffffffffffUL
#define __INTPTR_TYPE__ __intcap
#define __INTPTR_MAX__ 0x7fffffffffffffffL
#define __UINTPTR_TYPE__ unsigned __intcap
#define __UINTPTR_MAX__ 0xffffffffffffffffUL
#define __PTRADDR_TYPE__ unsigned long
#define __PTRADDR_MAX__ 0xffffffffffffffffUL
#define __PTRDIFF_TYPE__ long
#define __PTRDIFF_MAX__ 0x7fffffffffffffffL
#define __SIZE_TYPE__ unsigned long
#define __SIZE_MAX__ 0xffffffffffffffffUL
#define __WCHAR_TYPE__ int
#define __WCHAR_MAX__ 0x7fffffff
#define __WINT_TYPE__ int
#define __WINT_MAX__ 0x7fffffff
#define __CHAR16_TYPE__ unsigned short
#define __CHAR32_TYPE__ unsigned int

#define __FLT_RADIX__ 2
#define __FLT_EVAL_METHOD__ 0
#define __FLT_MANT_DIG__ 24
#define __FLT_DIG__ 6
#define __FLT_MAX_EXP__ 128
#define __FLT_MIN_EXP__ (-125)
#define __FLT_MAX__ 0x1.fffffep127F
#define __FLT_MIN__ 0x1p-126F
#define __FLT_DENORM_MIN__ 0x1p-149F
#define __FLT_EPSILON__ 0x1p-23F
#define __DBL_MANT_DIG__ 53
#define __DBL_DIG__ 15
#define __DBL_MAX_EXP__ 1024
#define __DBL_MIN_EXP__ (-1021)
#define __DBL_MAX__ 0x1.fffffffffffffp1023
#define __DBL_MIN__ 0x1p-1022
#define __DBL_DENORM_MIN__ 0x1p-1074
#define __DBL_EPSILON__ 0x1p-52
#define __LDBL_MANT_DIG__ 113
#define __LDBL_DIG__ 33
#define __LDBL_MAX_EXP__ 16384
#define __LDBL_MIN_EXP__ (-16381)
#define __LDBL_MAX__ 0x1.ffffffffffffffffffffffffffffp16383L
#define __LDBL_MIN__ 0x1p-16382L
#define __LDBL_DENORM_MIN__ 0x1p-16494L
#define __LDBL_EPSILON__ 0x1p-112L
