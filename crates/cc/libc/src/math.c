/* <math.h>. The host computes what is not simple. Float goes through double. */
#include "host_calls.h"
#include <fenv.h>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdint.h>

#define HOST(number) __attribute__((syscall(number)))
#define HOST1(name, number)           \
    double name(double) HOST(number); \
    long double name##l(long double) HOST(number + HOST_LONG_DOUBLE)
#define HOST2(name, number)                   \
    double name(double, double) HOST(number); \
    long double name##l(long double, long double) HOST(number + HOST_LONG_DOUBLE)

HOST1(sin, HOST_SIN);
HOST1(cos, HOST_COS);
HOST1(tan, HOST_TAN);
HOST1(asin, HOST_ASIN);
HOST1(acos, HOST_ACOS);
HOST1(atan, HOST_ATAN);
HOST1(sinh, HOST_SINH);
HOST1(cosh, HOST_COSH);
HOST1(tanh, HOST_TANH);
HOST1(asinh, HOST_ASINH);
HOST1(acosh, HOST_ACOSH);
HOST1(atanh, HOST_ATANH);
HOST1(exp, HOST_EXP);
HOST1(exp2, HOST_EXP2);
HOST1(expm1, HOST_EXPM1);
HOST1(log, HOST_LOG);
HOST1(log2, HOST_LOG2);
HOST1(log10, HOST_LOG10);
HOST1(log1p, HOST_LOG1P);
HOST1(cbrt, HOST_CBRT);
HOST1(erf, HOST_ERF);
HOST1(erfc, HOST_ERFC);
HOST1(lgamma, HOST_LGAMMA);
HOST1(tgamma, HOST_TGAMMA);
HOST2(atan2, HOST_ATAN2);
HOST2(pow, HOST_POW);
HOST2(hypot, HOST_HYPOT);
HOST2(fmod, HOST_FMOD);
HOST2(remainder, HOST_REMAINDER);
long double sqrtl(long double) HOST(HOST_SQRTL);
long double fmal(long double, long double, long double) HOST(HOST_FMAL);

/* Every double of at least this magnitude is an integer. */
#define ALL_INTEGERS 0x1p52

typedef union {
    double value;
    uint64_t bits;
} double_bits;

double sqrt(double x) { return __builtin_sqrt(x); }
double fabs(double x) { return __builtin_fabs(x); }
double copysign(double x, double y) { return __builtin_copysign(x, y); }
double fmin(double x, double y) { return __builtin_fmin(x, y); }
double fmax(double x, double y) { return __builtin_fmax(x, y); }
double fma(double x, double y, double z) { return __builtin_fma(x, y, z); }
float fmaf(float x, float y, float z) { return __builtin_fmaf(x, y, z); }
double fdim(double x, double y) { return islessequal(x, y) ? 0 : x - y; }
double nan(const char *payload) { return __builtin_nan(""); }

static inline int may_have_fraction(double x) { return isless(__builtin_fabs(x), ALL_INTEGERS); }

double trunc(double x) { return may_have_fraction(x) ? __builtin_copysign((long)x, x) : x; }

double floor(double x) {
    if (!may_have_fraction(x)) return x;
    long whole = x;
    return __builtin_copysign(whole - (whole > x), x);
}

double ceil(double x) { return -floor(-x); }

double round(double x) {
    if (!may_have_fraction(x)) return x;
    double magnitude = __builtin_fabs(x);
    long whole = magnitude;
    return __builtin_copysign(whole + (magnitude - whole >= 0.5), x);
}

double rint(double x) {
    if (!may_have_fraction(x)) return x;
    double shift = __builtin_copysign(ALL_INTEGERS, x);
    volatile double rounded = x + shift;
    return __builtin_copysign(rounded - shift, x);
}

double nearbyint(double x) {
    fenv_t saved;
    fegetenv(&saved);
    x = rint(x);
    fesetenv(&saved);
    return x;
}

double modf(double x, double *whole) {
    *whole = trunc(x);
    return __builtin_copysign(isinf(x) ? 0 : x - *whole, x);
}

double frexp(double x, int *exponent) {
    *exponent = 0;
    if (x == 0 || !isfinite(x)) return x;
    int scale = isnormal(x) ? 0 : 64;
    double_bits number = {scale ? x * 0x1p64 : x};
    *exponent = (int)(number.bits >> 52 & 0x7ff) - 1022 - scale;
    number.bits = (number.bits & ~(0x7ffUL << 52)) | 1022UL << 52;
    return number.value;
}

static double power_of_two(long exponent) { return (double_bits){.bits = (uint64_t)(exponent + 1023) << 52}.value; }

