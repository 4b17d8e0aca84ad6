/*
 * Complex arithmetic and functions in one precision. The file that includes this defines `real`, and NAME and RUNTIME,
 * which add that precision's letter to a name. Special values follow C11's Annex G, and the inverse functions follow
 * Kahan's "Branch Cuts for Complex Elementary Functions".
 */
#include <complex.h>
#include <math.h>

typedef __typeof__((real)0 + I) number;

#define make(x, y) __builtin_complex((real)(x), (real)(y))
#define PARTS(z) real x = __real__(z), y = __imag__(z)

static number times_i(number z) { return make(-__imag__ z, __real__ z); }
static number over_i(number z) { return make(__imag__ z, -__real__ z); }

/* An infinity as one and anything else as zero, with its sign. */
static real direction(real x) { return NAME(copysign)(isinf(x) ? 1 : 0, x); }
static real unless_nan(real x) { return isnan(x) ? NAME(copysign)(0, x) : x; }

number RUNTIME(__mul)(real a, real b, real c, real d) {
    real x = a * c - b * d, y = a * d + b * c;
    if (!isnan(x) || !isnan(y)) return make(x, y);
    int left_is_infinite = isinf(a) || isinf(b), right_is_infinite = isinf(c) || isinf(d);
    int has_overflowed = isinf(a * c) || isinf(b * d) || isinf(a * d) || isinf(b * c);
    if (!left_is_infinite && !right_is_infinite && !has_overflowed) return make(x, y);
    real (*left)(real) = left_is_infinite ? direction : unless_nan;
    real (*right)(real) = right_is_infinite ? direction : unless_nan;
    a = left(a), b = left(b), c = right(c), d = right(d);
    return make(INFINITY * (a * c - b * d), INFINITY * (a * d + b * c));
}

static int scale_of(real x, real y) {
    real larger = NAME(fmax)(NAME(fabs)(x), NAME(fabs)(y));
    return isfinite(larger) && larger != 0 ? NAME(ilogb)(larger) : 0;
}

number RUNTIME(__div)(real a, real b, real c, real d) {
    int left_is_infinite = isinf(a) || isinf(b), right_is_infinite = isinf(c) || isinf(d);
    real factor = 1;
    if (c == 0 && d == 0) return make(a * NAME(copysign)(INFINITY, c), b * NAME(copysign)(INFINITY, c));
    if (left_is_infinite && !right_is_infinite) a = direction(a), b = direction(b), factor = INFINITY;
    if (right_is_infinite && !left_is_infinite) c = direction(c), d = direction(d), factor = 0;
    /* Scaling by powers of two is exact, and keeps the products in range. */
    int above = scale_of(a, b), below = scale_of(c, d);
    a = NAME(scalbn)(a, -above), b = NAME(scalbn)(b, -above);
    c = NAME(scalbn)(c, -below), d = NAME(scalbn)(d, -below);
    real x = factor * (a * c + b * d) / (c * c + d * d), y = factor * (b * c - a * d) / (c * c + d * d);
    return make(NAME(scalbn)(x, above - below), NAME(scalbn)(y, above - below));
}

real NAME(creal)(number z) { return __real__ z; }
real NAME(cimag)(number z) { return __imag__ z; }
real NAME(cabs)(number z) { return NAME(hypot)(__real__ z, __imag__ z); }
real NAME(carg)(number z) { return NAME(atan2)(__imag__ z, __real__ z); }
number NAME(conj)(number z) { return ~z; }

number NAME(cproj)(number z) {
    PARTS(z);
    return isinf(x) || isinf(y) ? make(INFINITY, NAME(copysign)(0, y)) : z;
}

/* `factor` times e to the `x`, though that power alone may overflow. */
static real grown(real factor, real x) {
    real whole = NAME(exp)(x);
    return isinf(whole) ? factor * NAME(exp)(x / 2) * NAME(exp)(x / 2) : factor * whole;
}

number NAME(cexp)(number z) {
    PARTS(z);
    if (y == 0) return make(NAME(exp)(x), y);
    if (isinf(x) && !isfinite(y)) return x < 0 ? make(0, 0) : make(x, y - y);
    return make(grown(NAME(cos)(y), x), grown(NAME(sin)(y), x));
}

number NAME(clog)(number z) {
    real x = NAME(fabs)(__real__ z), y = NAME(fabs)(__imag__ z), size = NAME(hypot)(x, y), angle = NAME(carg)(z);
    if (isinf(size)) return make(NAME(log)(NAME(hypot)(x / 2, y / 2)) + NAME(log)(2), angle);
    if (!(size > 0.5 && size < 2)) return make(NAME(log)(size), angle);
    /* Near the unit circle, the logarithm of the rounded size would have no correct digit. */
    real larger = NAME(fmax)(x, y), smaller = NAME(fmin)(x, y);
    return make(NAME(log1p)((larger - 1) * (larger + 1) + smaller * smaller) / 2, angle);
}

number NAME(cpow)(number base, number exponent) {
    if (exponent == 0) return 1;
    if (base == 0 && __real__ exponent > 0) return 0;
    return NAME(cexp)(exponent * NAME(clog)(base));
}

