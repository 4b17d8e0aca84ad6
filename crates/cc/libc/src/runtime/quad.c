/*
 * Arithmetic on long double (IEEE binary128), and the conversions that involve it or __int128.
 * It follows the rounding mode and raises exception flags, as the hardware does for the narrower types.
 */
#include "../rounding.h"

typedef unsigned long word;
typedef unsigned __int128 bits;

enum kind { ZERO, FINITE, INFINITE, NOT_A_NUMBER };

/* A finite number is significand * 2^(exponent - 127). Bit 0 also stands for anything lost below it. */
typedef struct {
    enum kind kind;
    int negative, exponent;
    bits significand;
} number;

typedef struct {
    int exponent_bits, fraction_bits;
} format;

static const format SINGLE = {8, 23}, DOUBLE = {11, 52}, QUAD = {15, 112};

typedef union {
    bits bits;
    float sf;
    double df;
    long double tf;
} encoding;

static number normalised(int negative, int exponent, bits significand) {
    if (!significand) return (number){ZERO, negative};
    word high = significand >> 64;
    int zeros = high ? __builtin_clzl(high) : 64 + __builtin_clzl(significand);
    return (number){FINITE, negative, exponent - zeros, significand << zeros};
}

static number invalid(void) {
    raise_exceptions(FE_INVALID);
    return (number){NOT_A_NUMBER};
}

static bits shifted_right_sticky(bits value, int count) {
    if (count >= 128) return value != 0;
    return value >> count | (value >> count << count != value);
}

static number unpack(bits encoded, format f) {
    int all_ones = (1 << f.exponent_bits) - 1, bias = all_ones / 2;
    int field = (int)(encoded >> f.fraction_bits) & all_ones;
    int negative = (int)(encoded >> (f.fraction_bits + f.exponent_bits)) & 1;
    bits unit = (bits)1 << f.fraction_bits, fraction = encoded & (unit - 1);
    if (field == all_ones) return (number){fraction ? NOT_A_NUMBER : INFINITE, negative};
    return normalised(negative, (field ? field : 1) - bias + 127 - f.fraction_bits, field ? unit | fraction : fraction);
}

static encoding pack(number n, format f) {
    int all_ones = (1 << f.exponent_bits) - 1, field = n.exponent + all_ones / 2;
    bits sign = (bits)n.negative << (f.fraction_bits + f.exponent_bits), infinity = (bits)all_ones << f.fraction_bits;
    if (n.kind == ZERO) return (encoding){sign};
    if (n.kind == NOT_A_NUMBER) return (encoding){sign | infinity | (bits)1 << (f.fraction_bits - 1)};
    if (n.kind == INFINITE) return (encoding){sign | infinity};
    /* Two more bits are kept: a half, and whether anything lies below that. */
    bits kept = shifted_right_sticky(n.significand, 125 - f.fraction_bits + (field < 1 ? 1 - field : 0));
    enum dropped dropped = dropped_bits(kept & 2, kept & 1);
    bits rounded = (kept >> 2) + rounds_away(n.negative, kept & 4, dropped);
    /* The leading bit, and any carry from rounding, add themselves to the exponent. */
    bits magnitude = ((bits)(field < 1 ? 0 : field - 1) << f.fraction_bits) + rounded;
    if (field >= all_ones || magnitude >= infinity) {
        raise_exceptions(FE_OVERFLOW | FE_INEXACT);
        return (encoding){sign | (infinity - !overflows_to_infinity(n.negative))};
    }
    if (dropped != NOTHING) raise_exceptions(field < 1 ? FE_UNDERFLOW | FE_INEXACT : FE_INEXACT);
    return (encoding){sign | magnitude};
}

static number from_sf(float x) { return unpack((encoding){.sf = x}.bits, SINGLE); }
static number from_df(double x) { return unpack((encoding){.df = x}.bits, DOUBLE); }
static number from_tf(long double x) { return unpack((encoding){.tf = x}.bits, QUAD); }
static float to_sf(number n) { return pack(n, SINGLE).sf; }
static double to_df(number n) { return pack(n, DOUBLE).df; }
static long double to_tf(number n) { return pack(n, QUAD).tf; }

/* Compares magnitudes. */
static int is_smaller(number a, number b) {
    if (a.kind != FINITE || b.kind != FINITE) return a.kind < b.kind;
    return a.exponent != b.exponent ? a.exponent < b.exponent : a.significand < b.significand;
}

/* The sum of a number and its opposite. */
static number cancelled(void) { return (number){ZERO, rounding_mode() == FE_DOWNWARD}; }

