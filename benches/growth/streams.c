// usual: 100
// Opens many streams, writes to each, and closes them oldest first.
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

#define ROUNDS 30

int main(int argc, char **argv) {
    long count = atol(argv[1]);
    FILE *streams[count];
    for (int round = 0; round < ROUNDS; round++) {
        for (long i = 0; i < count; i++) assert((streams[i] = fopen("/dev/null", "w")) && fputc('x', streams[i]) == 'x');
        assert(fflush(NULL) == 0);
        for (long i = 0; i < count; i++) assert(fclose(streams[i]) == 0);
    }
}
