/* Pseudo-random numbers. The seeded generators give glibc's sequences, so runs can be compared with host builds. */
#include "internal.h"
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

/* An additive lagged Fibonacci generator: x[n] = x[n - 31] + x[n - 3]. */
#define LONG_LAG 31
#define SHORT_LAG 3

static uint32_t lagged[LONG_LAG];
static int position = -1;

long random(void) {
    if (position < 0) srandom(1);
    int behind = position;
    position = (behind + 1) % LONG_LAG;
    return (lagged[(behind + SHORT_LAG) % LONG_LAG] += lagged[behind]) >> 1;
}

void srandom(unsigned seed) {
    long word = (int)(seed ? seed : 1);
    for (int i = 0; i < LONG_LAG; i++) {
        lagged[i] = word;
        word = word * 16807 % INT32_MAX;
        if (word < 0) word += INT32_MAX;
    }
    position = 0;
    for (int i = 0; i < 10 * LONG_LAG; i++) random();
}

int rand(void) { return random(); }

void srand(unsigned seed) { srandom(seed); }

static unsigned next_bits(unsigned *seed, int count) {
    *seed = *seed * 1103515245 + 12345;
    return *seed >> 16 & ((1U << count) - 1);
}

int rand_r(unsigned *seed) {
    unsigned high = next_bits(seed, 11), middle = next_bits(seed, 10);
    return high << 20 | middle << 10 | next_bits(seed, 10);
}

void srandomdev(void) { srandom(arc4random()); }

/* The state, the multiplier and the addend of the 48-bit generator, from their low parts up. */
enum { STATE = 0, MULTIPLIER = 3, ADDEND = 6, PARTS };
static unsigned short generator[PARTS] = {0, 0, 0, 0xe66d, 0xdeec, 0x5, 0xb};

static uint64_t joined(const unsigned short *parts) { return parts[0] | (uint64_t)parts[1] << 16 | (uint64_t)parts[2] << 32; }

static uint64_t next48(unsigned short *state) {
    uint64_t next = joined(state) * joined(generator + MULTIPLIER) + generator[ADDEND];
    for (int i = 0; i < 3; i++) state[i] = next >> 16 * i;
    return joined(state);
}

void lcong48(unsigned short *parts) { memcpy(generator, parts, sizeof generator); }

unsigned short *seed48(unsigned short *seed) {
    static unsigned short previous[3];
    unsigned short fresh[PARTS] = {seed[0], seed[1], seed[2], 0xe66d, 0xdeec, 0x5, 0xb};
    memcpy(previous, generator, sizeof previous);
    lcong48(fresh);
    return previous;
}

void srand48(long seed) { seed48((unsigned short[]){0x330e, seed, seed >> 16}); }
double erand48(unsigned short *state) { return next48(state) * 0x1p-48; }
long nrand48(unsigned short *state) { return next48(state) >> 17; }
long jrand48(unsigned short *state) { return (int32_t)(next48(state) >> 16); }
double drand48(void) { return erand48(generator + STATE); }
long lrand48(void) { return nrand48(generator + STATE); }
long mrand48(void) { return jrand48(generator + STATE); }

int getentropy(void *buffer, size_t size) {
    if (size > 256) return __fail(EINVAL);
    return getrandom(buffer, size, 0) < 0 ? -1 : 0;
}

void arc4random_buf(void *buffer, size_t size) {
    for (size_t done = 0; done < size; done += 256) {
        if (getentropy((char *)buffer + done, min_size(size - done, 256)) != 0) abort();
    }
}

unsigned arc4random(void) {
    unsigned value;
    arc4random_buf(&value, sizeof value);
    return value;
}

unsigned arc4random_uniform(unsigned bound) {
    if (bound < 2) return 0;
    unsigned value;
    do value = arc4random();
    while (value < -bound % bound);
    return value % bound;
}
