/* Long double functions whose results are exact. The host computes those that round: see math.c. */
#include <fenv.h>
#include <float.h>
#include <limits.h>
#include <math.h>

#define FRACTION_BITS (LDBL_MANT_DIG - 1)
#define BIAS (LDBL_MAX_EXP - 1)
#define EXPONENT_MASK 0x7fff
#define SIGN ((bits_t)1 << 127)

typedef unsigned __int128 bits_t;

union number {
    long double value;
    bits_t bits;
};

static bits_t bits_of(long double x) { return (union number){x}.bits; }
static long double from_bits(bits_t bits) { return (union number){.bits = bits}.value; }
static int exponent_of(long double x) { return (int)(bits_of(x) >> FRACTION_BITS & EXPONENT_MASK) - BIAS; }
static long double power_of_two(long exponent) { return from_bits((bits_t)(exponent + BIAS) << FRACTION_BITS); }

long double fabsl(long double x) { return from_bits(bits_of(x) & ~SIGN); }
long double copysignl(long double x, long double y) { return from_bits((bits_of(x) & ~SIGN) | (bits_of(y) & SIGN)); }
long double fminl(long double x, long double y) { return isnan(y) || isless(x, y) ? x : y; }
long double fmaxl(long double x, long double y) { return isnan(y) || isgreater(x, y) ? x : y; }
long double fdiml(long double x, long double y) { return islessequal(x, y) ? 0 : x - y; }

long double truncl(long double x) {
    int exponent = exponent_of(x);
    if (exponent >= FRACTION_BITS) return x;
    if (exponent < 0) return copysignl(0, x);
    return from_bits(bits_of(x) & (bits_t)-1 << (FRACTION_BITS - exponent));
}

long double floorl(long double x) {
    long double whole = truncl(x);
    return isgreater(whole, x) ? whole - 1 : whole;
}

long double ceill(long double x) { return -floorl(-x); }

long double modfl(long double x, long double *whole) {
    *whole = truncl(x);
    return copysignl(isinf(x) ? 0 : x - *whole, x);
}

long double roundl(long double x) {
    long double whole, fraction = modfl(x, &whole);
    return isgreaterequal(fabsl(fraction), 0.5) ? whole + copysignl(1, x) : whole;
}

long double rintl(long double x) {
    if (exponent_of(x) >= FRACTION_BITS) return x;
    long double shift = copysignl(power_of_two(FRACTION_BITS), x);
    return copysignl(x + shift - shift, x);
}

long double nearbyintl(long double x) {
    fenv_t saved;
    fegetenv(&saved);
    x = rintl(x);
    fesetenv(&saved);
    return x;
}

long lrintl(long double x) { return rintl(x); }
long long llrintl(long double x) { return rintl(x); }
long lroundl(long double x) { return roundl(x); }
long long llroundl(long double x) { return roundl(x); }

long double frexpl(long double x, int *exponent) {
    *exponent = 0;
    if (x == 0 || !isfinite(x)) return x;
    int scale = isnormal(x) ? 0 : LDBL_MANT_DIG;
    x *= power_of_two(scale);
    *exponent = exponent_of(x) + 1 - scale;
    return from_bits((bits_of(x) & ~((bits_t)EXPONENT_MASK << FRACTION_BITS)) | bits_of(0.5));
}

static long clamp(long value, long limit) { return value > limit ? limit : value < -limit ? -limit : value; }

/* Only the second multiplication can round, so subnormal results are rounded once. */
long double scalblnl(long double x, long shift) {
    int exponent;
    long double fraction = frexpl(x, &exponent);
    long total = clamp(clamp(shift, 4 * BIAS) + exponent, BIAS + 2 * LDBL_MANT_DIG);
    return fraction * power_of_two(total / 2) * power_of_two(total - total / 2);
}

long double scalbnl(long double x, int shift) { return scalblnl(x, shift); }
long double ldexpl(long double x, int shift) { return scalblnl(x, shift); }

int ilogbl(long double x) {
    int exponent;
    frexpl(x, &exponent);
    return x == 0 ? FP_ILOGB0 : isfinite(x) ? exponent - 1 : INT_MAX;
}

long double logbl(long double x) { return x == 0 ? -HUGE_VALL : isfinite(x) ? ilogbl(x) : x * x; }

/* A number of a narrower type that lies on the same side of `x` as `y` does. */
static double direction(long double x, long double y) { return x < y ? HUGE_VAL : x > y ? -HUGE_VAL : (double)y; }

long double nexttowardl(long double x, long double y) { return nextafterl(x, y); }
double nexttoward(double x, long double y) { return nextafter(x, direction(x, y)); }
float nexttowardf(float x, long double y) { return nextafterf(x, direction(x, y)); }
