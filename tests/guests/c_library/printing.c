#include "common.h"
#include <inttypes.h>
#include <wchar.h>

static const char *const flags[] = {"", "-", "0", "+", " ", "#", "-+", "0#", "0 ", "+ -0#"};
static const char *const shapes[] = {"", "1", "14", ".0", ".1", ".", "14.3", ".20"};

static void integers(void) {
    static const long values[] = {0, 1, -1, 255, -32769, INT_MIN, LONG_MAX, LONG_MIN};
    static const char *const kinds[] = {"d", "hhd", "hu", "x", "o", "li", "lu", "lX", "llo"};
    EACH(f, flags)
        EACH(s, shapes)
            EACH(k, kinds) {
                char format[32];
                sprintf(format, "[%%%s%s%s]", flags[f], shapes[s], kinds[k]);
                printf("%s", format);
                EACH(v, values) *kinds[k] == 'l' ? printf(format, values[v]) : printf(format, (int)values[v]);
                putchar('\n');
            }
    printf("%zu %td %jd %" PRIx64 " %" PRIdPTR " %" PRIu8 "\n", sizeof(long), (long)-3, INTMAX_MIN, UINT64_MAX,
           (intptr_t)-7, 200);
}

static void reals(void) {
    static const double values[] = {0,    -0.0,      0.5,    1.5,  2.5,  0.05,     9.9999996,
                                    1e-5, 0.0001234, 123456, 1e15, 1e23, INFINITY, NAN};
    EACH(f, flags)
        EACH(s, shapes)
            for (const char *kind = "feGa"; *kind; kind++) {
                char format[32];
                sprintf(format, "[%%%s%s%c]", flags[f], shapes[s], *kind);
                printf("%s", format);
                EACH(v, values) printf(format, values[v]);
                putchar('\n');
            }
    printf("%f\n%.1080f\n%.750e\n%a %A %.3a\n", DBL_MAX, DBL_TRUE_MIN, DBL_MIN, DBL_TRUE_MIN, DBL_MAX, DBL_MAX);
    for (int i = 0; i < 500; i++) {
        double any = random_double(), modest = (long)(random_bits() % 2000001 - 1000000) / 1024.0;
        printf("%.17g %.*e %a %g %.*f %.14g\n", any, i % 25, any, any, modest, i % 11, modest, modest / 3);
    }
}

static void others(void) {
    int written;
    char small[6], *grown;
    printf("[%s] [%8s] [%-8s] [%.2s] [%*s] [%.*s] [%c] [%-3c] [%%]%n\n", "a", "b", "c", "def", -4, "g", -1, "hi", 'j',
           'k', &written);
    SHOW(written);
    printf("[%ls] [%5.2ls] [%lc] [%.3s]\n", L"wide", L"wide", L'w', (char[3]){'a', 'b', 'c'});
    printf("%d %f %s %ld %f %c %d %d %f %d %s\n", 1, 2.0, "3", 4L, 5.0, '6', 7, 8, 9.0, 10, "11");
    SHOW(snprintf(small, sizeof small, "%s-%d", "abc", 12345));
    SHOW_TEXT(small);
    SHOW(snprintf(NULL, 0, "%2000d", 1));
    SHOW(asprintf(&grown, "%600s|", "x"));
    SHOW(printf("%s%s\n", grown, grown));
    wchar_t wide[16];
    SHOW(swprintf(wide, COUNT(wide), L"%ls %s %03d", L"a", "b", 7));
    printf("%ls\n", wide);
    SHOW(swprintf(wide, 3, L"%d", 1234));
}

static void numbered_arguments(void) {
    int written;
    char text[64];
    wchar_t wide[32];
    printf("%2$s %1$s %2$s costs $%3$d%%\n", "world", "hello", 5);
    printf("%5$s %4$.2Lf %3$c %2$g %1$hhd %6$ld%7$n\n", 257, 1.5, 'c', 2.25L, "text", LONG_MIN, &written);
    printf("[%1$*2$.*3$f] [%4$-*2$s] [%4$*5$s] [%2$05d]\n", 3.14159, 8, 2, "ab", -4);
    printf("$%d 1$ %s\n", written, "unnumbered");
    SHOW(snprintf(text, sizeof text, "%10$d%9$d%8$d%7$d%6$d%5$d%4$d%3$d%2$d%1$d", 0, 1, 2, 3, 4, 5, 6, 7, 8, 9));
    SHOW(swprintf(wide, COUNT(wide), L"%2$ls %1$s", text, L"wide"));
    printf("%ls\n", wide);

    double real;
    SHOW(sscanf("12 skipped word 2.5", "%3$d %*s %1$9s %2$lf", text, &real, &written));
    printf("%s %g %d\n", text, real, written);
    SHOW(swscanf(L"\x3b1\x3b2 34", L"%2$ls %1$d", &written, wide));
    printf("%x %x %d\n", wide[0], wide[1], written);
}

int main(void) {
    integers();
    reals();
    others();
    numbered_arguments();
    return 0;
}
