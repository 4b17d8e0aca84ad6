// usual: 5000
// Maps among many holes that are too short, or long enough but badly aligned, with and without a hint.
#include <malloc_np.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

#define PAGE 4096

static char *map(uintptr_t hint, size_t length, int flags) {
    char *pages = mmap((void *)hint, length, PROT_READ | PROT_WRITE, MAP_ANON | MAP_PRIVATE | flags, -1, 0);
    if (pages == MAP_FAILED) exit(1);
    return pages;
}

int main(int argc, char **argv) {
    long count = atol(argv[1]);
    char **pages = malloc(count * sizeof *pages);
    for (long i = 0; i < count; i++) pages[i] = map(0, PAGE, 0);
    for (long i = 1; i < count; i += 2) munmap(pages[i], PAGE);
    free(malloc(1));
    malloc_revoke_quarantine_force_flush();
    for (long i = 0; i < count / 2; i++) {
        map(0, 2 * PAGE, 0);
        map((size_t)pages[0], 2 * PAGE, 0);
        map(0, PAGE, MAP_ALIGNED(13));
    }
}
