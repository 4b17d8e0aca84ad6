/* What the workloads share. Their output depends only on their arguments, so that runs can be checked against each
 * other. */
#pragma once
#include <err.h>
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef __capsweep__
#include <capsweep.h>
#else
typedef unsigned long capsweep_request_t;
#define capsweep_region_begin() ((void)0)
#define capsweep_region_end() ((void)0)
#define capsweep_request_begin(nanoseconds_late) ((void)(nanoseconds_late), 0UL)
#define capsweep_request_end(request) ((void)(request))
#endif

#define USAGE_ERROR 2

static inline long parse_count(const char *name, const char *text) {
    char *end;
    errno = 0;
    long count = strtol(text, &end, 10);
    if (errno || *end || count < 1) errx(USAGE_ERROR, "%s must be a positive whole number, not '%s'", name, text);
    return count;
}

static inline void *allocate(size_t size) {
    void *block = malloc(size);
    if (!block) err(EXIT_FAILURE, "cannot allocate %zu bytes", size);
    return block;
}

/* SplitMix64, reduced to below `bound`. */
static inline uint64_t random_below(uint64_t *state, uint64_t bound) {
    uint64_t bits = *state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return (bits ^ bits >> 31) % bound;
}

/* One step of FNV-1a, on a whole word. */
static inline uint64_t mix(uint64_t hash, uint64_t value) { return (hash ^ value) * 0x100000001b3; }
