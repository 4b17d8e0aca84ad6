/* The scanf family. */
#include "format.h"
#include "text.h"
#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* The longest number that a conversion reads, as on FreeBSD. */
#define MAX_TOKEN 512

struct scanner {
    /* The input is one of these three. A text is never measured, so that a scan costs only what it reads. */
    FILE *stream;
    const unsigned char *text;
    const wchar_t *wide_text;
    /* Whether the input is read as wide characters. The format is then in UTF-8. */
    bool is_wide;
    long consumed;
    /* How many more bytes the current field may take. */
    long width;
    char token[MAX_TOKEN + 1];
    int token_length;
};

static int next_character(struct scanner *scanner) {
    if (scanner->stream && scanner->is_wide) return ungetwc(fgetwc(scanner->stream), scanner->stream);
    if (scanner->stream) return peek_byte(scanner->stream);
    int c = scanner->text ? scanner->text[scanner->consumed] : scanner->wide_text[scanner->consumed];
    return c ? c : EOF;
}

static int peek(struct scanner *scanner) { return scanner->width > 0 ? next_character(scanner) : EOF; }

static int take(struct scanner *scanner) {
    FILE *stream = scanner->stream;
    int c = !stream ? next_character(scanner) : scanner->is_wide ? fgetwc(stream) : getc_unlocked(stream);
    scanner->consumed++;
    scanner->width--;
    return c;
}

static bool is_space(const struct scanner *scanner, int c) { return scanner->is_wide ? iswspace(c) : isspace(c); }

static int read_format(const struct scanner *scanner, const char **format) {
    return scanner->is_wide ? __decode_own_utf8(format) : (unsigned char)*(*format)++;
}

static void skip_space(struct scanner *scanner) {
    scanner->width = LONG_MAX;
    while (is_space(scanner, peek(scanner))) take(scanner);
}

/* Adds the next byte to the token if it is one of `choices`, in either case. */
static bool accept(struct scanner *scanner, const char *choices) {
    int c = peek(scanner);
    if (c <= 0 || c > UCHAR_MAX || !strchr(choices, tolower(c))) return false;
    scanner->token[scanner->token_length++] = take(scanner);
    return true;
}

static bool accept_digits(struct scanner *scanner, unsigned base) {
    int before = scanner->token_length;
    while (digit_value(peek(scanner)) < base) scanner->token[scanner->token_length++] = take(scanner);
    return scanner->token_length > before;
}

static bool accept_word(struct scanner *scanner, const char *word) {
    for (char letter[2] = {0}; (letter[0] = *word); word++) {
        if (!accept(scanner, letter)) return false;
    }
    return true;
}

static void start_number(struct scanner *scanner) {
    scanner->token_length = 0;
    scanner->width = min_size(scanner->width, MAX_TOKEN);
    accept(scanner, "+-");
}

static bool scan_integer(struct scanner *scanner, unsigned base, bool is_signed, enum length length, void *result) {
    start_number(scanner);
    bool zero = accept(scanner, "0");
    if (zero && (base == 0 || base == 16) && accept(scanner, "x")) base = 16;
    if (base == 0) base = zero ? 8 : 10;
    if (!accept_digits(scanner, base) && !zero) return false;
    scanner->token[scanner->token_length] = 0;
    unsigned long value = is_signed ? strtol(scanner->token, NULL, base) : strtoul(scanner->token, NULL, base);
    if (result) __store_integer(result, length, value);
    return true;
}

static bool accept_real(struct scanner *scanner) {
    if (accept(scanner, "i"))
        return accept_word(scanner, "nf") && (!accept(scanner, "i") || accept_word(scanner, "nity"));
    if (accept(scanner, "n")) return accept_word(scanner, "an");
    bool any = accept(scanner, "0");
    unsigned base = any && accept(scanner, "x") ? 16 : 10;
    any |= accept_digits(scanner, base);
    if (accept(scanner, ".")) any |= accept_digits(scanner, base);
    if (any && accept(scanner, base == 16 ? "p" : "e")) {
        accept(scanner, "+-");
        accept_digits(scanner, 10);
    }
    return any;
}

static bool scan_real(struct scanner *scanner, enum length length, void *result) {
    start_number(scanner);
    if (!accept_real(scanner)) return false;
    scanner->token[scanner->token_length] = 0;
    if (!result) return true;
    if (length == LENGTH_LONG_DOUBLE) *(long double *)result = strtold(scanner->token, NULL);
    else if (length == LENGTH_LONG) *(double *)result = strtod(scanner->token, NULL);
    else *(float *)result = strtof(scanner->token, NULL);
    return true;
}

/* Reads the set that follows "%[", and says whether `c` is in it. */
static bool is_in_set(const struct scanner *scanner, const char **set, int c) {
    bool is_negated = **set == '^' && ++*set, is_listed = false;
    for (int previous = 0; **set && (!previous || **set != ']');) {
        int member = read_format(scanner, set);
        const char *after = *set;
        int last = member == '-' && previous && *after && *after != ']' ? read_format(scanner, &after) : 0;
        is_listed |= last >= previous && last ? previous <= c && c <= last : c == member;
        previous = member;
    }
    *set += **set == ']';
    return is_listed != is_negated;
}

