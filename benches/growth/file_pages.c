// usual: 20000
// Reads each page of a large mapped file.
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define PAGE 4096

int main(int argc, char **argv) {
    long length = atol(argv[1]) * PAGE;
    int file = fileno(tmpfile());
    if (ftruncate(file, length)) return 1;
    volatile char *pages = mmap(NULL, length, PROT_READ, MAP_SHARED, file, 0);
    for (long offset = 0; offset < length; offset += PAGE)
        if (pages[offset]) return 1;
}
