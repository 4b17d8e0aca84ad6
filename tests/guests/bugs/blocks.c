/* The ends of blocks, buffers in system calls, pools and leaks. A faulty line bears the name of its case. */
#include "../process/cases.h"
#include <capsweep.h>
#include <malloc_np.h>
#include <sys/stat.h>
#include <sys/uio.h>

#define APART __attribute__((noinline))

static char *volatile kept;

static void every_size(void) {
    static const size_t sizes[] = {0, 1, 17, 4095, 4096, 4097, 5001, 16385, 70001, (1 << 24) + 1};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        size_t size = sizes[i];
        kept = malloc(size);
        CHECK(malloc_usable_size(kept) == size);
        if (size) kept[size - 1] = 1;
        RAISES(kept[size] = 1, SIGPROT, PROT_CHERI_BOUNDS);
        kept = realloc(kept, size + 1);
        kept[size] = 2;
        CHECK(size == 0 || kept[size - 1] == 1);
        free(kept);
    }
}

static void past_large_block(void) {
    kept = malloc(5001);
    kept[5001] = 0; /* past_large_block */
}

static void freed_buffer(void) {
    kept = calloc(1, 8);
    free(kept);
    write(1, kept, 6); /* freed_buffer */
}

static void freed_segment(void) {
    struct iovec parts[] = {{"a", 1}, {calloc(1, 8), 8}};
    free(parts[1].iov_base);
    writev(1, parts, 2); /* freed_segment */
}

static void short_buffer(void) { read(0, malloc(8), 9); /* short_buffer */ }

static void short_large_buffer(void) { read(0, malloc(5001), 5002); /* short_large_buffer */ }

static void short_structure(void) { fstat(0, malloc(16)); /* short_structure */ }

static void sound_calls(void) {
    FAILS(write(1, NULL, 1), EFAULT);
    FAILS(write(1, (void *)-1, 1), EFAULT);
    char *block = malloc(5001), *path = strcpy(block + 4998, "/x");
    FAILS(open(path, O_RDONLY), ENOENT);
    free(block);
}

/* As CheriBSD's copyout does. */
static void over_long_read(void) {
    int ends[2], file = fileno(tmpfile());
    char *small = calloc(1, 4), whole[8];
    CHECK(pipe(ends) == 0 && write(ends[1], "abc", 3) == 3);
    CHECK(read(ends[0], small, 100) == 3 && memcmp(small, "abc", 4) == 0);
    CHECK(write(ends[1], "12345678", 8) == 8 && pwrite(file, "ABCDEFGH", 8, 0) == 8);
    FAILS(read(ends[0], small, 5), EFAULT);
    CHECK(memcmp(small, "1234", 4) == 0 && read(ends[0], whole, 8) == 8);
    FAILS(read(file, small, 100), EFAULT);
    CHECK(memcmp(small, "ABCD", 4) == 0 && pread(file, small, 100, 4) == 4 && memcmp(small, "EFGH", 4) == 0);
}

static char *volatile arena;

APART static char *take(int index) {
    char *block = capsweep_pool_hand_out(arena + 32 * index, 20); /* handed out */
    CHECK(block);
    return block;
}

APART static void give_back(char *block) {
    CHECK(capsweep_pool_take_back(block) == 0); /* taken back */
}

static void use_after_giving_back(char *memory) {
    arena = memory;
    char *stale = take(0), *neighbour = take(1);
    give_back(stale);
    *arena = *neighbour;
    *take(0) = 1;
    *stale = 2; /* stale */
}

static void pool_in_mapping(void) { use_after_giving_back(map(PAGE)); }

static void pool_in_block(void) { use_after_giving_back(malloc(256)); }

static void pool_in_global(void) {
    static _Alignas(16) char memory[256];
    use_after_giving_back(memory);
}

static void pool_overflow(void) {
    arena = malloc(256);
    take(0)[20] = 1; /* pool_overflow */
}

static void pool_freed_whole(void) {
    arena = malloc(256);
    kept = take(1);
    free(arena);
    *kept = 1; /* pool_freed_whole */
}

static void pool_given_back_twice(void) {
    arena = malloc(256);
    give_back(kept = take(1));
    give_back(kept);
}

struct node {
    struct node *next;
};

static volatile unsigned long look_alike;
static _Thread_local void *volatile own;

static void *hold(void *ready) {
    void *volatile block = malloc(1);
    atomic_store((atomic_int *)ready, 1);
    for (;;) pause();
}

static void leaks(void) {
    for (int i = 0; i < 3; i++) {
        look_alike = (unsigned long)malloc(100); /* behind an integer */
    }
    struct node *ring = malloc(sizeof *ring); /* ring */
    ring->next = ring;
    /* A dangling pointer does not keep the next block in its place. */
    static void *volatile dangling;
    free(dangling = malloc(40));
    malloc(40); /* successor */
    arena = map(PAGE);
    take(0);

    struct node *list = malloc(5000);
    list->next = malloc(sizeof *list);
    list->next->next = (struct node *)take(1);
    kept = (char *)list + 5000;
    own = malloc(1);
    static atomic_int ready;
    start(hold, &ready);
    while (!ready) sched_yield();
    for (int i = 0; i < 100; i++) setenv("NAME", i % 2 ? "odd" : "even", 1), atexit((void (*)(void))getpid);
    IN_CHILD();
}

CASES(CASE(every_size), CASE(past_large_block), CASE(freed_buffer), CASE(freed_segment), CASE(short_buffer),
      CASE(short_large_buffer), CASE(short_structure), CASE(sound_calls), CASE(over_long_read), CASE(pool_in_mapping),
      CASE(pool_in_block), CASE(pool_in_global), CASE(pool_overflow), CASE(pool_freed_whole),
      CASE(pool_given_back_twice), CASE(leaks))
