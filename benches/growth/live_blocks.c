// usual: 100000
// Blocks of every size class, which are all live before the first is freed.
#include <stdlib.h>

int main(int argc, char **argv) {
    long count = atol(argv[1]);
    void **blocks = calloc(count, sizeof *blocks);
    for (long i = 0; i < count; i++) {
        if ((blocks[i] = malloc(i % 1000 ? i % 300 : 20000)) == NULL)
            return 1;
    }
    for (long i = 0; i < count; i++) free(blocks[i]);
}
