/* Wide streams, formats and numbers. Each narrows its text and calls the function for bytes. */
#include "format.h"
#include <inttypes.h>
#include <stdlib.h>
#include <wchar.h>
#include <wctype.h>

/* Declares `name`, the first `length` characters of `wide` as bytes. */
#define NARROW_PART(name, wide, length)    \
    char name[(length) + 1];               \
    wcstombs(name, wide, sizeof name - 1); \
    name[sizeof name - 1] = 0

/* The same for a whole format. The function returns `failure` if a character is not a byte. */
#define NARROW(name, wide, failure)               \
    NARROW_PART(name, wide, narrow_length(wide)); \
    if (wide[sizeof name - 1]) return errno = EILSEQ, failure

static size_t narrow_length(const wchar_t *text) {
    size_t length = 0;
    while (wctob(text[length]) > 0) length++;
    return length;
}

/* Bytes and wide characters may be mixed on a stream, so the orientation is only remembered. */
int fwide(FILE *stream, int orientation) {
    if (stream->orientation == 0) stream->orientation = orientation;
    return stream->orientation;
}

wint_t fgetwc(FILE *stream) {
    fwide(stream, 1);
    return fgetc(stream);
}

wint_t fputwc(wchar_t c, FILE *stream) {
    fwide(stream, 1);
    return wctob(c) == EOF ? __fail(EILSEQ) : fputc(c, stream);
}

wint_t getwc(FILE *stream) { return fgetwc(stream); }
wint_t getwchar(void) { return fgetwc(stdin); }
wint_t ungetwc(wint_t c, FILE *stream) { return ungetc(wctob(c), stream); }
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

int vfwprintf(FILE *stream, const wchar_t *format, va_list arguments) {
    NARROW(bytes, format, EOF);
    fwide(stream, 1);
    return vfprintf(stream, bytes, arguments);
}

int vswprintf(wchar_t *text, size_t size, const wchar_t *format, va_list arguments) {
    NARROW(bytes, format, EOF);
    if (size == 0) return __fail(EOVERFLOW);
    int length = vsnprintf((char *)text, size, bytes, arguments);
    if (length < 0) return -1;
    /* Widening from the end overwrites only bytes that have been read. */
    for (size_t i = min_size(length + 1UL, size); i--;) text[i] = ((unsigned char *)text)[i];
    return (size_t)length < size ? length : __fail(EOVERFLOW);
}

int vfwscanf(FILE *stream, const wchar_t *format, va_list arguments) {
    NARROW(bytes, format, EOF);
    fwide(stream, 1);
    return vfscanf(stream, bytes, arguments);
}

int vswscanf(const wchar_t *text, const wchar_t *format, va_list arguments) {
    NARROW(bytes, format, EOF);
    return __scan_wide_text(text, bytes, arguments);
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
    size_t length = strftime((char *)text, size, bytes, date);
    for (size_t i = length ? length + 1 : 0; i--;) text[i] = ((unsigned char *)text)[i];
    return length;
}

/* As much of `text` as could belong to a number, so that parsing costs nothing for what follows it. */
static size_t numeral_length(const wchar_t *text) {
    const wchar_t *end = text;
    while (iswspace(*end)) end++;
    for (bool may_be_sign = true; *end; may_be_sign = wcschr(L"eEpP", *end++)) {
        if (!iswalnum(*end) && !wcschr(may_be_sign ? L"._()+-" : L"._()", *end)) break;
    }
    return end - text;
}

#define PARSE_WIDE(type, call)                        \
    NARROW_PART(bytes, text, numeral_length(text));   \
    char *stop;                                       \
    type value = call;                                \
    if (end) *end = (wchar_t *)text + (stop - bytes); \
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
