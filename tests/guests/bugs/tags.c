/* Each case loses a tag on the line that bears its name, and uses the pointer later. */
#include "../process/cases.h"

#define APART __attribute__((noinline))

static volatile long far = 1L << 32;
static int *volatile kept;

APART static int use(int *pointer) { return *pointer; }

/* Takes a pointer through memory, memcpy, realloc and some arithmetic. */
APART static int *travel(int *pointer) {
    int **first = calloc(8, sizeof *first), *second[8];
    first[3] = pointer + 1;
    first = realloc(first, 16 * sizeof *first);
    memcpy(second, first, sizeof second);
    kept = second[3];
    return kept - 1;
}

static void strayed(void) {
    int *items = calloc(4, sizeof *items);
    kept = items + far; /* strayed */
    use(travel(kept - far));
}

static void partly_overwritten(void) {
    union {
        int *pointer;
        char bytes[16];
    } volatile both = {calloc(4, sizeof(int))};
    both.bytes[0] = both.bytes[0] + 4; /* partly_overwritten */
    both.bytes[0] = 0;
    use(travel(both.pointer));
}

static void overwritten(void) {
    struct {
        char name[16];
        int *pointer;
        char rest[16];
    } *record = malloc(sizeof *record);
    record->pointer = calloc(4, sizeof(int));
    sprintf(record->name, "%s", "a name that is much too long for its member"); /* overwritten */
    use(record->pointer);
}

/* The bits of both copies are the same, so only following them can tell which is used. */
static void copied_as_bytes(void) {
    int *original = calloc(4, sizeof *original), *used, *other;
    volatile char *from = (char *)&original, *to = (char *)&used, *elsewhere = (char *)&other;
    for (size_t i = 0; i < sizeof used; i++) to[i] = from[i]; /* copied_as_bytes */
    for (size_t i = 0; i < sizeof other; i++) elsewhere[i] = from[i];
    use(travel(used));
}

static void misaligned(void) {
    int *original = calloc(4, sizeof *original), *copy;
    char *packet = malloc(64);
    memmove(packet + 3, &original, sizeof original); /* misaligned */
    memset(packet + 19, 1, 20);
    memcpy(&copy, packet + 3, sizeof copy);
    use(travel(copy));
}

static void from_integer(void) {
    volatile unsigned long address = (unsigned long)calloc(4, sizeof(int));
    int *pointer = (int *)(uintptr_t)address; /* from_integer */
    use(travel(pointer));
}

static void cleared(void) {
    int *wider = cheri_bounds_set((int *)calloc(4, sizeof(int)), 64); /* cleared */
    use(travel(wider));
}

static void called(void) {
    int (*original)(int *) = use, (*copy)(int *);
    volatile long *from = (long *)&original, *to = (long *)&copy;
    to[0] = from[0], to[1] = from[1]; /* called */
    copy(NULL);
}

static void freed(void) {
    kept = (int *)malloc(4) + far; /* freed */
    free(kept - far);
}

static void written(void) {
    kept = (int *)calloc(1, 4) + far; /* written */
    write(1, kept - far, 4);
}

static void *stray(void *items) {
    return (int *)items + far; /* in_another_thread */
}

static void in_another_thread(void) { use((int *)finish(start(stray, calloc(1, 4))) - far); }

/* The place has lost a tag before, but holds a whole pointer again by the time that this is freed. */
static void mended(void) {
    kept = calloc(4, sizeof(int));
    *(volatile char *)&kept = 0;
    kept = calloc(4, sizeof(int));
    free(kept);
    flush();
    use(kept);
}

CASES(CASE(strayed), CASE(partly_overwritten), CASE(overwritten), CASE(copied_as_bytes), CASE(misaligned),
      CASE(from_integer), CASE(cleared), CASE(called), CASE(freed), CASE(written), CASE(in_another_thread),
      CASE(mended))
