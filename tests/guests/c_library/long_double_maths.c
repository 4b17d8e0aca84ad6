/* The long double functions that round, and long double arithmetic in each rounding mode. */
#include "common.h"
#include <fenv.h>

static const long double values[] = {0,        -0.0L,    1,        -1,       2,        -3,           0.3L,
                                     -0.7L,    2.5L,     -7.25L,   8.5L,     33.1L,    -100.3L,      1700.5L,
                                     11000,    1e-30L,   1e40L,    1e4000L,  -1e4000L, 0x1p112L + 1, 1e-4000L,
                                     1e-4950L, LDBL_MAX, INFINITY, -INFINITY, NAN};

static void show_exceptions(int which) {
    static const int flags[] = {FE_INVALID, FE_DIVBYZERO, FE_OVERFLOW, FE_UNDERFLOW, FE_INEXACT};
    EACH(i, flags) putchar(fetestexcept(flags[i] & which) ? "vzoux"[i] : '-');
}

/* glibc's results may be a few places out in the last of 34 digits. The sign of a NaN is not specified. */
static void show_close(long double value) {
    show_exceptions(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
    printf(" %.28Lg\n", isnan(value) ? NAN : value);
}

static void show_exact(long double value, int exceptions) {
    show_exceptions(exceptions);
    printf(" %La ", isnan(value) ? NAN : value);
}

#define NAMED(function) {#function, function}
#define AFRESH(call) (feclearexcept(FE_ALL_EXCEPT), call)

static void transcendental_functions(void) {
    static const struct {
        const char *name;
        long double (*function)(long double);
    } unary[] = {NAMED(sinl),   NAMED(cosl),  NAMED(tanl),   NAMED(asinl),  NAMED(acosl),   NAMED(atanl),
                 NAMED(sinhl),  NAMED(coshl), NAMED(tanhl),  NAMED(asinhl), NAMED(acoshl),  NAMED(atanhl),
                 NAMED(expl),   NAMED(exp2l), NAMED(expm1l), NAMED(logl),   NAMED(log2l),   NAMED(log10l),
                 NAMED(log1pl), NAMED(cbrtl), NAMED(erfl),   NAMED(erfcl),  NAMED(lgammal), NAMED(tgammal)};
    static const struct {
        const char *name;
        long double (*function)(long double, long double);
    } binary[] = {NAMED(atan2l), NAMED(powl), NAMED(hypotl)};
    EACH(i, values) {
        EACH(f, unary) {
            printf("%s(%Lg) ", unary[f].name, values[i]);
            show_close(AFRESH(unary[f].function(values[i])));
        }
        EACH(f, binary)
            EACH(j, values) {
                printf("%s(%Lg, %Lg) ", binary[f].name, values[i], values[j]);
                show_close(AFRESH(binary[f].function(values[i], values[j])));
            }
    }
}

static void correctly_rounded(volatile long double x, volatile long double y) {
    printf("%La %La: ", x, y);
    show_exact(AFRESH(x + y), FE_ALL_EXCEPT);
    show_exact(AFRESH(x - y), FE_ALL_EXCEPT);
    show_exact(AFRESH(x * y), FE_ALL_EXCEPT);
    show_exact(AFRESH(x / y), FE_ALL_EXCEPT);
    show_exact(AFRESH(fmal(x, y, -0.3L)), 0);
    puts("");
}

static void conversions(volatile long double x) {
    volatile __int128 wide = -((__int128)1 << 120) - 1;
    show_exact(AFRESH(sqrtl(x)), FE_INVALID);
    show_exact(AFRESH((double)x), FE_ALL_EXCEPT);
    show_exact(AFRESH((float)x), FE_ALL_EXCEPT);
    show_exact(AFRESH(nearbyintl(x)), FE_INEXACT);
    printf("%La %La %a %.3Le\n", isnan(x) ? 0 : rintl(x), (long double)wide, (double)wide, x);
}

static void remainders(long double x, long double y) {
    int quotient = 0;
    long double rest = remquol(x, y, &quotient);
    show_exact(fmodl(x, y), 0);
    show_exact(remainderl(x, y), 0);
    printf("%d\n", isnan(rest) ? 0 : quotient % 8);
}

int main(void) {
    transcendental_functions();
    EACH(i, values)
        EACH(j, values) remainders(values[i], values[j]);
    static const int modes[] = {FE_TONEAREST, FE_DOWNWARD, FE_UPWARD, FE_TOWARDZERO};
    EACH(mode, modes) {
        fesetround(modes[mode]);
        EACH(i, values) {
            conversions(values[i]);
            EACH(j, values) correctly_rounded(values[i], values[j]);
        }
    }
    return 0;
}
