/* Moves values between variables in the ways that tempt an optimiser's description of them to go stale. */
volatile long sink;
volatile int narrow = -2;

__attribute__((noinline)) long next(long from) { return from * 3 + 1; }

static inline long mix(long left, long right, long unused) {
    long both = left ^ right;
    sink = both;
    both += next(left);
    sink = both;
    return both;
}

__attribute__((noinline)) long shuffle(long seed, int rounds) {
    long current = seed, previous = 0, sometimes = 7, dead = 1, a = 1, b = 2;
    long wide = narrow;
    struct { int count; double ratio; } record = {0, 0.5};
    sink = (unsigned)wide;
    if (rounds == 0) return seed;
    for (int round = 0; round < rounds; round++) {
        previous = current;
        sink = round;
        current = next(current);
        sink = previous;
        if (round & 1) sometimes = current + 1;
        if (round & 2) dead = current + 2;
        sink = sometimes;
        long held = a;
        a = b;
        b = held;
        record.count += 2;
        record.ratio *= 3;
        sink = mix(a, current, round + 100);
        sink = seed * 5;
    }
    sink = record.count + record.ratio;
    return b;
}

int main(void) { return shuffle(5, 4) != 2; }