/* Only the second multiplication can round, so subnormal results are rounded once. */
double scalbln(double x, long shift) {
    int exponent;
    double fraction = frexp(x, &exponent);
    long total = shift > 4000 ? 4000 : shift < -4000 ? -4000 : shift;
    total += exponent;
    total = total > 2000 ? 2000 : total < -2000 ? -2000 : total;
    return fraction * power_of_two(total / 2) * power_of_two(total - total / 2);
}

double scalbn(double x, int shift) { return scalbln(x, shift); }
double ldexp(double x, int shift) { return scalbln(x, shift); }

int ilogb(double x) {
    int exponent;
    frexp(x, &exponent);
    return x == 0 ? FP_ILOGB0 : isfinite(x) ? exponent - 1 : INT_MAX;
}

double logb(double x) { return x == 0 ? -1 / fabs(x) : isfinite(x) ? ilogb(x) : x * x; }

/* The quotient's low three bits are all that the standard asks for. */
#define REMAINDER_AND_QUOTIENT(type, suffix, largest)                                                \
    type remquo##suffix(type x, type y, int *quotient) {                                             \
        type rest = remainder##suffix(x, y);                                                         \
        *quotient = 0;                                                                               \
        if (isnan(rest)) return rest;                                                                \
        type divisor = fabs##suffix(y);                                                              \
        type reduced = fabs##suffix(divisor <= largest / 8 ? fmod##suffix(x, 8 * divisor) : x);      \
        int low = (int)round##suffix(reduced / divisor - (signbit(x) ? -rest : rest) / divisor) & 7; \
        *quotient = !signbit(x) == !signbit(y) ? low : -low;                                         \
        return rest;                                                                                 \
    }

REMAINDER_AND_QUOTIENT(double, , DBL_MAX)
REMAINDER_AND_QUOTIENT(long double, l, LDBL_MAX)

#define NEXT_AFTER(name, type, integer, least)      \
    type name(type x, type y) {                     \
        if (isunordered(x, y)) return x + y;        \
        if (x == y) return y;                       \
        if (x == 0) return y < 0 ? -least : least;  \
        union {                                     \
            type value;                             \
            integer bits;                           \
        } number = {x};                             \
        number.bits += (x < y) == (x > 0) ? 1 : -1; \
        return number.value;                        \
    }

NEXT_AFTER(nextafter, double, int64_t, DBL_TRUE_MIN)
NEXT_AFTER(nextafterf, float, int32_t, FLT_TRUE_MIN)
NEXT_AFTER(nextafterl, long double, __int128, LDBL_TRUE_MIN)

long lrint(double x) { return rint(x); }
long long llrint(double x) { return rint(x); }
long lround(double x) { return round(x); }
long long llround(double x) { return round(x); }

/* What FreeBSD's <math.h> calls. */
int __fpclassifyd(double x) { return fpclassify(x); }
int __fpclassifyf(float x) { return fpclassify(x); }
int __isfinite(double x) { return isfinite(x); }
int __isfinitef(float x) { return isfinite(x); }
int __isinf(double x) { return isinf(x); }
int __isinff(float x) { return isinf(x); }
int __isnormal(double x) { return isnormal(x); }
int __signbit(double x) { return signbit(x); }
int __signbitf(float x) { return signbit(x); }

#define FLOAT1(name) \
    float name##f(float x) { return name(x); }
#define FLOAT2(name, second) \
    float name##f(float x, second y) { return name(x, y); }
#define FLOAT_TO(type, name) \
    type name##f(float x) { return name(x); }

__MATH_ROUNDED(FLOAT1)
FLOAT2(atan2, float)
FLOAT2(pow, float)
FLOAT2(hypot, float)
FLOAT2(remainder, float)
__MATH_EXACT(FLOAT1)
FLOAT2(fmod, float)
FLOAT2(copysign, float)
FLOAT2(fdim, float)
FLOAT2(fmax, float)
FLOAT2(fmin, float)
FLOAT2(frexp, int *)
FLOAT2(ldexp, int)
FLOAT2(scalbn, int)
FLOAT2(scalbln, long)
FLOAT_TO(int, ilogb)
FLOAT_TO(long, lrint)
FLOAT_TO(long, lround)
FLOAT_TO(long long, llrint)
FLOAT_TO(long long, llround)

float nanf(const char *payload) { return nan(payload); }
long double nanl(const char *payload) { return nan(payload); }
float remquof(float x, float y, int *quotient) { return remquo(x, y, quotient); }

float modff(float x, float *whole) {
    double wide, fraction = modf(x, &wide);
    *whole = wide;
    return fraction;
}
