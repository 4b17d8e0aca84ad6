/* Conversions between text and floating point follow the rounding mode. */
#include "common.h"
#include <fenv.h>

static void printing(void) {
    static const double values[] = {0, 0.5, 1.5, 2.5, 0.1, 0.25, 9.99951, 999999.5, 1e-7, 1e22, DBL_TRUE_MIN};
    EACH(i, values)
        for (int sign = -1; sign <= 1; sign += 2) {
            double x = copysign(values[i], sign);
            printf("%.0f %.1f %.3f %f %.0e %.2e %g %.2g %.0a %.2a\n", x, x, x, x, x, x, x, x, x, x);
        }
    for (int i = 0; i < 100; i++) printf("%.*e\n", i % 20, random_double());
}

static void parse(const char *text) {
    errno = 0;
    double wide = strtod(text, NULL);
    printf("%s %a %d", text, wide, errno);
    errno = 0;
    float narrow = strtof(text, NULL);
    printf(" %a %d", narrow, errno);
    sscanf(text, "%lf", &wide);
    printf(" %a\n", wide);
}

static void parsing(void) {
    static const char *const texts[] = {"-0",      "-0.5",    "-0.1",     "-1e22",      "-1e23",
                                        "-1e39",   "-1e309",  "-1e99999", "-1e-46",     "-3e-324",
                                        "-1e-330", "-1e-999", "-1.8e308", "-0x1p-2000", "-0x1.00000000000008p0"};
    EACH(i, texts) {
        parse(texts[i]);
        parse(texts[i] + 1);
    }
    for (int i = 0; i < 100; i++) {
        char text[64];
        sprintf(text, "%lde%d", (long)random_bits() >> i % 50, i % 60 - 30);
        parse(text);
    }
}

int main(void) {
    static const int modes[] = {FE_DOWNWARD, FE_UPWARD, FE_TOWARDZERO, FE_TONEAREST};
    EACH(i, modes) {
        fesetround(modes[i]);
        printing();
        parsing();
    }
    return 0;
}