static number add(number a, number b) {
    if (is_smaller(a, b)) return add(b, a);
    if (a.kind == INFINITE && b.kind == INFINITE && a.negative != b.negative) return invalid();
    if (a.kind == ZERO) return a.negative == b.negative ? a : cancelled();
    if (a.kind != FINITE || b.kind == ZERO) return a;
    bits large = a.significand >> 1, small = shifted_right_sticky(b.significand, a.exponent - b.exponent + 1);
    bits sum = a.negative == b.negative ? large + small : large - small;
    return sum ? normalised(a.negative, a.exponent + 1, sum) : cancelled();
}

static number multiply(number a, number b) {
    if (is_smaller(a, b)) return multiply(b, a);
    int negative = a.negative ^ b.negative;
    if (a.kind == NOT_A_NUMBER) return (number){NOT_A_NUMBER};
    if (a.kind == INFINITE && b.kind == ZERO) return invalid();
    if (a.kind == INFINITE || b.kind == ZERO) return (number){a.kind == INFINITE ? INFINITE : ZERO, negative};
    bits a_high = a.significand >> 64, a_low = (word)a.significand;
    bits b_high = b.significand >> 64, b_low = (word)b.significand;
    bits low = a_low * b_low, first = a_high * b_low + (low >> 64), second = a_low * b_high + (word)first;
    bits high = a_high * b_high + (first >> 64) + (second >> 64);
    return normalised(negative, a.exponent + b.exponent + 1, high | ((word)low || (word)second));
}

static number divide(number a, number b) {
    int negative = a.negative ^ b.negative;
    if (a.kind == NOT_A_NUMBER || b.kind == NOT_A_NUMBER) return (number){NOT_A_NUMBER};
    if (a.kind == b.kind && a.kind != FINITE) return invalid();
    if (a.kind == FINITE && b.kind == ZERO) raise_exceptions(FE_DIVBYZERO);
    if (a.kind != b.kind) return (number){a.kind > b.kind ? INFINITE : ZERO, negative};
    bits remainder = a.significand >> 1, divisor = b.significand >> 1, quotient = 0;
    for (int bit = 0; bit < 128; bit++) {
        int fits = remainder >= divisor;
        quotient = quotient << 1 | fits;
        remainder = (fits ? remainder - divisor : remainder) << 1;
    }
    return normalised(negative, a.exponent - b.exponent, quotient | (remainder != 0));
}

long double __addtf3(long double a, long double b) { return to_tf(add(from_tf(a), from_tf(b))); }
long double __subtf3(long double a, long double b) { return __addtf3(a, -b); }
long double __multf3(long double a, long double b) { return to_tf(multiply(from_tf(a), from_tf(b))); }
long double __divtf3(long double a, long double b) { return to_tf(divide(from_tf(a), from_tf(b))); }

/* Gives -1, 0 or 1, and 1 if the operands are unordered. */
int __letf2(long double x, long double y) {
    number a = from_tf(x), b = from_tf(y);
    if (a.kind == NOT_A_NUMBER || b.kind == NOT_A_NUMBER) return 1;
    if (a.kind == ZERO && b.kind == ZERO) return 0;
    int order = a.negative != b.negative ? 1 : is_smaller(b, a) - is_smaller(a, b);
    return a.negative ? -order : order;
}

/* What the fclass instruction would give. */
int __classtf2(long double x) {
    number n = from_tf(x);
    if (n.kind == NOT_A_NUMBER) return 1 << 9;
    int size = n.kind == ZERO ? 0 : n.kind == INFINITE ? 3 : n.exponent < __LDBL_MIN_EXP__ - 1 ? 1 : 2;
    return 1 << (n.negative ? 3 - size : 4 + size);
}

long double __extendsftf2(float x) { return to_tf(from_sf(x)); }
long double __extenddftf2(double x) { return to_tf(from_df(x)); }
float __trunctfsf2(long double x) { return to_sf(from_tf(x)); }
double __trunctfdf2(long double x) { return to_df(from_tf(x)); }

static bits truncated(number n) {
    if (n.kind == ZERO || n.exponent < 0) return 0;
    bits magnitude = n.kind != FINITE || n.exponent > 127 ? -1 : n.significand >> (127 - n.exponent);
    return n.negative ? -magnitude : magnitude;
}

#define INTEGER_CONVERSIONS(type, mode)                                                      \
    __int128 __fix##mode##ti(type x) { return truncated(from_##mode(x)); }                   \
    bits __fixuns##mode##ti(type x) { return truncated(from_##mode(x)); }                    \
    type __floatunti##mode(bits x) { return to_##mode(normalised(0, 127, x)); }              \
    type __floatti##mode(__int128 x) { return to_##mode(normalised(x < 0, 127, x < 0 ? -(bits)x : x)); }

INTEGER_CONVERSIONS(float, sf)
INTEGER_CONVERSIONS(double, df)
INTEGER_CONVERSIONS(long double, tf)
