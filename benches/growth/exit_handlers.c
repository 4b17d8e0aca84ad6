// usual: 200000
// Registers many functions to run at exit.
#include <assert.h>
#include <stdlib.h>

static void nothing(void) {}

int main(int argc, char **argv) {
    for (long left = atol(argv[1]); left; left--) assert(atexit(nothing) == 0);
}
