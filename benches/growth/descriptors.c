// usual: 100
// Opens many descriptors, and closes them. Ten times as many nearly fill the table.
#include <assert.h>
#include <stdlib.h>
#include <unistd.h>

#define ROUNDS 300

int main(int argc, char **argv) {
    long count = atol(argv[1]);
    int copies[count];
    for (int round = 0; round < ROUNDS; round++) {
        for (long i = 0; i < count; i++) assert((copies[i] = dup(0)) >= 0);
        for (long i = 0; i < count; i++) assert(close(copies[i]) == 0);
    }
}
