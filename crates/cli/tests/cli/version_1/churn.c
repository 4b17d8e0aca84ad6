#include <capsweep.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    capsweep_region_begin();
    for (int round = atoi(argv[1]); round > 0; round--) {
        capsweep_request_t request = capsweep_request_begin(0);
        free(malloc(4096));
        capsweep_request_end(request);
    }
    capsweep_region_end();
    return getchar() == '!';
}
