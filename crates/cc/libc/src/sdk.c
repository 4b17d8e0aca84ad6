/* What the SDK's headers expand to, for executables that import it. Programs built with ours never use this. */
#include "text.h"
#include <ctype.h>
#include <stdlib.h>

#define RUNES 256
/* The low byte of a class holds the value of a digit. */
enum {
    ALPHA = 0x100,
    CONTROL = 0x200,
    DIGIT = 0x400,
    GRAPH = 0x800,
    LOWER = 0x1000,
    PUNCT = 0x2000,
    SPACE = 0x4000,
    UPPER = 0x8000,
    XDIGIT = 0x10000,
    BLANK = 0x20000,
    PRINT = 0x40000,
    NUMBER = 0x400000,
};
/* The next two bits are for a width of one column and of two. */
#define NO_WIDTH 0x20000000U

/* The tables that <ctype.h> reads inline. */
struct rune_locale {
    char magic[8], encoding[32];
    void *get_rune, *put_rune;
    int invalid_rune;
    unsigned long classes[RUNES];
    int lower[RUNES], upper[RUNES];
    void *extensions[8];
} _DefaultRuneLocale;

/* The loader binds _ThreadRuneLocale, which would override this, to a null pointer in the thread control block. */
struct rune_locale *_CurrentRuneLocale = &_DefaultRuneLocale;
int __mb_sb_limit = RUNES, __mb_cur_max = 1;

/* A printable character without one takes one column. */
static unsigned width_bit(int c) { return wcwidth(c) == 1 ? 0 : NO_WIDTH << wcwidth(c); }

unsigned long ___runetype(int c) {
    return (iswalpha(c) ? ALPHA : 0) | (iswcntrl(c) ? CONTROL : 0) | (isdigit(c) ? DIGIT | NUMBER : 0) |
           (iswgraph(c) ? GRAPH : 0) | (iswlower(c) ? LOWER : 0) | (iswpunct(c) ? PUNCT : 0) |
           (iswspace(c) ? SPACE : 0) | (iswupper(c) ? UPPER : 0) | (isxdigit(c) ? XDIGIT | digit_value(c) : 0) |
           (iswblank(c) ? BLANK : 0) | (iswprint(c) ? PRINT | width_bit(c) : 0);
}

void __init_rune_locale(void) {
    __locale_changed = __init_rune_locale;
    __mb_cur_max = ___mb_cur_max();
    __mb_sb_limit = __mb_cur_max == 1 ? RUNES : ASCII_END;
    for (int c = 0; c < RUNES; c++) {
        _DefaultRuneLocale.classes[c] = ___runetype(c);
        _DefaultRuneLocale.lower[c] = towlower(c);
        _DefaultRuneLocale.upper[c] = towupper(c);
    }
}

int ___tolower(int c) { return towlower(c); }
int ___toupper(int c) { return towupper(c); }
