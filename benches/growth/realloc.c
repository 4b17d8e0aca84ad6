// usual: 4000
// One block, lengthened by a page at a time.
#include <stdlib.h>

enum { STEP = 4096 };

int main(int argc, char **argv) {
    char *block = NULL;
    for (long steps = 1; steps <= atol(argv[1]); steps++) {
        block = realloc(block, steps * STEP);
        block[steps * STEP - 1] = 1;
    }
}
