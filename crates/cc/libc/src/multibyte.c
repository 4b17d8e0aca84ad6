/* Between bytes and wide characters. As in FreeBSD's "C" locale, outside UTF-8 the first 256 wide ones are the bytes. */
#include "text.h"
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <uchar.h>

#define LAST_CHARACTER 0x10ffff
#define HIGH_SURROGATES 0xd800
#define LOW_SURROGATES 0xdc00
#define SURROGATE_BITS 10
#define FIRST_SUPPLEMENTARY 0x10000
#define CONTINUATION_BITS 6

/* The start of an mbstate_t. */
struct state {
    /* The bits of a character that has begun, how many bytes it has in all, and how many of those are to come. */
    unsigned bits;
    unsigned char length, missing;
    /* The half of a pair that mbrtoc16 has yet to give, or that c16rtomb has been given. */
    char16_t surrogate;
};

/* Declares `state`: the caller's, or else one that belongs to the function. */
#define STATE_OR_OWN(given)  \
    static struct state own; \
    struct state *state = (given) ? (struct state *)(given) : &own

static bool is_surrogate(unsigned c) { return c - HIGH_SURROGATES < 2 << SURROGATE_BITS; }

static size_t utf8_length(unsigned c) { return c < 0x80 ? 1 : c < 0x800 ? 2 : c < FIRST_SUPPLEMENTARY ? 3 : 4; }

size_t __encode_utf8(char *bytes, wchar_t c) {
    size_t length = utf8_length(c);
    for (size_t i = length; --i; c >>= CONTINUATION_BITS) bytes[i] = 0x80 | (c & 0x3f);
    bytes[0] = length == 1 ? c : 0xff00 >> length | c;
    return length;
}

static int leading_ones(unsigned char byte) { return __builtin_clz(~((unsigned)byte << 24)); }

wchar_t __decode_own_utf8(const char **bytes) {
    int ones = leading_ones(**bytes);
    wchar_t c = *(*bytes)++ & 0xff >> ones;
    while (--ones > 0) c = c << CONTINUATION_BITS | (*(*bytes)++ & 0x3f);
    return c;
}

/* Whether the bytes so far can still become a character, in its shortest form. */
static bool is_viable(const struct state *state) {
    unsigned least = state->bits << CONTINUATION_BITS * state->missing;
    unsigned most = least | ((1 << CONTINUATION_BITS * state->missing) - 1);
    return least <= LAST_CHARACTER && utf8_length(most) == state->length && !(is_surrogate(least) && is_surrogate(most));
}

static size_t decode_utf8(wchar_t *c, const char *bytes, size_t count, struct state *state) {
    for (size_t used = 0; used < count;) {
        unsigned char byte = bytes[used++];
        bool is_in_place = is_continuation(byte) == (state->missing != 0);
        if (state->missing) {
            state->bits = state->bits << CONTINUATION_BITS | (byte & 0x3f);
            state->missing--;
        } else {
            int ones = leading_ones(byte);
            *state = (struct state){byte & 0xff >> ones, ones ? ones : 1, ones ? ones - 1 : 0};
        }
        if (!is_in_place || state->length > LONGEST_UTF8 || !is_viable(state)) return state->missing = 0, ILLEGAL;
        if (!state->missing) return *c = state->bits, used;
    }
    return INCOMPLETE;
}

wchar_t __next_character(const char **text, size_t limit, bool is_utf8) {
    wchar_t c = (unsigned char)**text;
    size_t used = is_utf8 && c >= ASCII_END ? decode_utf8(&c, *text, limit, &(struct state){0}) : 1;
    if (used > LONGEST_UTF8) return ++*text, STRAY(c);
    *text += used;
    return c;
}

static size_t to_wide(wchar_t *result, const char *bytes, size_t count, struct state *state) {
    if (!bytes) return to_wide(NULL, "", 1, state);
    if (count == 0) return INCOMPLETE;
    wchar_t c = (unsigned char)*bytes;
    size_t used = (c >= ASCII_END || state->missing) && current_locale()->is_utf8 ? decode_utf8(&c, bytes, count, state) : 1;
    if (used == ILLEGAL) return __fail(EILSEQ);
    if (used == INCOMPLETE) return used;
    if (result) *result = c;
    return c ? used : 0;
}

int ___mb_cur_max(void) { return current_locale()->is_utf8 ? LONGEST_UTF8 : 1; }

int wctob(wint_t c) { return (unsigned)c < (current_locale()->is_utf8 ? ASCII_END : UCHAR_MAX + 1) ? c : EOF; }

wint_t btowc(int byte) { return byte == EOF ? WEOF : wctob((unsigned char)byte); }

int mbsinit(const mbstate_t *given) {
    const struct state *state = (const struct state *)given;
    return !state || (!state->missing && !state->surrogate);
}