number NAME(csqrt)(number z) {
    PARTS(z);
    if (isinf(y)) return make(INFINITY, y);
    if (x == 0 && y == 0) return make(0, y);
    int half_scale = scale_of(x, y) / 2;
    real a = NAME(scalbn)(NAME(fabs)(x), -2 * half_scale), b = NAME(scalbn)(y, -2 * half_scale);
    real larger = NAME(scalbn)(NAME(sqrt)((a + NAME(hypot)(a, b)) / 2), half_scale);
    real smaller = NAME(fabs)(y) / (2 * larger);
    return x >= 0 ? make(larger, NAME(copysign)(smaller, y)) : make(smaller, NAME(copysign)(larger, y));
}

/* Beyond this, e to the `-x` is lost beside e to the `x` in every precision. */
#define FAR 50

static real times_cosh(real factor, real x) {
    return NAME(fabs)(x) > FAR ? grown(factor / 2, NAME(fabs)(x)) : factor * NAME(cosh)(x);
}

static real times_sinh(real factor, real x) {
    return NAME(fabs)(x) > FAR ? times_cosh(x < 0 ? -factor : factor, x) : factor * NAME(sinh)(x);
}

number NAME(csinh)(number z) {
    PARTS(z);
    if (y == 0) return make(NAME(sinh)(x), y);
    if (!isfinite(y) && (x == 0 || isinf(x))) return make(x, y - y);
    return make(times_sinh(NAME(cos)(y), x), times_cosh(NAME(sin)(y), x));
}

number NAME(ccosh)(number z) {
    PARTS(z);
    if (y == 0) return make(NAME(cosh)(x), NAME(copysign)(1, x) * y);
    if (!isfinite(y) && x == 0) return make(y - y, 0);
    if (!isfinite(y) && isinf(x)) return make(INFINITY, y - y);
    return make(times_cosh(NAME(cos)(y), x), times_sinh(NAME(sin)(y), x));
}

number NAME(ctanh)(number z) {
    PARTS(z);
    if (y == 0) return make(NAME(tanh)(x), y);
    if (isinf(x) && !isfinite(y)) return make(NAME(copysign)(1, x), 0);
    if (!isfinite(y)) return make(x == 0 ? x : y - y, y - y);
    real sine = NAME(sin)(y), cosine = NAME(cos)(y);
    if (NAME(fabs)(x) > FAR) return make(NAME(copysign)(1, x), 4 * sine * cosine * NAME(exp)(-2 * NAME(fabs)(x)));
    real divisor = NAME(sinh)(x) * NAME(sinh)(x) + cosine * cosine;
    return make(NAME(sinh)(x) * NAME(cosh)(x) / divisor, sine * cosine / divisor);
}

number NAME(csin)(number z) { return over_i(NAME(csinh)(times_i(z))); }
number NAME(ccos)(number z) { return NAME(ccosh)(times_i(z)); }
number NAME(ctan)(number z) { return over_i(NAME(ctanh)(times_i(z))); }

/* There 1 is lost beside z squared in every precision, and the inverse functions are logarithms. */
static int is_huge(number z) { return NAME(cabs)(z) > 0x1p60; }

number NAME(casinh)(number z) {
    PARTS(z);
    if (is_huge(z)) {
        number w = NAME(clog)(make(NAME(fabs)(x), y)) + NAME(log)(2);
        return make(NAME(copysign)(__real__ w, x), __imag__ w);
    }
    if (y == 0) return make(NAME(asinh)(x), y);
    number s = NAME(csqrt)(make(1 + y, -x)), t = NAME(csqrt)(make(1 - y, x));
    real across = __real__ s * __imag__ t - __imag__ s * __real__ t;
    return make(NAME(asinh)(across), NAME(atan2)(y, __real__(s * t)));
}

number NAME(cacosh)(number z) {
    PARTS(z);
    if (is_huge(z)) return NAME(clog)(z) + NAME(log)(2);
    if (x == 0 && isnan(y)) return make(y, NAME(acos)(x));
    number s = NAME(csqrt)(z - 1), t = NAME(csqrt)(z + 1);
    return make(NAME(asinh)(__real__(~s * t)), 2 * NAME(atan2)(__imag__ s, __real__ t));
}

number NAME(catanh)(number z) {
    PARTS(z);
    real a = NAME(fabs)(x), right_angle = NAME(acos)(0);
    if (is_huge(z)) return make(NAME(copysign)(__real__(1 / z), x), isnan(y) ? y : NAME(copysign)(right_angle, y));
    if (x == 0) return make(x, NAME(atan)(y));
    real distance = NAME(hypot)(1 - a, y);
    real along = a == 1 && distance < 1 ? NAME(log)(NAME(hypot)(2, y)) / 2 - NAME(log)(distance) / 2
                                        : NAME(log1p)(4 * a / (distance * distance)) / 4;
    return make(NAME(copysign)(along, x), NAME(atan2)(2 * y, (1 - a) * (1 + a) - y * y) / 2);
}

number NAME(casin)(number z) { return over_i(NAME(casinh)(times_i(z))); }
number NAME(catan)(number z) { return over_i(NAME(catanh)(times_i(z))); }

number NAME(cacos)(number z) {
    number w = NAME(cacosh)(z);
    return make(NAME(fabs)(__imag__ w), NAME(copysign)(__real__ w, -__imag__ z));
}
