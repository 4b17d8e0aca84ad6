/* The printf family, apart from its floating-point conversions. */
#include "format.h"
#include <cheri/cherireg.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define MAX_DIGITS 24

static void drain(struct sink *sink) {
    size_t pending = sink->next - sink->start;
    if (__write_bytes(sink->stream, sink->start, pending) != pending) sink->failed = true;
    sink->next = sink->start;
    sink->room += pending;
}

void __emit(struct sink *sink, const char *bytes, size_t count) {
    sink->total += count;
    while (count) {
        if (sink->room == 0) {
            if (!sink->stream) return;
            drain(sink);
        }
        size_t part = min_size(count, sink->room);
        sink->next = mempcpy(sink->next, bytes, part);
        sink->room -= part;
        bytes += part;
        count -= part;
    }
}

void __emit_repeated(struct sink *sink, char byte, long count) {
    char run[32];
    if (count > 0) memset(run, byte, min_size(count, sizeof run));
    for (; count > 0; count -= sizeof run) __emit(sink, run, min_size(count, sizeof run));
}

long __open_field(struct sink *sink, const struct conversion *conversion, const char *prefix, long length) {
    size_t prefix_length = strlen(prefix);
    long padding = conversion->width - length - prefix_length;
    if (padding > 0 && !conversion->left && !conversion->zero_padded) __emit_repeated(sink, ' ', padding);
    if (prefix_length) __emit(sink, prefix, prefix_length);
    if (padding > 0 && !conversion->left && conversion->zero_padded) __emit_repeated(sink, '0', padding);
    return conversion->left ? padding : 0;
}

char *__digits_before(char *end, unsigned long value, unsigned base, bool upper_case) {
    const char *digits = upper_case ? "0123456789ABCDEF" : "0123456789abcdef";
    do *--end = digits[value % base];
    while (value /= base);
    return end;
}

static void format_text(struct sink *sink, struct conversion *conversion, const char *text, size_t length) {
    long trailing = __open_field(sink, conversion, "", length);
    __emit(sink, text, length);
    __emit_repeated(sink, ' ', trailing);
}

/* Takes the characters before a zero that fit whole in `limit` bytes. */
static void format_wide(struct sink *sink, struct conversion *conversion, const wchar_t *text, size_t limit) {
    char bytes[MB_LEN_MAX];
    size_t length = 0, count = 0;
    for (; length < limit && text[count]; count++) {
        size_t more = wcrtomb(bytes, text[count], NULL);
        if ((sink->failed = more > sizeof bytes)) return;
        if (more > limit - length) break;
        length += more;
    }
    long trailing = __open_field(sink, conversion, "", length);
    while (count--) __emit(sink, bytes, wcrtomb(bytes, *text++, NULL));
    __emit_repeated(sink, ' ', trailing);
}

static void format_integer(struct sink *sink, struct conversion *conversion, const char *prefix, unsigned long value,
                           unsigned base) {
    char space[MAX_DIGITS], *end = space + sizeof space;
    char *digits = value || conversion->precision ? __digits_before(end, value, base, conversion->letter == 'X') : end;
    long length = end - digits, zeros = conversion->precision > length ? conversion->precision - length : 0;
    if (base == 8 && conversion->alternate && zeros == 0 && (value || length == 0)) zeros = 1;
    if (conversion->precision >= 0) conversion->zero_padded = false;
    long trailing = __open_field(sink, conversion, prefix, zeros + length);
    if (zeros) __emit_repeated(sink, '0', zeros);
    __emit(sink, digits, length);
    if (trailing) __emit_repeated(sink, ' ', trailing);
}

static char *append_address(char *to, ptraddr_t address) {
    char space[MAX_DIGITS] = {0};
    return stpcpy(stpcpy(to, "0x"), __digits_before(space + sizeof space - 1, address, 16, false));
}

