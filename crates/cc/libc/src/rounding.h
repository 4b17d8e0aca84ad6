/* The rounding mode and the exception flags, for code that rounds numbers itself. */
#pragma once
#include <fenv.h>
#include <stdbool.h>

#define FCSR 0x003
#define ROUNDING_MODE (7 << 5)

static inline int rounding_mode(void) { return __builtin_csr_read(FCSR) & ROUNDING_MODE; }

static inline void raise_exceptions(int flags) { __builtin_csr_write(FCSR, __builtin_csr_read(FCSR) | flags); }

/* What was cut off a number, in units of the last place that is kept. */
enum dropped { NOTHING, UNDER_HALF, HALF, OVER_HALF };

static inline enum dropped dropped_bits(bool first, bool any_other) { return 2 * first + any_other; }

/* Whether a number that was cut short must have its magnitude raised by one in the last place. */
static inline bool rounds_away(bool negative, bool odd, enum dropped dropped) {
    if (dropped == NOTHING) return false;
    switch (rounding_mode()) {
    case FE_TOWARDZERO: return false;
    case FE_DOWNWARD: return negative;
    case FE_UPWARD: return !negative;
    default: return dropped == OVER_HALF || (dropped == HALF && odd);
    }
}

/* Otherwise an overflow gives the largest finite number. */
static inline bool overflows_to_infinity(bool negative) { return rounds_away(negative, true, OVER_HALF); }
