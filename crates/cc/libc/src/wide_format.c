/* Wide streams, formats and numbers. Each turns its text into UTF-8, whatever the locale, for the function on bytes. */
#include "calendar.h"
#include "format.h"
#include "text.h"
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* The greatest value that four bytes hold. */
#define MOST_IN_UTF8 0x1fffff

/* Declares `name`, a wide format in UTF-8. The function returns `failure` if that cannot be. */
#define NARROW(name, wide, failure)             \
    char name[LONGEST_UTF8 * wcslen(wide) + 1]; \
    if (!narrow(name, wide)) return failure

static bool narrow(char *to, const wchar_t *from) {
    do {
        if ((unsigned)*from > MOST_IN_UTF8) return errno = EILSEQ, false;
        to += __encode_utf8(to, *from);
    } while (*from++);
    return true;
}

static size_t count_characters(const char *bytes, size_t length) {
    size_t count = 0;
    while (length--) count += !is_continuation(*bytes++);
    return count;
}

/* Stores as many characters as fit, and a terminator. Returns their number, or -1 if some were left out. */
static int widen(wchar_t *to, size_t size, const char *bytes, size_t length) {
    const char *end = bytes + length;
    size_t count = 0;
    while (bytes < end && count + 1 < size) to[count++] = __decode_own_utf8(&bytes);
    if (size) to[count] = 0;
    return size && bytes == end ? (long)count : __fail(EOVERFLOW);
}

/* Bytes and wide characters may be mixed on a stream, so the orientation is only remembered. */
int fwide(FILE *stream, int orientation) {
    if (stream->orientation == 0) stream->orientation = orientation;
    return stream->orientation;
}

static wint_t read_character(FILE *stream) {
    mbstate_t state = {0};
    wchar_t c;
    for (int next; (next = getc_unlocked(stream)) != EOF;) {
        size_t used = mbrtowc(&c, &(char){next}, 1, &state);
        if (used == ILLEGAL) return stream->flags |= FAILED, WEOF;
        if (used != INCOMPLETE) return c;
    }
    if (!mbsinit(&state)) stream->flags |= FAILED, errno = EILSEQ;
    return WEOF;
}

wint_t fgetwc(FILE *stream) {
    lock_stream(stream);
    fwide(stream, 1);
    wint_t c = read_character(stream);
    unlock_stream(stream);
    return c;
}

wint_t fputwc(wchar_t c, FILE *stream) {
    char bytes[LONGEST_UTF8];
    fwide(stream, 1);
    size_t length = wcrtomb(bytes, c, NULL);
    if (length == ILLEGAL) return stream->flags |= FAILED, WEOF;
    return fwrite(bytes, length, 1, stream) ? c : WEOF;
}

wint_t ungetwc(wint_t c, FILE *stream) {
    char bytes[LONGEST_UTF8];
    size_t length = c == WEOF ? ILLEGAL : wcrtomb(bytes, c, NULL);
    if (length == ILLEGAL) return WEOF;
    lock_stream(stream);
    while (length && ungetc((unsigned char)bytes[length - 1], stream) != EOF) length--;
    unlock_stream(stream);
    return length ? WEOF : c;
}

wint_t getwc(FILE *stream) { return fgetwc(stream); }
wint_t getwchar(void) { return fgetwc(stdin); }
wint_t putwc(wchar_t c, FILE *stream) { return fputwc(c, stream); }
wint_t putwchar(wchar_t c) { return fputwc(c, stdout); }
int fputws(const wchar_t *text, FILE *stream) { return fwprintf(stream, L"%ls", text); }

wchar_t *fgetws(wchar_t *line, int size, FILE *stream) {
    int length = 0;
    for (wint_t c = 0; length < size - 1 && c != '\n' && (c = fgetwc(stream)) != WEOF;) line[length++] = c;
    if (length == 0 && size != 1) return NULL;
    line[length] = 0;
    return line;
}

/* Emits up to `limit` characters of a string of either kind, unless `sink` is null. Returns their number, or -1. */
static long emit_characters(struct sink *sink, const void *text, bool is_wide, size_t limit, bool stops_at_zero) {
    size_t count = 0;
    for (wchar_t c; count < limit; count++) {
        long used = is_wide ? (c = *(const wchar_t *)text, (long)sizeof c) : mbtowc(&c, text, LONGEST_UTF8);
        if (used < 0 || (unsigned)c > MOST_IN_UTF8) return __fail(EILSEQ);
        if (c == 0 && stops_at_zero) break;
        text = (const char *)text + used;
        char bytes[LONGEST_UTF8];
        if (sink) __emit(sink, bytes, __encode_utf8(bytes, c));
    }
    return count;
}

/* The conversions that count in characters. */
static bool convert_text(struct sink *sink, struct conversion *conversion, va_list *arguments) {
    bool is_wide = conversion->length == LENGTH_LONG, is_string = conversion->letter == 's';
    if (conversion->letter == 'n') {
        size_t count = count_characters(sink->start, sink->next - sink->start);
        __store_integer(va_arg(*arguments, void *), conversion->length, count);
        return true;
    }
    if (!is_string && conversion->letter != 'c') return false;
    wchar_t c = is_string ? 0 : va_arg(*arguments, int);
    if (!is_string && !is_wide) c = btowc(c), is_wide = true;
    const void *text = is_string ? va_arg(*arguments, const void *) : &c;
    if (!text) text = "(null)", is_wide = false;
    long count = emit_characters(NULL, text, is_wide, is_string ? conversion->precision : 1, is_string);
    if (count < 0) return sink->failed = true;
    long trailing = __open_field(sink, conversion, "", count);
    emit_characters(sink, text, is_wide, count, false);
    __emit_repeated(sink, ' ', trailing);
    return true;
}