/* Formats as CheriBSD does: 0x1010 [rwRW,0x1000-0x1020] (invalid,sealed). A plain integer is only its address. */
static void format_capability(struct sink *sink, struct conversion *conversion, void *cap) {
    static const struct {
        unsigned bits;
        char letter;
    } permissions[] = {
        {CHERI_PERM_LOAD, 'r'},     {CHERI_PERM_STORE, 'w'},     {CHERI_PERM_EXECUTE, 'x'},
#ifdef __riscv_xcheri
        {CHERI_PERM_LOAD_CAP, 'R'}, {CHERI_PERM_STORE_CAP, 'W'},
#else
        {CHERI_PERM_READ | CHERI_PERM_CAP, 'R'}, {CHERI_PERM_WRITE | CHERI_PERM_CAP, 'W'},
#endif
    };
    char text[128], *end = append_address(text, cheri_address_get(cap));
    if (!cheri_is_equal_exact(cap, cheri_address_set(NULL, cheri_address_get(cap)))) {
        end = stpcpy(end, " [");
        for (size_t i = 0; i < sizeof permissions / sizeof *permissions; i++) {
            if (!(~cheri_perms_get(cap) & permissions[i].bits)) *end++ = permissions[i].letter;
        }
        end = append_address(stpcpy(end, ","), cheri_base_get(cap));
        end = append_address(stpcpy(end, "-"), cheri_base_get(cap) + cheri_length_get(cap));
        end = stpcpy(end, "]");
        const char *seal = cheri_is_sentry(cap) ? "sentry" : cheri_is_sealed(cap) ? "sealed" : NULL;
#ifdef __riscv_xcheri
        bool capability_mode = cheri_perms_get(cap) & CHERI_PERM_EXECUTE && cheri_flags_get(cap);
#else
        bool capability_mode = cheri_perms_get(cap) & CHERI_PERM_EXECUTE && !cheri_flags_get(cap);
#endif
        const char *attributes[] = {cheri_tag_get(cap) ? NULL : "invalid", seal, capability_mode ? "capmode" : NULL};
        bool any = false;
        for (size_t i = 0; i < sizeof attributes / sizeof *attributes; i++) {
            if (attributes[i]) end = stpcpy(stpcpy(end, any ? "," : " ("), attributes[i]), any = true;
        }
        if (any) end = stpcpy(end, ")");
    }
    conversion->zero_padded = false;
    format_text(sink, conversion, text, end - text);
}

enum length __parse_length(const char **format) {
    const char *at = (*format)++;
    switch (*at) {
    case 'h': return at[1] == 'h' ? ++*format, LENGTH_CHAR : LENGTH_SHORT;
    case 'l': return *format += at[1] == 'l', LENGTH_LONG;
    case 'j':
    case 'q':
    case 't':
    case 'z': return LENGTH_LONG;
    case 'L': return LENGTH_LONG_DOUBLE;
    case 'P': return LENGTH_INTPTR;
    default: return --*format, LENGTH_INT;
    }
}

void __store_integer(void *destination, enum length length, unsigned long value) {
    switch (length) {
    case LENGTH_CHAR: *(char *)destination = value; break;
    case LENGTH_SHORT: *(short *)destination = value; break;
    case LENGTH_INT: *(int *)destination = value; break;
    case LENGTH_INTPTR: *(uintptr_t *)destination = value; break;
    default: *(long *)destination = value;
    }
}

static long take_integer(va_list *arguments, enum length length, bool is_signed) {
    if (length == LENGTH_INTPTR) return va_arg(*arguments, intptr_t);
    if (length == LENGTH_LONG || length == LENGTH_LONG_DOUBLE) return va_arg(*arguments, long);
    int unused_bits = length == LENGTH_CHAR ? 56 : length == LENGTH_SHORT ? 48 : 32;
    unsigned long raised = (unsigned long)va_arg(*arguments, int) << unused_bits;
    return is_signed ? (long)raised >> unused_bits : (long)(raised >> unused_bits);
}

int __parse_count(const char **format) {
    long count = 0;
    for (; digit_value(**format) < 10; ++*format) count = min_size(10 * count + (**format - '0'), INT_MAX);
    return count;
}

int __parse_position(const char **format) {
    const char *after = *format;
    int position = __parse_count(&after);
    if (*after != '$' || position == 0) return 0;
    *format = after + 1;
    return position;
}

/* The arguments that one conversion takes. They count from 1, and 0 means none. */
struct positions {
    int width, precision, value;
    /* As on FreeBSD, an argument without a number is the one after the last that was used. */
    int last;
    bool any_numbered;
};

static int use_position(struct positions *positions, int number) {
    positions->any_numbered |= number != 0;
    return positions->last = number ? number : min_size(positions->last + 1UL, INT_MAX);
}

/* Reads a width or a precision. If an argument holds it, `position` is set. */
static int parse_amount(const char **format, struct positions *positions, int *position) {
    if (**format != '*') return __parse_count(format);
    ++*format;
    *position = use_position(positions, __parse_position(format));
    return 0;
}

