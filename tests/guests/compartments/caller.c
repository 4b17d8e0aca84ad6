/* The main program of the compartment tests: caller CASE, with the callee's image on standard input. */
#include "methods.h"
#include <assert.h>
#include <cheri/cherireg.h>
#include <compartment.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define QUOTA 4096

static char image[1 << 18];
static size_t image_size;
static compartment_t first, second;

static compartment_t create(unsigned flags) {
    compartment_t compartment;
    assert(compartment_create(&compartment, image, image_size, QUOTA, flags) == 0);
    return compartment;
}

/* The result of a call that must succeed. */
#define ASK(compartment, ...)                                              \
    ({                                                                     \
        uintptr_t result;                                                  \
        assert(compartment_call(&compartment, &result, __VA_ARGS__) == 0); \
        result;                                                            \
    })
#define FAILS(error, compartment, ...) assert(compartment_call(&compartment, NULL, __VA_ARGS__) == -1 && errno == error)
#define PAIR(compartment) compartment.code, compartment.data

static void calls(void) {
    assert(ASK(first, ADD, 1, 20, 300, 4000, 50000) == 54321);
    assert(ASK(first, ECHO, -1) == (uintptr_t)-1);
    assert(ASK(first, COUNT) == 101 && ASK(first, COUNT) == 102 && ASK(second, COUNT) == 101);
    assert(ASK(first, CALL, PAIR(second), COUNT) == 102);
    char *block = malloc(8);
    assert(*strcpy((char *)ASK(first, ECHO, block), "x") == *block);

    void *own = malloc(16);
    assert(cheri_perms_get(&own) & CHERI_PERM_GLOBAL && cheri_perms_get(own) & CHERI_PERM_STORE_LOCAL_CAP);
    *(void *volatile *)own = compartment_lend(own);
}

static void lending(void) {
    char buffer[8] = "secret";
    char *lent = compartment_lend(&buffer[0]);
    ASK(first, FILL, lent, 'x', 3);
    assert(strcmp(buffer, "xxxret") == 0);

    void **slot = calloc(1, sizeof *slot), ***behind = malloc(sizeof *behind);
    *behind = slot;
    FAILS(EFAULT, first, KEEP, lent);
    FAILS(EFAULT, first, KEEP_ON_HEAP, lent);
    FAILS(EFAULT, first, KEEP_THROUGH, lent, slot);
    FAILS(EFAULT, first, KEEP_BEHIND, lent, behind);
    assert(*slot == NULL);
    FAILS(EPERM, first, ECHO, lent);
    FAILS(EPERM, first, RETURN_STACK);
    assert((long)ASK(first, CALL, PAIR(second), KEEP, lent) == -EFAULT);
    ASK(first, KEEP_ON_STACK, lent);
    assert(ASK(first, COUNT_STACK_DIRT) == 0);

    /* The same calls work with a pointer that is given and not lent. */
    ASK(first, KEEP_BEHIND, buffer, behind);
    assert(*slot == buffer);
    ASK(first, KEEP, buffer);
    assert(ASK(first, USE_KEPT) == 'x');

    assert((ASK(first, STACK_PERMS) & (CHERI_PERM_GLOBAL | CHERI_PERM_STORE_LOCAL_CAP)) == CHERI_PERM_STORE_LOCAL_CAP);
    assert(!(ASK(first, GLOBAL_PERMS, slot) & CHERI_PERM_STORE_LOCAL_CAP));
}

static void stacks(void) {
    FAILS(EFAULT, first, READ_ABOVE_STACK);
    assert((long)ASK(first, CALL, PAIR(second), READ_ABOVE_STACK) == -EFAULT);
    /* CALL litters below its own stack pointer first. */
    assert(ASK(first, CALL, PAIR(second), COUNT_STACK_DIRT, image) == 0);
    FAILS(EFAULT, first, OVERFLOW_STACK);
    assert(ASK(second, COUNT_STACK_DIRT) == 0);
}

