// usual: 10000
// Small blocks with a large alignment, each of which leaves a gap that no later one fits.
#include <stdlib.h>

int main(int argc, char **argv) {
    for (long left = atol(argv[1]); left > 0; left--) {
        if (aligned_alloc(65536, 16) == NULL)
            return 1;
    }
}
