// usual: 1600
// Keeps many mappings of one file, and reads a few pages through each.
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define PAGE 4096
#define LENGTH (16 * PAGE)

int main(int argc, char **argv) {
    int file = fileno(tmpfile());
    if (ftruncate(file, LENGTH)) return 1;
    for (long count = atol(argv[1]); count > 0; count--) {
        volatile char *pages = mmap(NULL, LENGTH, PROT_READ, MAP_SHARED, file, 0);
        for (long offset = 0; offset < LENGTH; offset += PAGE)
            if (pages[offset]) return 1;
    }
}