static const char *parse_conversion(const char *format, struct conversion *conversion, struct positions *positions) {
    *conversion = (struct conversion){.precision = -1};
    positions->width = positions->precision = positions->value = 0;
    int number = __parse_position(&format);
    for (;; format++) {
        if (*format == '-') conversion->left = true;
        else if (*format == '0') conversion->zero_padded = true;
        else if (*format == '#') conversion->alternate = true;
        else if (*format == '+') conversion->sign = '+';
        else if (*format == ' ') conversion->sign = conversion->sign ? conversion->sign : ' ';
        else if (*format != '\'') break;
    }
    conversion->width = parse_amount(&format, positions, &positions->width);
    if (*format == '.') {
        format++;
        conversion->precision = parse_amount(&format, positions, &positions->precision);
    }
    conversion->length = __parse_length(&format);
    conversion->letter = *format;
    if (*format != '%' && *format != 'm') positions->value = use_position(positions, number);
    return *format ? format + 1 : format;
}

static void convert(struct sink *sink, struct conversion *conversion, va_list *arguments) {
    if (sink->convert_first && sink->convert_first(sink, conversion, arguments)) return;
    bool wide = conversion->length == LENGTH_LONG;
    switch (conversion->letter) {
    case 'd':
    case 'i': {
        long value = take_integer(arguments, conversion->length, true);
        char sign[2] = {value < 0 ? '-' : conversion->sign, 0};
        format_integer(sink, conversion, sign, value < 0 ? -(unsigned long)value : (unsigned long)value, 10);
        break;
    }
    case 'u': format_integer(sink, conversion, "", take_integer(arguments, conversion->length, false), 10); break;
    case 'o': format_integer(sink, conversion, "", take_integer(arguments, conversion->length, false), 8); break;
    case 'x':
    case 'X': {
        unsigned long value = take_integer(arguments, conversion->length, false);
        char prefix[3] = {conversion->alternate && value ? '0' : 0, conversion->letter, 0};
        format_integer(sink, conversion, prefix, value, 16);
        break;
    }
    case 'p': {
        void *pointer = va_arg(*arguments, void *);
        if (conversion->alternate) format_capability(sink, conversion, pointer);
        else format_integer(sink, conversion, "0x", cheri_address_get(pointer), 16);
        break;
    }
    case 'c': {
        wchar_t c[2] = {va_arg(*arguments, int)};
        if (wide && *c) format_wide(sink, conversion, c, SIZE_MAX);
        else format_text(sink, conversion, &(char){*c}, 1);
        break;
    }
    case 's': {
        const void *text = va_arg(*arguments, const void *);
        size_t limit = (long)conversion->precision;
        if (!text) text = "(null)", wide = false;
        if (wide) format_wide(sink, conversion, text, limit);
        else format_text(sink, conversion, text, conversion->precision < 0 ? strlen(text) : strnlen(text, limit));
        break;
    }
    case 'a':
    case 'A':
    case 'e':
    case 'E':
    case 'f':
    case 'F':
    case 'g':
    case 'G':
        if (conversion->length == LENGTH_LONG_DOUBLE) {
            long double value = va_arg(*arguments, long double);
            __format_long_double(sink, conversion, &value);
        } else {
            __format_double(sink, conversion, va_arg(*arguments, double));
        }
        break;
    case 'm': format_text(sink, conversion, strerror(errno), strlen(strerror(errno))); break;
    case 'n': __store_integer(va_arg(*arguments, void *), conversion->length, sink->total); break;
    case '%': __emit(sink, "%", 1); break;
    default: sink->failed = true, errno = EINVAL;
    }
}

/* The arguments, which are taken in turn unless there is a table of where each one starts. */
struct arguments {
    va_list next;
    va_list *table;
};

static va_list *argument_at(struct arguments *arguments, int position) {
    if (arguments->table && position) va_copy(arguments->next, arguments->table[position]);
    return &arguments->next;
}

static void take_amounts(struct conversion *conversion, const struct positions *positions, struct arguments *arguments) {
    if (positions->width) {
        int width = va_arg(*argument_at(arguments, positions->width), int);
        conversion->left |= width < 0;
        conversion->width = min_size(labs(width), INT_MAX);
    }
    if (positions->precision) {
        int precision = va_arg(*argument_at(arguments, positions->precision), int);
        conversion->precision = precision < 0 ? -1 : precision;
    }
}

static void format_with(struct sink *sink, const char *format, va_list list, va_list *table) {
    struct arguments arguments = {.table = table};
    struct positions positions = {0};
    va_copy(arguments.next, list);
    while (*format && !sink->failed) {
        if (*format == '%') {
            struct conversion conversion;
            format = parse_conversion(format + 1, &conversion, &positions);
            take_amounts(&conversion, &positions, &arguments);
            convert(sink, &conversion, argument_at(&arguments, positions.value));
        } else {
            const char *end = strchrnul(format, '%');
            __emit(sink, format, end - format);
            format = end;
        }
    }
    va_end(arguments.next);
}

