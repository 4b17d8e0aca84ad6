#include "methods.h"
#include <compartment.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *volatile kept;
static long counter;

static int set_errno(int error) {
    errno = error;
    return -1;
}

static int set_context(void *context) __attribute__((syscall(422, set_errno)));
static int wait_for_signal(sigset_t *set, siginfo_t *info) __attribute__((syscall(346, set_errno)));

__attribute__((constructor)) static void start_counting(void) { counter += 100; }

__attribute__((noinline)) static void litter(void *pointer) {
    void *volatile slots[64];
    for (int i = 0; i < 64; i++) slots[i] = i % 2 ? pointer : (void *)SECRET;
}

/* Counts what is not zero from the bottom of the stack to a little below this frame. */
static long count_stack_dirt(void) {
    uintptr_t *here = __builtin_cheri_stack_get();
    long dirt = 0;
    for (uintptr_t *slot = cheri_offset_set(here, 0); slot < here - 4; slot++) dirt += *slot || cheri_tag_get(*slot);
    return dirt;
}

static long overflow_stack(volatile char *outer) {
    volatile char frame[1024];
    frame[0] = outer ? outer[0] : 1;
    return overflow_stack(frame) + frame[0];
}

/* Tries every capability in reach as a key. */
static int can_unseal(void *sealed, void *offered) {
    void *keys[] = {cheri_pcc_get(), cheri_ddc_get(), __builtin_cheri_stack_get(), (void *)&kept, malloc(1),
                    sealed,          offered};
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++) {
        if (cheri_tag_get(cheri_unseal(sealed, cheri_address_set(keys[i], cheri_type_get(sealed))))) return 1;
    }
    return 0;
}

static uintptr_t serve(long method, uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e) {
    compartment_t other = {(void *)a, (void *)b};
    uintptr_t result = 0;
    switch (method) {
    case ADD: return (long)a + (long)b + (long)c + (long)d + (long)e;
    case ECHO: return a;
    case COUNT: return __atomic_add_fetch(&counter, 1, __ATOMIC_RELAXED);
    case FILL: return memset((void *)a, b, c), 0;
    case KEEP: return kept = (void *)a, 0;
    case KEEP_ON_HEAP: return *(void **)(kept = malloc(16)) = (void *)a, 0;
    case KEEP_THROUGH: return *(void **)b = (void *)a, 0;
    case KEEP_BEHIND: return **(void ***)b = (void *)a, 0;
    case KEEP_ON_STACK: return litter((void *)a), 0;
    case KEPT: return (uintptr_t)kept;
    case USE_KEPT: return *(char *)kept;
    case RETURN_STACK: return (uintptr_t)__builtin_cheri_stack_get();
    case COUNT_STACK_DIRT: return count_stack_dirt();
    case READ_ABOVE_STACK: {
        char *stack = __builtin_cheri_stack_get();
        return *(volatile char *)cheri_offset_set(stack, cheri_length_get(stack));
    }
    case READ_OUTSIDE_IMAGE: return *(volatile char *)cheri_address_set(cheri_pcc_get(), (ptraddr_t)a);
    case PCC: return (uintptr_t)cheri_tag_clear(cheri_pcc_get());
    case STACK_PERMS: return cheri_perms_get(__builtin_cheri_stack_get());
    case GLOBAL_PERMS: return cheri_perms_get(&counter) | cheri_perms_get(malloc(1)) | cheri_perms_get(a);
    case UNSEAL: return can_unseal((void *)a, (void *)b);
    case LOAD_SEALED: return *(volatile char *)a;
    case CALL: litter((void *)d); return compartment_call(&other, &result, c, d, e) == 0 ? result : (uintptr_t)-errno;
    case RECURSE: return compartment_call(&other, &result, RECURSE, a, b) == 0 ? result + 1 : errno == EOVERFLOW;
    case OVERFLOW_STACK: return overflow_stack(NULL);
    case ABORT: abort();
    case WRITE: return write(1, "from inside\n", 12) < 0 ? errno : 0;
    case FORK: return fork() < 0 ? errno : 0;
    case KEEP_IN_OS: return sigaltstack(&(stack_t){(void *)a, SIGSTKSZ, 0}, NULL) < 0 ? errno : 0;
    case SET_CONTEXT: return set_context((void *)a) < 0 ? errno : 0;
    case WAIT_FOR_SIGNAL: return wait_for_signal((void *)a, NULL) < 0 ? errno : 0;
    case BLOCK_SIGNALS: return sigprocmask(SIG_BLOCK, (sigset_t *)a, NULL);
    case CREATE: return compartment_create(&other, "", 1, 0, 0) ? errno : 0;
    case DESTROY: return compartment_destroy(&other) ? errno : 0;
    case ALLOCATE: return (uintptr_t)malloc(a);
    case ALLOCATE_ALIGNED: return (uintptr_t)aligned_alloc(a, b);
    case FREE: return free((void *)a), 0;
    case REALLOCATE: return (uintptr_t)realloc((void *)a, b);
    case FREE_AND_FLUSH: return free((void *)a), malloc_revoke_quarantine_force_flush();
    case FLUSH: return malloc_revoke_quarantine_force_flush();
    case SPIN:
        *(volatile int *)a = 1;
        while (*(volatile int *)a == 1) {
        }
        return 0;
    default: return -1;
    }
}

COMPARTMENT_ENTRY(serve)
