/* FreeBSD's shorthand for the compiler's extensions. */
#pragma once

/* A program that asks for a standard, and for nothing more, keeps the names that BSD would take. */
#if (defined(_POSIX_C_SOURCE) || defined(_POSIX_SOURCE) || defined(_XOPEN_SOURCE) || defined(_ANSI_SOURCE) || \
     defined(_C99_SOURCE) || defined(_C11_SOURCE)) &&                                                         \
    !defined(_GNU_SOURCE) && !defined(_DEFAULT_SOURCE) && !defined(_BSD_SOURCE) && !defined(__BSD_VISIBLE)
#define __BSD_VISIBLE 0
#elif !defined(__BSD_VISIBLE)
#define __BSD_VISIBLE 1
#endif
#define __POSIX_VISIBLE 200809
#define __XSI_VISIBLE 700
#define __ISO_C_VISIBLE 2011
#define __LONG_LONG_SUPPORTED

#define __BEGIN_DECLS
#define __END_DECLS
#define __GNUC_PREREQ__(major, minor) (__GNUC__ > (major) || __GNUC__ == (major) && __GNUC_MINOR__ >= (minor))
#define __P(parameters) parameters
#define __CONCAT1(a, b) a##b
#define __CONCAT(a, b) __CONCAT1(a, b)
#define __STRING(text) #text
#define __XSTRING(text) __STRING(text)

/* Attributes */
#define __aligned(alignment) __attribute__((__aligned__(alignment)))
#define __alloc_align(argument) __attribute__((__alloc_align__(argument)))
#define __alloc_size(argument) __attribute__((__alloc_size__(argument)))
#define __alloc_size2(count, size) __attribute__((__alloc_size__(count, size)))
#define __always_inline __inline __attribute__((__always_inline__))
#define __dead2 __attribute__((__noreturn__))
#define __deprecated __attribute__((__deprecated__))
#define __deprecated1(message) __attribute__((__deprecated__(message)))
#define __exported __attribute__((__visibility__("default")))
#define __fastcall
#define __format_arg(format) __attribute__((__format_arg__(format)))
#define __gnu_inline __attribute__((__gnu_inline__))
#define __hidden __attribute__((__visibility__("hidden")))
#define __malloc_like __attribute__((__malloc__))
#define __maybe_unused __attribute__((__unused__))
#define __nodiscard __attribute__((__warn_unused_result__))
#define __noinline __attribute__((__noinline__))
#define __nonstring
#define __nosanitizeaddress
#define __nosanitizememory
#define __nosanitizethread
#define __null_sentinel __attribute__((__sentinel__))
#define __packed __attribute__((__packed__))
#define __printf0like(format, first) __printflike(format, first)
#define __printflike(format, first) __attribute__((__format__(__printf__, format, first)))
#define __pure __attribute__((__pure__))
#define __pure2 __attribute__((__const__))
#define __result_use_check __attribute__((__warn_unused_result__))
#define __result_use_or_ignore_check __result_use_check
#define __returns_twice __attribute__((__returns_twice__))
#define __scanflike(format, first) __attribute__((__format__(__scanf__, format, first)))
#define __section(name) __attribute__((__section__(name)))
#define __strfmonlike(format, first)
#define __strftimelike(format, first)
#define __unused __attribute__((__unused__))
#define __used __attribute__((__used__))
#define __weak_symbol __attribute__((__weak__))
#define __writeonly __unused

/* Second names for a symbol */
#define __strong_reference(symbol, name) extern __typeof__(symbol) name __attribute__((__alias__(#symbol)))
#define __weak_reference(symbol, name) extern __typeof__(symbol) name __attribute__((__weak__, __alias__(#symbol)))
#define __warn_references(symbol, message) struct __nothing

/* Expressions */
#define __predict_true(condition) __builtin_expect(!!(condition), 1)
#define __predict_false(condition) __builtin_expect(!!(condition), 0)
#define __unreachable() __builtin_unreachable()
#define __compiler_membar() __atomic_signal_fence(__ATOMIC_SEQ_CST)
#define __generic(value, type, yes, no) _Generic(value, type: yes, default: no)
#define __min_size(count) static(count)
#define __offsetof(type, member) __builtin_offsetof(type, member)
#define __rangeof(type, first, end) (__offsetof(type, end) - __offsetof(type, first))
#define __containerof(pointer, type, member) ((type *)(void *)((char *)(pointer) - __offsetof(type, member)))
#define __DECONST(type, pointer) ((type)(__UINTPTR_TYPE__)(const void *)(pointer))
#define __DEVOLATILE(type, pointer) ((type)(__UINTPTR_TYPE__)(volatile void *)(pointer))
#define __DEQUALIFY(type, pointer) ((type)(__UINTPTR_TYPE__)(const volatile void *)(pointer))
#define __is_aligned(value, alignment) __builtin_is_aligned(value, alignment)
#define __align_up(value, alignment) __builtin_align_up(value, alignment)
#define __align_down(value, alignment) __builtin_align_down(value, alignment)

/* Strings that identify a source file. They take no room, and each expects a semicolon. */
#define __IDSTRING(name, text) struct __nothing
#define __FBSDID(text) struct __nothing
#define __RCSID(text) struct __nothing
#define __RCSID_SOURCE(text) struct __nothing
#define __SCCSID(text) struct __nothing
#define __COPYRIGHT(text) struct __nothing

/* Annotations for clang's analysis of locks */
#define __lock_annotate(annotation)
#define __lockable
#define __locks_exclusive(...)
#define __locks_shared(...)
#define __trylocks_exclusive(...)
#define __trylocks_shared(...)
#define __unlocks(...)
#define __asserts_exclusive(...)
#define __asserts_shared(...)
#define __requires_exclusive(...)
#define __requires_shared(...)
#define __requires_unlocked(...)
#define __no_lock_analysis
#define __guarded_by(lock)
#define __pt_guarded_by(lock)

/* CheriBSD's ways out of sub-object bounds */
#define __no_subobject_bounds __attribute__((cheri_no_subobject_bounds))
#define __subobject_use_container_bounds __no_subobject_bounds
#define __subobject_use_full_array_bounds __no_subobject_bounds
#define __subobject_member_used_for_c_inheritance __no_subobject_bounds
#define __subobject_type_used_for_c_inheritance __no_subobject_bounds
#define __subobject_variable_length __attribute__((cheri_subobject_bounds_use_remaining_size))
#define __subobject_variable_length_maxsize(size) __attribute__((cheri_subobject_bounds_use_remaining_size(size)))
#define __subobject_use_remaining_size __subobject_variable_length
#define __bounded_addressof(object, size) ((__typeof__(&(object)))__builtin_cheri_bounds_set(&(object), size))
#if __has_builtin(__builtin_no_change_bounds)
#define __unbounded_addressof(object) (&__builtin_no_change_bounds(object))
#else
#define __unbounded_addressof(object) (&(object))
#endif
#define __kerncap