size_t mbrtowc(wchar_t *c, const char *bytes, size_t count, mbstate_t *given) {
    STATE_OR_OWN(given);
    return to_wide(c, bytes, count, state);
}

size_t mbrlen(const char *bytes, size_t count, mbstate_t *given) {
    STATE_OR_OWN(given);
    return to_wide(NULL, bytes, count, state);
}

size_t mbrtoc32(char32_t *c, const char *bytes, size_t count, mbstate_t *given) {
    STATE_OR_OWN(given);
    return to_wide((wchar_t *)c, bytes, count, state);
}

size_t mbrtoc16(char16_t *result, const char *bytes, size_t count, mbstate_t *given) {
    const size_t from_earlier_bytes = -3;
    STATE_OR_OWN(given);
    wchar_t c = state->surrogate;
    state->surrogate = 0;
    size_t used = c ? from_earlier_bytes : to_wide(&c, bytes, count, state);
    if (c >= FIRST_SUPPLEMENTARY) {
        state->surrogate = LOW_SURROGATES + c % (1 << SURROGATE_BITS);
        c = HIGH_SURROGATES + ((c - FIRST_SUPPLEMENTARY) >> SURROGATE_BITS);
    }
    if (result && bytes && used != ILLEGAL && used != INCOMPLETE) *result = c;
    return used;
}

size_t wcrtomb(char *bytes, wchar_t c, mbstate_t *state) {
    if (!bytes) return 1;
    if (wctob(c) != EOF) return *bytes = c, 1;
    if (!current_locale()->is_utf8 || (unsigned)c > LAST_CHARACTER || is_surrogate(c)) return __fail(EILSEQ);
    return __encode_utf8(bytes, c);
}

size_t c16rtomb(char *bytes, char16_t c, mbstate_t *given) {
    STATE_OR_OWN(given);
    unsigned high = state->surrogate;
    state->surrogate = 0;
    if (!bytes) return 1;
    if (!high && is_surrogate(c) && c < LOW_SURROGATES) return state->surrogate = c, 0;
    if (!high) return wcrtomb(bytes, c, NULL);
    if (!is_surrogate(c) || c < LOW_SURROGATES) return __fail(EILSEQ);
    return wcrtomb(bytes, FIRST_SUPPLEMENTARY + ((high - HIGH_SURROGATES) << SURROGATE_BITS) + c - LOW_SURROGATES, NULL);
}

size_t mbsnrtowcs(wchar_t *to, const char **from, size_t count, size_t size, mbstate_t *given) {
    STATE_OR_OWN(given);
    /* Measuring changes nothing. */
    struct state copy = *state;
    const char *at = *from;
    size_t length = 0, used = 0;
    for (; count && (!to || length < size); length++, at += used, count -= used) {
        used = to_wide(to ? to + length : NULL, at, count, to ? state : &copy);
        if (used == 0) at = NULL;
        if (used == INCOMPLETE) at += count;
        if (used == 0 || used > LONGEST_UTF8) break;
    }
    if (to) *from = at;
    return used == ILLEGAL ? ILLEGAL : length;
}

size_t wcsnrtombs(char *to, const wchar_t **from, size_t count, size_t size, mbstate_t *state) {
    const wchar_t *at = *from;
    size_t length = 0, needed = 0;
    for (; count && (!to || length < size); count--, at++, length += needed) {
        char bytes[LONGEST_UTF8];
        needed = wcrtomb(bytes, *at, state);
        if (needed == ILLEGAL || (to && needed > size - length)) break;
        if (to) memcpy(to + length, bytes, needed);
        if (*at) continue;
        at = NULL;
        break;
    }
    if (to) *from = at;
    return needed == ILLEGAL ? ILLEGAL : length;
}

size_t mbsrtowcs(wchar_t *to, const char **from, size_t size, mbstate_t *state) {
    return mbsnrtowcs(to, from, SIZE_MAX, size, state);
}

size_t wcsrtombs(char *to, const wchar_t **from, size_t size, mbstate_t *state) {
    return wcsnrtombs(to, from, SIZE_MAX, size, state);
}

int mbtowc(wchar_t *c, const char *bytes, size_t count) {
    size_t used = to_wide(c, bytes, count, &(struct state){0});
    return used == INCOMPLETE ? __fail(EILSEQ) : (long)used;
}

int mblen(const char *bytes, size_t count) { return mbtowc(NULL, bytes, count); }
int wctomb(char *bytes, wchar_t c) { return bytes ? (int)wcrtomb(bytes, c, NULL) : 0; }
size_t mbstowcs(wchar_t *to, const char *from, size_t size) { return mbsrtowcs(to, &from, size, &(mbstate_t){0}); }
size_t wcstombs(char *to, const wchar_t *from, size_t size) { return wcsrtombs(to, &from, size, NULL); }
size_t c32rtomb(char *bytes, char32_t c, mbstate_t *state) { return wcrtomb(bytes, c, state); }