/* The highest argument that a format uses, or 0 if it numbers none. */
static int highest_position(const char *format) {
    struct positions positions = {0};
    struct conversion conversion;
    int highest = 0;
    while ((format = strchr(format, '%'))) {
        format = parse_conversion(format + 1, &conversion, &positions);
        highest = MAX(highest, MAX(positions.value, MAX(positions.width, positions.precision)));
    }
    return positions.any_numbered ? highest : 0;
}

/* How an argument is passed. Narrower numbers, and doubles, take the room of a long. */
enum slot { SLOT_LONG, SLOT_POINTER, SLOT_LONG_DOUBLE };

static enum slot slot_of(const struct conversion *conversion) {
    if (strchr("spn", conversion->letter) || conversion->length == LENGTH_INTPTR) return SLOT_POINTER;
    bool is_real = strchr("aefgAEFG", conversion->letter);
    return is_real && conversion->length == LENGTH_LONG_DOUBLE ? SLOT_LONG_DOUBLE : SLOT_LONG;
}

/* Where an argument starts depends on the types of those before it, so the whole format is read first. */
static void format_numbered(struct sink *sink, const char *format, va_list list, int highest) {
    unsigned char slots[highest + 1];
    memset(slots, SLOT_LONG, sizeof slots);
    struct positions positions = {0};
    for (const char *rest = format; (rest = strchr(rest, '%'));) {
        struct conversion conversion;
        rest = parse_conversion(rest + 1, &conversion, &positions);
        slots[positions.value] = slot_of(&conversion);
    }
    va_list table[highest + 1];
    va_copy(table[1], list);
    for (int position = 1; position < highest; position++) {
        va_list *next = &table[position + 1];
        va_copy(*next, table[position]);
        if (slots[position] == SLOT_POINTER) (void)va_arg(*next, void *);
        else if (slots[position] == SLOT_LONG_DOUBLE) (void)va_arg(*next, long double);
        else (void)va_arg(*next, long);
    }
    format_with(sink, format, list, table);
}

int __format(struct sink *sink, const char *format, va_list list) {
    int highest = strchr(format, '$') ? highest_position(format) : 0;
    if (highest > NL_ARGMAX) return __fail(EINVAL);
    if (highest) format_numbered(sink, format, list, highest);
    else format_with(sink, format, list, NULL);
    if (sink->stream) drain(sink);
    return sink->failed ? -1 : sink->total > INT_MAX ? __fail(EOVERFLOW) : (long)sink->total;
}

/* The staging area makes a short message one write, even on an unbuffered stream. */
int vfprintf(FILE *stream, const char *format, va_list arguments) {
    char staging[512];
    struct sink sink = {.start = staging, .next = staging, .room = sizeof staging, .stream = stream};
    lock_stream(stream);
    int result = __format(&sink, format, arguments);
    unlock_stream(stream);
    return result;
}

int vsnprintf(char *buffer, size_t size, const char *format, va_list arguments) {
    struct sink sink = {.start = buffer, .next = buffer, .room = size ? size - 1 : 0};
    int result = __format(&sink, format, arguments);
    if (size) *sink.next = 0;
    return result;
}

int vsprintf(char *buffer, const char *format, va_list arguments) {
    return vsnprintf(buffer, SIZE_MAX, format, arguments);
}

int vasprintf(char **result, const char *format, va_list arguments) {
    int length = vsnprintf(NULL, 0, format, arguments);
    *result = length < 0 ? NULL : malloc((size_t)length + 1);
    return *result ? vsprintf(*result, format, arguments) : -1;
}

int vdprintf(int fd, const char *format, va_list arguments) {
    FILE stream = {.flags = MAY_WRITE | UNBUFFERED | BUFFERING_CHOSEN, .fd = fd};
    return vfprintf(&stream, format, arguments);
}

int vprintf(const char *format, va_list arguments) { return vfprintf(stdout, format, arguments); }

int printf(const char *format, ...) { FORWARD_ARGUMENTS(format, vfprintf(stdout, format, arguments)); }

int fprintf(FILE *stream, const char *format, ...) { FORWARD_ARGUMENTS(format, vfprintf(stream, format, arguments)); }

int dprintf(int fd, const char *format, ...) { FORWARD_ARGUMENTS(format, vdprintf(fd, format, arguments)); }

int sprintf(char *buffer, const char *format, ...) { FORWARD_ARGUMENTS(format, vsprintf(buffer, format, arguments)); }

int snprintf(char *buffer, size_t size, const char *format, ...) {
    FORWARD_ARGUMENTS(format, vsnprintf(buffer, size, format, arguments));
}

int asprintf(char **text, const char *format, ...) { FORWARD_ARGUMENTS(format, vasprintf(text, format, arguments)); }
