/* Locales and UTF-8, for the files that handle characters. */
#pragma once
#include "internal.h"
#include <locale.h>
#include <wchar.h>

#define CATEGORIES (LC_MESSAGES + 1)
#define LONGEST_LOCALE_NAME 31
#define LONGEST_UTF8 4
#define ASCII_END 0x80

/* What the functions of <wchar.h> return in the place of a length. */
#define ILLEGAL ((size_t)-1)
#define INCOMPLETE ((size_t)-2)

/* Locales differ only in their encoding. */
struct _xlocale {
    bool is_utf8;
    /* For each category. An empty name is "C". */
    char names[CATEGORIES][LONGEST_LOCALE_NAME + 1];
};

extern struct _xlocale __global_locale;
/* Called when setlocale has changed that. */
extern void (*__locale_changed)(void);

static inline locale_t current_locale(void) {
    locale_t own = current_thread()->locale;
    return own ? own : &__global_locale;
}

static inline bool is_continuation(unsigned char byte) { return (byte & 0xc0) == 0x80; }

/* Writes any value of up to 21 bits, and returns the length. */
size_t __encode_utf8(char *bytes, wchar_t c);
/* Reads what __encode_utf8 wrote, and moves past it. */
wchar_t __decode_own_utf8(const char **bytes);

/* A byte that begins no character stands for this, which no character equals. */
#define STRAY(byte) (0x200000 + (byte))
/* Reads one character of at most `limit` bytes, and moves past it. */
wchar_t __next_character(const char **text, size_t limit, bool is_utf8);

/* Bracket expressions, as regular expressions and file name patterns have them. */
enum { BRACKET_IGNORES_CASE = 0x1, BRACKET_IS_UTF8 = 0x2, BRACKET_IN_GLOB = 0x4, BRACKET_HAS_ESCAPES = 0x8 };
/* Reads from after the `[` to after the `]`. Returns 0 if `c` is a member, REG_NOMATCH if not, or another REG_ error. */
int __match_bracket(const char **pattern, const char *end, wchar_t c, int options);
