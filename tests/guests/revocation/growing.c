/* growing: lengthens one block to 4 MiB in small steps, checks what it holds, and prints how often it moved. */
#include <assert.h>
#include <cheriintrin.h>
#include <stdio.h>
#include <stdlib.h>

enum { STEP = 64, STEPS = 4096 };

int main(void) {
    static char targets[STEPS];
    char **block = NULL;
    int moves = 0;
    for (size_t step = 0; step < STEPS; step++) {
        ptraddr_t before = cheri_address_get(block);
        size_t size = (step + 1) * STEP * sizeof *block;
        block = realloc(block, size);
        assert(cheri_length_get(block) == cheri_representable_length(size));
        moves += cheri_address_get(block) != before;
        block[step * STEP] = &targets[step];
    }
    for (size_t step = 0; step < STEPS; step++) assert(cheri_is_equal_exact(block[step * STEP], &targets[step]));
    free(block);
    printf("%d", moves);
}
