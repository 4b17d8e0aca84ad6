/* fresh: fills blocks of many sizes with pointers, frees them, and counts the later ones that still show any. */
#include <cheriintrin.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char secret[] = "secret";
static int dirty;

static void look_and_litter(void *block, size_t from) {
    size_t size = malloc_usable_size(block);
    unsigned char *bytes = block, seen = 0;
    for (size_t i = from; i < size; i++) seen |= bytes[i];
    dirty += seen != 0;
    memset(block, 0x5a, size);
    for (size_t i = 0; i < size / sizeof(void *); i++) ((void **)block)[i] = secret;
}

int main(void) {
    static const size_t sizes[] = {1, 16, 24, 100, 256, 3000, 17000, 30000};
    for (int round = 0; round < 4; round++) {
        for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
            size_t size = sizes[i];
            void *plain = malloc(size), *aligned = aligned_alloc(512, size);
            look_and_litter(plain, 0);
            look_and_litter(aligned, 0);
            /* The first step moves the block, and the others let a large one grow where it is. */
            for (int step = 0; step < 3; step++) {
                size_t old_size = malloc_usable_size(plain);
                plain = realloc(plain, old_size + 1 + old_size / 8);
                look_and_litter(plain, old_size);
            }
            free(plain);
            free(aligned);
        }
        malloc_revoke_quarantine_force_flush();
    }
    puts(dirty ? "dirty" : "clean");
}