/* Output in UTF-8. Only a long one takes memory from the heap. */
struct output {
    char *bytes;
    int length;
    char space[512];
};

static bool format_into(struct output *output, size_t room, const char *format, va_list arguments) {
    struct sink sink = {.start = output->bytes, .next = output->bytes, .room = room, .convert_first = convert_text};
    output->length = __format(&sink, format, arguments);
    return output->length >= 0;
}

static void discard(struct output *output) {
    if (output->bytes != output->space) free(output->bytes);
}

static bool format_wide(struct output *output, const wchar_t *wide_format, va_list arguments) {
    NARROW(format, wide_format, false);
    output->bytes = output->space;
    if (!format_into(output, sizeof output->space, format, arguments)) return false;
    if ((size_t)output->length <= sizeof output->space) return true;
    return (output->bytes = malloc(output->length)) && format_into(output, output->length, format, arguments);
}

int vfwprintf(FILE *stream, const wchar_t *format, va_list arguments) {
    struct output output;
    fwide(stream, 1);
    if (!format_wide(&output, format, arguments)) return -1;
    int count = count_characters(output.bytes, output.length);
    /* No character is longer in the locale's encoding, so they are rewritten in place. */
    char *end = output.bytes;
    for (const char *at = output.bytes; count >= 0 && at < output.bytes + output.length;) {
        int length = wctomb(end, __decode_own_utf8(&at));
        if (length < 0) count = -1;
        else end += length;
    }
    if (end > output.bytes && !fwrite(output.bytes, end - output.bytes, 1, stream)) count = -1;
    discard(&output);
    return count;
}

int vswprintf(wchar_t *text, size_t size, const wchar_t *format, va_list arguments) {
    struct output output;
    if (!format_wide(&output, format, arguments)) return -1;
    int count = widen(text, size, output.bytes, output.length);
    discard(&output);
    return count;
}

int vfwscanf(FILE *stream, const wchar_t *format, va_list arguments) {
    NARROW(bytes, format, EOF);
    fwide(stream, 1);
    lock_stream(stream);
    int result = __scan_wide(stream, NULL, bytes, arguments);
    unlock_stream(stream);
    return result;
}

int vswscanf(const wchar_t *text, const wchar_t *format, va_list arguments) {
    NARROW(bytes, format, EOF);
    return __scan_wide(NULL, text, bytes, arguments);
}

int vwprintf(const wchar_t *format, va_list arguments) { return vfwprintf(stdout, format, arguments); }

int vwscanf(const wchar_t *format, va_list arguments) { return vfwscanf(stdin, format, arguments); }

int wprintf(const wchar_t *format, ...) { FORWARD_ARGUMENTS(format, vfwprintf(stdout, format, arguments)); }

int fwprintf(FILE *stream, const wchar_t *format, ...) {
    FORWARD_ARGUMENTS(format, vfwprintf(stream, format, arguments));
}

int swprintf(wchar_t *text, size_t size, const wchar_t *format, ...) {
    FORWARD_ARGUMENTS(format, vswprintf(text, size, format, arguments));
}

int wscanf(const wchar_t *format, ...) { FORWARD_ARGUMENTS(format, vfwscanf(stdin, format, arguments)); }

int fwscanf(FILE *stream, const wchar_t *format, ...) {
    FORWARD_ARGUMENTS(format, vfwscanf(stream, format, arguments));
}

int swscanf(const wchar_t *text, const wchar_t *format, ...) {
    FORWARD_ARGUMENTS(format, vswscanf(text, format, arguments));
}

size_t wcsftime(wchar_t *text, size_t size, const wchar_t *format, const struct tm *date) {
    NARROW(bytes, format, 0);
    char date_text[LONGEST_DATE_FIELD * strlen(bytes) + 1];
    int count = widen(text, size, date_text, strftime(date_text, sizeof date_text, bytes, date));
    return count < 0 ? 0 : count;
}

/* As much of `text` as could belong to a number, so that parsing costs nothing for what follows it. */
static size_t numeral_length(const wchar_t *text) {
    const wchar_t *end = text;
    for (bool may_be_sign = true; *end; may_be_sign = wcschr(L"eEpP", *end++)) {
        if (!isalnum(*end) && !wcschr(may_be_sign ? L"._()+-" : L"._()", *end)) break;
    }
    return end - text;
}

#define PARSE_WIDE(type, call)                                                    \
    const wchar_t *numeral = text;                                                \
    while (iswspace(*numeral)) numeral++;                                         \
    char bytes[numeral_length(numeral) + 1], *stop;                               \
    wcstombs(bytes, numeral, sizeof bytes - 1);                                   \
    bytes[sizeof bytes - 1] = 0;                                                  \
    type value = call;                                                            \
    if (end) *end = (wchar_t *)(stop == bytes ? text : numeral + (stop - bytes)); \
    return value

#define WIDE_INTEGER(type, name, narrow) \
    type name(const wchar_t *text, wchar_t **end, int base) { PARSE_WIDE(type, narrow(bytes, &stop, base)); }
#define WIDE_REAL(type, name, narrow) \
    type name(const wchar_t *text, wchar_t **end) { PARSE_WIDE(type, narrow(bytes, &stop)); }

WIDE_INTEGER(long, wcstol, strtol)
WIDE_INTEGER(long long, wcstoll, strtoll)
WIDE_INTEGER(intmax_t, wcstoimax, strtoimax)
WIDE_INTEGER(unsigned long, wcstoul, strtoul)
WIDE_INTEGER(unsigned long long, wcstoull, strtoull)
WIDE_INTEGER(uintmax_t, wcstoumax, strtoumax)
WIDE_REAL(float, wcstof, strtof)
WIDE_REAL(double, wcstod, strtod)
WIDE_REAL(long double, wcstold, strtold)
