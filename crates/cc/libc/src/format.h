/* What printf's conversions share with each other and with scanf. */
#pragma once
#include "stream.h"
#include <wchar.h>

struct conversion;

/* Collects output in memory. When the memory is full it is written to `stream`, or else the rest is only counted. */
struct sink {
    char *start, *next;
    size_t room, total;
    FILE *stream;
    bool failed;
    /* If there is one, it is offered each conversion, and says whether it has made it. */
    bool (*convert_first)(struct sink *, struct conversion *, va_list *);
};

enum length { LENGTH_INT, LENGTH_CHAR, LENGTH_SHORT, LENGTH_LONG, LENGTH_LONG_DOUBLE, LENGTH_INTPTR };

struct conversion {
    bool left, zero_padded, alternate;
    /* What precedes a number that is not negative: '+', ' ' or nothing. */
    char sign;
    char letter;
    enum length length;
    /* The precision is -1 when absent. */
    int width, precision;
};

/* Returns the length of the whole output, or -1. */
int __format(struct sink *sink, const char *format, va_list arguments);
void __emit(struct sink *sink, const char *bytes, size_t count);
void __emit_repeated(struct sink *sink, char byte, long count);
/* Starts a field of `prefix` and `length` more bytes. Returns how many spaces must follow it. */
long __open_field(struct sink *sink, const struct conversion *conversion, const char *prefix, long length);
/* Writes the digits of `value` so that they stop at `end`, and returns where they start. */
char *__digits_before(char *end, unsigned long value, unsigned base, bool upper_case);
void __format_double(struct sink *sink, struct conversion *conversion, double value);
void __format_long_double(struct sink *sink, struct conversion *conversion, const long double *value);

/* Reads the `2$` that numbers an argument. Gives 0 if there is none. */
int __parse_position(const char **format);
enum length __parse_length(const char **format);
/* Reads decimal digits, whose value stops at INT_MAX. */
int __parse_count(const char **format);
void __store_integer(void *destination, enum length length, unsigned long value);

/* Scans the wide characters of a locked stream, or else of `text`. The format is in UTF-8. */
int __scan_wide(FILE *stream, const wchar_t *text, const char *format, va_list arguments);

#define FORWARD_ARGUMENTS(last, call) \
    va_list arguments;                \
    va_start(arguments, last);        \
    int result = call;                \
    va_end(arguments);                \
    return result
