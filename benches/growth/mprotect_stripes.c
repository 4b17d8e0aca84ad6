// usual: 20000
// Cuts one mapping into many with different protections, and unmaps them one by one.
#include <stdlib.h>
#include <sys/mman.h>

#define PAGE 4096

int main(int argc, char **argv) {
    long count = atol(argv[1]);
    char *pages = mmap(NULL, count * PAGE, PROT_READ | PROT_WRITE, MAP_ANON | MAP_PRIVATE, -1, 0);
    for (long i = 0; i < count; i += 2)
        if (mprotect(pages + i * PAGE, PAGE, PROT_READ)) return 1;
    for (long i = 0; i < count; i++)
        if (munmap(pages + i * PAGE, PAGE)) return 1;
}
