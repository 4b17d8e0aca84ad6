/* What the library's files share and programs do not see. */
#pragma once
#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/thr.h>

/* Makes a declaration the definition of a system call that fails with -1 and errno. */
#define SYSCALL(number) __attribute__((syscall(number, __fail)))
/* The same for a call that returns its error number instead. */
#define SYSCALL_RETURNING_ERROR(number) __attribute__((syscall(number, __return_error)))

long __fail(int error);
int __return_error(int error);

/* The template of thread-local storage. */
struct tls_template {
    const void *image;
    size_t file_size, size, align;
};

/* The thread control block, which lies just below where the thread pointer points. */
struct tcb {
    /* Always null. */
    void *dtv;
    struct pthread *thread;
};

struct specific {
    const void *value;
    unsigned generation;
};

struct pthread_attr {
    void *stack;
    size_t stack_size, guard_size;
    int detach_state, scope, inheritance;
};

#define DEFAULT_STACK_SIZE (2UL << 20)

/* Whichever of detaching and exiting comes second leaves the thread's memory to be reclaimed. */
enum { JOINABLE, DETACHED, EXITED };

struct cancellation {
    bool is_requested, is_disabled, is_asynchronous;
    /* Whether the thread is in a system call that a request must cut short. */
    bool is_at_point;
    bool has_timer;
    timer_t timer;
};

struct pthread {
    int error;
    /* The kernel replaces `tid` by TID_TERMINATED once the thread has left its stack. */
    long tid;
    /* Names the owner of a mutex. Unlike `tid`, it survives fork. */
    unsigned id;
    int fate;
    void *(*routine)(void *);
    void *argument, *result;
    struct _pthread_cleanup_info *cleanup;
    struct specific *specifics;
    struct pthread *next_unclaimed;
    void *mapping;
    size_t mapping_size;
    /* Where its thread pointer points. */
    char *tls;
    struct pthread *next_with_tls;
    /* Null while the thread follows the global locale. */
    locale_t locale;
    struct cancellation cancellation;
    void *stack;
    size_t stack_size;
    char name[20];
};

/* What the run-time linker has to hear of. A static executable has none. */
extern const struct rtld_hooks {
    void (*add_thread)(struct pthread *), (*remove_thread)(struct pthread *);
    void (*after_fork)(void), (*finish_all)(void);
} *__rtld_hooks;

extern struct tls_template __tls_template;
/* False until the first pthread_create, so that lone threads skip stream locks. */
extern bool __multithreaded;

static inline struct pthread *current_thread(void) { return ((struct tcb *)__builtin_thread_pointer())[-1].thread; }

size_t __tls_area_size(void);
struct tcb *__init_tls_area(void *area, struct pthread *thread);
void __init_rune_locale(void);
void __run_key_destructors(void);
void __run_finalisers(void);
/* For a library that is being unloaded, given a pointer whose bounds are its image. */
void __run_exit_handlers_in(const void *image);
void __forget_fork_handlers_in(const void *image);
/* Set once a stream has buffered something, so that programs without streams link none. */
extern void (*__flush_at_exit)(void);

/* Sleeps while `*word == expected`, at most until `deadline` if there is one. Returns 0 or an error number. */
int __futex_wait(unsigned *word, unsigned expected, clockid_t clock, const struct timespec *deadline);
void __futex_wake(unsigned *word, int count);

/* These also work on a word that processes share. */
enum { UMTX_OP_WAKE = 3, UMTX_OP_WAIT_UINT = 11 };
int __umtx_op(void *object, int operation, unsigned long value, void *size, void *timeout);

/* These two surround a wait in which the thread may be cancelled. `was_cut_short` says that the wait did nothing. */
void __enter_cancellation_point(void);
void __leave_cancellation_point(bool was_cut_short);
/* The same calls as read, write and close, where the thread cannot be cancelled. */
ssize_t __sys_read(int fd, void *bytes, size_t count);
ssize_t __sys_write(int fd, const void *bytes, size_t count);
int __sys_close(int fd);

/* The value of a digit in any base up to 36, or 36 for what is not a digit. */
static inline unsigned digit_value(int c) {
    if ((unsigned)c - '0' < 10) return c - '0';
    unsigned letter = (unsigned)(c | 0x20) - 'a';
    return letter < 26 ? letter + 10 : 36;
}

/* Whether the address of `pointer` is within the bounds of `whole`. */
static inline bool lies_in(const void *pointer, const void *whole) {
    return __builtin_cheri_address_get(pointer) - __builtin_cheri_base_get(whole) < __builtin_cheri_length_get(whole);
}

static inline size_t min_size(size_t a, size_t b) { return a < b ? a : b; }