static bool belongs(const struct scanner *scanner, int c, char letter, const char *set) {
    if (c == EOF) return false;
    return letter == 'c' || (letter == 's' ? !is_space(scanner, c) : is_in_set(scanner, &set, c));
}

/* Takes the bytes of one character, which count as one towards the width. */
static wint_t take_multibyte(struct scanner *scanner) {
    mbstate_t state = {0};
    wchar_t c;
    size_t used = mbrtowc(&c, &(char){take(scanner)}, 1, &state);
    for (; used == INCOMPLETE && next_character(scanner) != EOF; scanner->width++) {
        used = mbrtowc(&c, &(char){take(scanner)}, 1, &state);
    }
    return used > LONGEST_UTF8 ? __fail(EILSEQ) : c;
}

static bool scan_text(struct scanner *scanner, char letter, const char *set, enum length length, char *result) {
    bool wants_wide = length == LENGTH_LONG, any = false;
    for (; belongs(scanner, peek(scanner), letter, set); any = true) {
        wint_t c = wants_wide && !scanner->is_wide ? take_multibyte(scanner) : take(scanner);
        if (c == WEOF) return false;
        if (!result) continue;
        int size = 1;
        if (wants_wide) *(wchar_t *)result = c, size = sizeof(wchar_t);
        else if (!scanner->is_wide) *result = c;
        else if ((size = wctomb(result, c)) < 0) return false;
        result += size;
    }
    if (any && result && letter != 'c') memset(result, 0, wants_wide ? sizeof(wchar_t) : 1);
    return any;
}

static bool convert(struct scanner *scanner, char letter, const char *set, enum length length, void *result) {
    switch (letter) {
    case 'd': return scan_integer(scanner, 10, true, length, result);
    case 'i': return scan_integer(scanner, 0, true, length, result);
    case 'u': return scan_integer(scanner, 10, false, length, result);
    case 'o': return scan_integer(scanner, 8, false, length, result);
    case 'x':
    case 'X': return scan_integer(scanner, 16, false, length, result);
    case 'p': return scan_integer(scanner, 16, false, LENGTH_INTPTR, result);
    case 'c':
    case 's':
    case '[': return scan_text(scanner, letter, set, length, result);
    }
    if (!letter || !strchr("aefgAEFG", letter)) return errno = EINVAL, false;
    return scan_real(scanner, length, result);
}

/* Every argument is a pointer, so one can be found by counting. */
static void *numbered_argument(va_list arguments, int position) {
    while (--position) (void)va_arg(arguments, void *);
    return va_arg(arguments, void *);
}

static int scan(struct scanner *scanner, const char *format, va_list arguments) {
    va_list first;
    va_copy(first, arguments);
    int assigned = 0;
    while (*format) {
        if (isspace(*format)) {
            skip_space(scanner);
            format++;
            continue;
        }
        if (*format != '%' || format[1] == '%') {
            if (*format == '%') skip_space(scanner), format++;
            int c = next_character(scanner);
            if (c != read_format(scanner, &format)) return c == EOF && assigned == 0 ? EOF : assigned;
            take(scanner);
            continue;
        }

        format++;
        int position = __parse_position(&format);
        if (position > NL_ARGMAX) return __fail(EINVAL);
        void *result = NULL;
        if (*format == '*') format++;
        else result = position ? numbered_argument(first, position) : va_arg(arguments, void *);
        int width = __parse_count(&format);
        enum length length = __parse_length(&format);
        char letter = *format++;
        if (letter == 'n') {
            if (result) __store_integer(result, length, scanner->consumed);
            continue;
        }
        const char *set = format;
        if (letter == '[') is_in_set(scanner, &format, EOF);
        else if (letter != 'c') skip_space(scanner);
        if (next_character(scanner) == EOF) return assigned ? assigned : EOF;
        scanner->width = width ? width : letter == 'c' ? 1 : LONG_MAX;
        if (!convert(scanner, letter, set, length, result)) break;
        assigned += result != NULL;
    }
    return assigned;
}

int vfscanf(FILE *stream, const char *format, va_list arguments) {
    lock_stream(stream);
    int result = scan(&(struct scanner){.stream = stream}, format, arguments);
    unlock_stream(stream);
    return result;
}

int vsscanf(const char *text, const char *format, va_list arguments) {
    return scan(&(struct scanner){.text = (const unsigned char *)text}, format, arguments);
}

int __scan_wide(FILE *stream, const wchar_t *text, const char *format, va_list arguments) {
    return scan(&(struct scanner){.stream = stream, .wide_text = text, .is_wide = true}, format, arguments);
}

int vscanf(const char *format, va_list arguments) { return vfscanf(stdin, format, arguments); }

int scanf(const char *format, ...) { FORWARD_ARGUMENTS(format, vfscanf(stdin, format, arguments)); }

int fscanf(FILE *stream, const char *format, ...) { FORWARD_ARGUMENTS(format, vfscanf(stream, format, arguments)); }

int sscanf(const char *text, const char *format, ...) { FORWARD_ARGUMENTS(format, vsscanf(text, format, arguments)); }
