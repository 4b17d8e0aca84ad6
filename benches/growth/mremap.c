// usual: 4000
// linux: CheriBSD has no mremap.
// Grows two mappings a page at a time, while small ones get in their way.
#define _GNU_SOURCE
#include <stdlib.h>
#include <sys/mman.h>

#define PAGE 4096

static char *map_page(void) { return mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_ANON | MAP_PRIVATE, -1, 0); }

int main(int argc, char **argv) {
    long count = atol(argv[1]);
    char *growing[] = {map_page(), map_page()};
    for (long pages = 1; pages < count; pages++) {
        for (int i = 0; i < 2; i++) {
            growing[i][pages * PAGE - 1] = 1;
            growing[i] = mremap(growing[i], pages * PAGE, (pages + 1) * PAGE, MREMAP_MAYMOVE);
            if (growing[i] == MAP_FAILED || growing[i][PAGE - 1] != 1) return 1;
        }
        map_page();
    }
}