static void seals(void) {
    void *user_key;
    size_t size = sizeof user_key;
    assert(sysctlbyname("security.cheri.sealcap", &user_key, &size, NULL, 0) == 0);
    assert(ASK(first, UNSEAL, cheri_seal(&size, user_key + 7), user_key) == 1);
    assert(ASK(first, UNSEAL, second.data, user_key) == 0 && ASK(first, UNSEAL, second.code, user_key) == 0);
    FAILS(EFAULT, first, LOAD_SEALED, second.data);
    FAILS(EFAULT, first, READ_OUTSIDE_IMAGE, cheri_address_get(second.data));
    FAILS(EFAULT, first, READ_OUTSIDE_IMAGE, cheri_address_get(image));
    assert(cheri_length_get(ASK(first, PCC)) < 2 * sizeof image);
    assert(!(cheri_perms_get(first.code) & CHERI_PERM_INVOKE));

    compartment_t forged[] = {
        {first.code, second.data},
        {first.data, first.code},
        {first.code, first.code},
        {cheri_tag_clear(first.code), first.data},
        {first.code, cheri_tag_clear(first.data)},
        {(void *)seals, image},
        {cheri_seal(cheri_pcc_get(), user_key), cheri_seal(&size, user_key)},
        {0},
    };
    for (size_t i = 0; i < sizeof forged / sizeof *forged; i++) FAILS(EINVAL, forged[i], COUNT);
}

static void revocation(void) {
    char *block = strdup("a");
    ASK(first, KEEP, block);
    assert(ASK(first, USE_KEPT) == 'a');
    free(block);
    malloc_revoke_quarantine_force_flush();
    FAILS(EFAULT, first, USE_KEPT);
}

/* `held` lives in a saved register, and so on the trusted stack, while the callee frees it and an epoch passes. */
static void trusted_stack(void) {
    char *held = (char *)ASK(first, ALLOCATE, 32), *live = strdup("b");
    ASK(first, FREE_AND_FLUSH, held);
    assert(*live == 'b');
    FAILS(EFAULT, second, FILL, held, 0, 1);
}

static void faults(void) {
    volatile double seed = 1.5;
    double kept = seed * 3;
    FAILS(EFAULT, first, FILL, NULL, 0, 1);
    FAILS(EFAULT, first, ABORT);
    assert((long)ASK(first, CALL, PAIR(second), ABORT) == -EFAULT);
    assert(ASK(first, RECURSE, PAIR(first)) == 64);
    assert(ASK(first, COUNT) == 101 && kept == 4.5);
}

static void system_calls(void) {
    assert(ASK(first, WRITE) == ECAPMODE && ASK(first, CREATE) == ECAPMODE);
    assert(ASK(first, DESTROY, PAIR(second)) == ECAPMODE);
    compartment_t trusted = create(COMPARTMENT_SYSCALLS);
    assert(ASK(trusted, WRITE) == 0 && ASK(trusted, FORK) == ECAPMODE);
    assert(ASK(trusted, KEEP_IN_OS, compartment_lend(&image[0])) == ECAPMODE);
    assert(ASK(trusted, SET_CONTEXT, &image[0]) == ECAPMODE);
    sigset_t signals;
    sigfillset(&signals);
    assert(ASK(trusted, WAIT_FOR_SIGNAL, &signals) == ECAPMODE);
    assert(ASK(trusted, BLOCK_SIGNALS, &signals) == 0);
    assert(sigprocmask(SIG_BLOCK, NULL, &signals) == 0 && !sigismember(&signals, SIGUSR1));
    assert(ASK(trusted, DESTROY, PAIR(trusted)) == EBUSY);
    assert(ASK(trusted, CALL, PAIR(first), WRITE) == ECAPMODE);
}

