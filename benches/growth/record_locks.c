// usual: 400
// Holds many separate locks on one file, and takes and drops them over and over.
// The host holds them too, and Linux searches a list for each, so this grows as it does natively.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#define ROUNDS 20

int main(int argc, char **argv) {
    long count = atol(argv[1]);
    int file = fileno(tmpfile());
    for (int round = 0; round < 2 * ROUNDS; round++) {
        struct flock lock = {.l_type = round % 2 ? F_UNLCK : F_WRLCK, .l_whence = SEEK_SET, .l_len = 1};
        for (lock.l_start = 0; lock.l_start < 2 * count; lock.l_start += 2)
            if (fcntl(file, F_SETLK, &lock)) return 1;
    }
}
