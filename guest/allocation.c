/*
 * CHERIoT's allocation benchmark: allocates and frees 1 MiB in blocks of one size. Its paper uses sizes from 32 bytes
 * to 128 KiB, on a heap of 256 KiB.
 *
 *     allocation [BLOCK_BYTES [TOTAL_BYTES [IMAGE]]]
 *
 * IMAGE is a build of allocator.c. With it, every malloc and free is a call to that compartment, as on CHERIoT.
 */
#include "allocator.h"
#include "workload.h"
#include <compartment.h>

#define DEFAULT_BLOCK 1024
#define DEFAULT_TOTAL (1 << 20)

static compartment_t allocator;

static uintptr_t call_allocator(long method, uintptr_t argument) {
    uintptr_t result;
    if (compartment_call(&allocator, &result, method, argument) != 0) err(EXIT_FAILURE, "compartment_call");
    return result;
}

static void cycle_in_compartment(long size) {
    uintptr_t block = call_allocator(ALLOCATE, size);
    if (!block) errx(EXIT_FAILURE, "cannot allocate %ld bytes", size);
    call_allocator(FREE, block);
}

static void cycle_directly(long size) {
    /* Volatile, or a compiler may drop the pair of calls. */
    void *volatile block = allocate(size);
    free(block);
}

int main(int argc, char **argv) {
    if (argc > 4) errx(USAGE_ERROR, "usage: allocation [BLOCK_BYTES [TOTAL_BYTES [IMAGE]]]");
    long size = argc > 1 ? parse_count("BLOCK_BYTES", argv[1]) : DEFAULT_BLOCK;
    long count = (argc > 2 ? parse_count("TOTAL_BYTES", argv[2]) : DEFAULT_TOTAL) / size;
    const char *image = argc > 3 ? argv[3] : NULL;
    if (image && compartment_load(&allocator, image, SIZE_MAX, 0) != 0) err(EXIT_FAILURE, "%s", image);

    /* CHERIoT's heap is SRAM, all of which a sweep reads. Here a page exists only once it has been written. */
    for (long i = 0; i < count; i++) free(memset(allocate(size), 1, size));

    capsweep_region_begin();
    for (long i = 0; i < count; i++) {
        if (image) cycle_in_compartment(size);
        else cycle_directly(size);
    }
    capsweep_region_end();

    printf("%ld blocks of %ld bytes\n", count, size);
    return 0;
}