static void quota(void) {
    /* Blocks that once held pointers come back clean. */
    void **dirty[8];
    for (int i = 0; i < 8; i++) *(dirty[i] = malloc(QUOTA / 2)) = image;
    for (int i = 0; i < 8; i++) free(dirty[i]);
    malloc_revoke_quarantine_force_flush();
    void **a = (void **)ASK(first, ALLOCATE, QUOTA / 2), **b = (void **)ASK(first, ALLOCATE, QUOTA / 2);
    assert(a && b && !*a && !*b);
    assert(!ASK(first, ALLOCATE, 1) && !ASK(first, ALLOCATE, -1) && ASK(second, ALLOCATE, 1));

    FAILS(EFAULT, second, FREE, a);
    FAILS(EFAULT, second, REALLOCATE, a, 8);
    FAILS(EFAULT, first, FREE, malloc(8));
    ASK(first, FREE, a);
    FAILS(EFAULT, first, FREE, a);
    free(b);

    /* A block costs what it keeps from others, however few bytes were asked for. */
    assert(!ASK(first, ALLOCATE_ALIGNED, 2 * QUOTA, 16));
    a = (void **)ASK(first, ALLOCATE_ALIGNED, QUOTA, 16);
    assert(a && !ASK(first, ALLOCATE, 1));
    free(a);
    assert(ASK(first, ALLOCATE, QUOTA));
}

static void lifetime(void) {
    compartment_t junk;
    assert(compartment_create(&junk, "junk", 4, 0, 0) == -1 && errno == ENOEXEC);
    assert(compartment_create(&junk, image, image_size / 8, 0, 0) == -1 && errno == ENOEXEC);
    assert(compartment_create(&junk, image, sizeof image + 4096, 0, 0) == -1 && errno == EFAULT);
    assert(compartment_create(&junk, image, image_size, 0, 0x80) == -1 && errno == EINVAL);

    void *block = (void *)ASK(first, ALLOCATE, 64);
    assert(compartment_destroy(&first) == 0);
    FAILS(EINVAL, first, COUNT);
    assert(compartment_destroy(&first) == -1 && errno == EINVAL);
    malloc_revoke_quarantine_force_flush();
    FAILS(EFAULT, second, FILL, block, 0, 1);
    compartment_t third = create(0);
    assert(ASK(third, COUNT) == 101);
}

static void *call_often(void *unused) {
    for (int i = 0; i < 50; i++) {
        ASK(first, CALL, PAIR(second), COUNT);
        ASK(first, i % 10 ? FREE : FREE_AND_FLUSH, ASK(first, ALLOCATE, 48));
    }
    return NULL;
}

static void threads(void) {
    pthread_t callers[4];
    for (int i = 0; i < 4; i++) assert(pthread_create(&callers[i], NULL, call_often, NULL) == 0);
    for (int i = 0; i < 4; i++) pthread_join(callers[i], NULL);
    assert(ASK(second, COUNT) == 301);
}

static volatile int stage, stage_when_handled;

static void note_stage(int signal) { stage_when_handled = stage; }

static void *interrupt(void *main_thread) {
    while (stage != 1) usleep(20);
    pthread_kill(main_thread, SIGUSR1);
    usleep(300);
    stage = 2;
    return NULL;
}

static void signals(void) {
    pthread_t sender;
    signal(SIGUSR1, note_stage);
    pthread_create(&sender, NULL, interrupt, pthread_self());
    ASK(first, SPIN, &stage);
    assert(stage_when_handled == 2);
    pthread_join(sender, NULL);
}

static void forking(void) {
    ASK(first, COUNT);
    void *block = (void *)ASK(first, ALLOCATE, QUOTA);
    int status = -1;
    pid_t child = fork();
    assert(ASK(first, COUNT) == 102 && !ASK(first, ALLOCATE, 1));
    ASK(first, FREE, block);
    assert(child == 0 || (wait(&status) == child && status == 0));
}

/* For the host, which looks at the registers as the callee starts. */
static void registers(void) {
    volatile double seed = 2.5;
    double live = seed * seed;
    char *block = strdup("c");
    ASK(first, ADD, 1, 2, 3, 4, 5);
    assert(live == 6.25 && *block == 'c');
}

int main(int argc, char **argv) {
#define CASE(name)  \
    {               \
        #name, name \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {CASE(calls),         CASE(lending), CASE(stacks),       CASE(seals),    CASE(revocation),
                 CASE(trusted_stack), CASE(faults),  CASE(system_calls), CASE(quota),    CASE(lifetime),
                 CASE(threads),       CASE(signals), CASE(forking),      CASE(registers)};
    image_size = fread(image, 1, sizeof image, stdin);
    first = create(0);
    second = create(0);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        if (strcmp(cases[i].name, argv[1]) == 0) return cases[i].run(), 0;
    }
    return 2;
}
