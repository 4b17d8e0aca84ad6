/* Bugs, whose reports are checked against the marks in this file's comments. */
#include "cases.h"

static __attribute__((noinline)) char *make(void) {
    char *volatile block = malloc(40); /* allocation */
    return block;
}

static __attribute__((noinline)) void drop(void *block) {
    free(block); /* free */
    ((void (*volatile)(void))getpid)();
}

static void use_after_free(void) {
    free(malloc(100));
    flush();
    volatile char *block = make(); /* call of make */
    drop((char *)block);           /* call of drop */
    flush();
    block[3] = 1; /* use */
}

static void unrevoked_use_after_free(void) {
    volatile char *block = make();
    drop((char *)block);
    block[3] = 1;
}

static void use_after_the_address_is_freed_again(void) {
    volatile char *stale = make();
    drop((char *)stale);
    flush();
    char *successor = malloc(40);
    CHECK(successor == stale);
    free(successor);
    *stale = 1;
}

static void use_after_unmap(void) {
    volatile char *page = map(PAGE);
    munmap((char *)page, PAGE);
    *page = 1;
}

static void overflow(void) { ((volatile char *)make())[40] = 1; }
static void null(void) { ((volatile char *)NULL)[8] = 1; }
static void forged(void) { drop(make()), *(volatile char *)cheri_tag_clear(make()) = 1; }
static void aborted(void) { abort(); }

static int recurse(int depth) {
    volatile char frame[100000];
    frame[0] = depth;
    return recurse(depth + 1) + frame[0];
}

static void stack_overflow(void) { recurse(0); }

static void double_free(void) {
    char *block = make();
    drop(block);
    free(block);
}

static void double_free_after_revocation(void) {
    char *block = make();
    drop(block);
    flush();
    free(block);
}

static void interior_free(void) { free(make() + 16); }
static void powerless_free(void) { free(cheri_perms_and(make(), CHERI_PERM_GLOBAL)); }
static void stack_free(void) { free(&(long){0}); }
static void untagged_free(void) { free((void *)16); }

CASES(CASE(use_after_free), CASE(unrevoked_use_after_free), CASE(use_after_the_address_is_freed_again),
      CASE(use_after_unmap), CASE(overflow), CASE(null), CASE(forged),
      CASE(aborted), CASE(stack_overflow), CASE(double_free), CASE(double_free_after_revocation), CASE(interior_free), CASE(powerless_free),
      CASE(stack_free), CASE(untagged_free))
