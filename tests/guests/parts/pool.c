/* pool WHERE HOW: runs an allocator of its own in memory from mmap or from malloc, and misuses a block in one way. */
#include <assert.h>
#include <capsweep.h>
#include <cheriintrin.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { ARENA = 4096, SLOT = 64, SIZE = 40 };

static char *volatile stale;

static char *map(void) { return mmap(NULL, ARENA, PROT_READ | PROT_WRITE, MAP_ANON | MAP_PRIVATE, -1, 0); }

static void refuse_mistakes(char *arena, char *live) {
    char on_stack[2 * SLOT] __attribute__((aligned(16)));
    assert(!capsweep_pool_hand_out(arena + SLOT + 16, SIZE) && errno == EINVAL);
    assert(!capsweep_pool_hand_out(arena + 4 * SLOT + 1, SIZE) && errno == EINVAL);
    assert(!capsweep_pool_hand_out(arena + ARENA - 16, SIZE) && errno == EINVAL);
    assert(!capsweep_pool_hand_out(arena + 4 * SLOT, -1) && errno == EINVAL);
    assert(!capsweep_pool_hand_out(on_stack, SIZE) && errno == EINVAL);
    assert(capsweep_pool_take_back(live + 16) == -1 && errno == EINVAL);
    assert(capsweep_pool_take_back(stale) == -1 && errno == EINVAL);
}

int main(int argc, char **argv) {
    int is_mapped = strcmp(argv[1], "mmap") == 0;
    const char *how = argv[2];
    char *arena = is_mapped ? map() : malloc(ARENA);
    /* The first block has the arena's own base. */
    stale = capsweep_pool_hand_out(arena, SIZE);
    if (!stale) return errno;
    char *neighbour = strcpy(capsweep_pool_hand_out(arena + SLOT, SIZE), "neighbour");
    assert(cheri_length_get(stale) == SIZE);
    strcpy(stale, "secret");
    assert(capsweep_pool_take_back(stale) == 0);
    if (strcmp(how, "use at once") == 0) return *(volatile char *)stale, 0;

    /* The allocator itself can still keep its lists there. */
    *(char **)arena = arena;
    refuse_mistakes(arena, neighbour);
    for (int life = 0; life < 40; life++) {
        char *block = capsweep_pool_hand_out(arena, SIZE);
        assert(block[0] == 0 && block[1] == 0);
        block[0] = 1;
        if (strcmp(how, "use after reuse") == 0) return stale[0];
        assert(capsweep_pool_take_back(block) == 0);
    }
    assert(strcmp(neighbour, "neighbour") == 0);

    /* A new arena may take the old one's place, with one block live and one in quarantine. */
    is_mapped ? (void)munmap(arena, ARENA) : free(arena);
    malloc_revoke_quarantine_force_flush();
    arena = is_mapped ? map() : malloc(ARENA);
    for (int slot = 0; slot < 2; slot++) strcpy(capsweep_pool_hand_out(arena + slot * SLOT, SIZE), "new");
    malloc_revoke_quarantine_force_flush();
    assert(strcmp(arena + SLOT, "new") == 0);
    return 0;
}
