/* printf's floating-point conversions. They round the exact expansion of the value, in the current rounding mode. */
#include "format.h"
#include "rounding.h"
#include <string.h>

#define LIMB_BASE 1000000000
#define LIMB_DIGITS 9
#define FRACTION_BITS 112

/* A double or long double, as (high:low) * 2^(exponent - FRACTION_BITS). */
struct binary {
    enum { FINITE, INFINITE, NOT_A_NUMBER } kind;
    bool negative;
    uint64_t high, low;
    int exponent;
};

/* The number 0.DIGITS * base^point. The digits are values, not characters, and the last is not zero. */
struct expansion {
    unsigned char *digits;
    long count, point;
    bool negative;
};

/* Sets a number in base LIMB_BASE to `number * factor + addend`, and returns how many limbs it now has. */
static int multiply_add(uint32_t *limbs, int count, uint64_t factor, uint64_t addend) {
    for (int i = 0; i < count; i++) {
        addend += limbs[i] * factor;
        limbs[i] = addend % LIMB_BASE;
        addend /= LIMB_BASE;
    }
    for (; addend; addend /= LIMB_BASE) limbs[count++] = addend % LIMB_BASE;
    return count;
}

static void trim(struct expansion *number) {
    while (number->count && number->digits[number->count - 1] == 0) number->count--;
}

/* A bit adds at most log10(5) digits. */
static size_t most_digits(const struct binary *value) {
    int exponent = value->exponent < 0 ? -value->exponent : value->exponent;
    return (exponent + FRACTION_BITS) * 7 / 10 + 64;
}

/* Since m / 2^n is m * 5^n / 10^n, only multiplications are needed. */
static void expand_decimal(struct expansion *number, const struct binary *value) {
    uint32_t limbs[most_digits(value) / LIMB_DIGITS + 1];
    uint32_t words[] = {value->high >> 32, value->high, value->low >> 32, value->low};
    int count = 0, shift = value->exponent - FRACTION_BITS, used = 4;
    for (; used && words[used - 1] == 0; used--) shift += 32;
    for (int i = 0; i < used; i++) count = multiply_add(limbs, count, 1UL << 32, words[i]);

    for (int left = shift; left > 0; left -= 32) count = multiply_add(limbs, count, 1UL << min_size(left, 32), 0);
    for (int left = -shift; left > 0;) {
        uint64_t factor = 1;
        if (left >= 14) factor = 6103515625, left -= 14;
        else
            for (; left; left--) factor *= 5;
        count = multiply_add(limbs, count, factor, 0);
    }

    number->count = (long)count * LIMB_DIGITS;
    unsigned char *digit = number->digits + number->count;
    for (int i = 0; i < count; i++) {
        for (uint32_t limb = limbs[i], left = LIMB_DIGITS; left; left--, limb /= 10) *--digit = limb % 10;
    }
    while (number->count && number->digits[0] == 0) number->digits++, number->count--;
    number->point = count ? number->count + (shift < 0 ? shift : 0) : 1;
    trim(number);
}

static void expand_hexadecimal(struct expansion *number, const struct binary *value) {
    number->count = 0;
    number->point = 1;
    for (int shift = FRACTION_BITS; shift >= 0; shift -= 4) {
        number->digits[number->count++] = (shift >= 64 ? value->high >> (shift - 64) : value->low >> shift) & 15;
    }
    trim(number);
}

static enum dropped dropped_after(const struct expansion *number, long kept, int base) {
    if (kept < 0 || number->digits[kept] < base / 2) return UNDER_HALF;
    return number->digits[kept] == base / 2 && kept + 1 == number->count ? HALF : OVER_HALF;
}

/* Keeps `kept` digits. That is negative if the number lies far below the last place that is shown. */
static void round_to(struct expansion *number, long kept, int base) {
    if (kept >= number->count || number->count == 0) return;
    bool odd = kept > 0 && number->digits[kept - 1] & 1;
    bool away = rounds_away(number->negative, odd, dropped_after(number, kept, base));
    if (kept < 0) {
        number->point -= kept;
        kept = 0;
    }
    number->count = kept;
    if (away) {
        while (number->count && number->digits[number->count - 1] == base - 1) number->count--;
        if (number->count) number->digits[number->count - 1]++;
        else number->digits[0] = 1, number->count = 1, number->point++;
    }
    trim(number);
}

/* Emits `count` digits from position `first`. There are zeros on both sides of those stored. */
static void emit_digits(struct sink *sink, const struct expansion *number, long first, long count) {
    if (first < 0) {
        long zeros = min_size(-first, count);
        __emit_repeated(sink, '0', zeros);
        count -= zeros;
        first = 0;
    }
    long stored = first < number->count ? min_size(number->count - first, count) : 0;
    __emit(sink, (const char *)number->digits + first, stored);
    __emit_repeated(sink, '0', count - stored);
}

/* Emits the number with its point after `point` digits and `decimals` digits behind it. */
static void emit_number(struct sink *sink, const struct conversion *conversion, const char *prefix,
                        struct expansion *number, long point, long decimals, const char *suffix) {
    const char *characters = conversion->letter == 'A' ? "0123456789ABCDEF" : "0123456789abcdef";
    for (long i = 0; i < number->count; i++) number->digits[i] = characters[number->digits[i]];
    long whole = point > 0 ? point : 1;
    bool has_point = decimals || conversion->alternate;
    long trailing = __open_field(sink, conversion, prefix, whole + has_point + decimals + strlen(suffix));
    emit_digits(sink, number, point - whole, whole);
    __emit(sink, ".", has_point);
    emit_digits(sink, number, point, decimals);
    __emit(sink, suffix, strlen(suffix));
    __emit_repeated(sink, ' ', trailing);
}

static char *exponent_before(char *end, char letter, long exponent, int least_digits) {
    char *text = __digits_before(end, exponent < 0 ? -exponent : exponent, 10, false);
    if (end - text < least_digits) *--text = '0';
    *--text = exponent < 0 ? '-' : '+';
    *--text = letter;
    return text;
}

static void format_binary(struct sink *sink, struct conversion *conversion, const struct binary *value) {
    char style = conversion->letter | 0x20;
    bool upper_case = style != conversion->letter;
    char prefix[4] = {value->negative ? '-' : conversion->sign}, suffix[16] = {0}, *end = suffix + sizeof suffix - 1;
    if (value->kind != FINITE) {
        conversion->zero_padded = false;
        long trailing = __open_field(sink, conversion, prefix, 3);
        __emit(sink, value->kind == INFINITE ? (upper_case ? "INF" : "inf") : (upper_case ? "NAN" : "nan"), 3);
        __emit_repeated(sink, ' ', trailing);
        return;
    }

    unsigned char digits[most_digits(value) + LIMB_DIGITS];
    struct expansion number = {.digits = digits, .negative = value->negative};
    long precision = conversion->precision;
    if (style == 'a') {
        expand_hexadecimal(&number, value);
        if (precision < 0) precision = number.count ? number.count - 1 : 0;
        round_to(&number, precision + 1, 16);
        strcat(prefix, upper_case ? "0X" : "0x");
        const char *exponent = exponent_before(end, upper_case ? 'P' : 'p', value->exponent, 1);
        emit_number(sink, conversion, prefix, &number, 1, precision, exponent);
        return;
    }

    expand_decimal(&number, value);
    if (precision < 0) precision = 6;
    if (style == 'g') {
        long significant = precision ? precision : 1;
        round_to(&number, significant, 10);
        style = number.point < -3 || number.point > significant ? 'e' : 'f';
        precision = (conversion->alternate ? significant : number.count) - (style == 'e' ? 1 : number.point);
        if (precision < 0) precision = 0;
    }
    if (style == 'f') {
        round_to(&number, number.point + precision, 10);
        emit_number(sink, conversion, prefix, &number, number.point, precision, "");
    } else {
        round_to(&number, precision + 1, 10);
        const char *exponent = exponent_before(end, upper_case ? 'E' : 'e', number.point - 1, 2);
        emit_number(sink, conversion, prefix, &number, 1, precision, exponent);
    }
}

/* Takes the fields of an IEEE 754 number, with the fraction widened to FRACTION_BITS. */
static void format_fields(struct sink *sink, struct conversion *conversion, bool negative, int biased, int bias,
                          uint64_t high, uint64_t low) {
    struct binary value = {FINITE, negative, high, low, 0};
    if (biased == 2 * bias + 1) value.kind = high | low ? NOT_A_NUMBER : INFINITE;
    else if (biased) value.high |= 1UL << (FRACTION_BITS - 64), value.exponent = biased - bias;
    else if (high | low) value.exponent = 1 - bias;
    format_binary(sink, conversion, &value);
}

void __format_double(struct sink *sink, struct conversion *conversion, double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    format_fields(sink, conversion, bits >> 63, bits >> 52 & 0x7ff, 1023, bits << 12 >> 16, bits << 60);
}

void __format_long_double(struct sink *sink, struct conversion *conversion, const long double *value) {
    uint64_t bits[2];
    memcpy(bits, value, sizeof bits);
    format_fields(sink, conversion, bits[1] >> 63, bits[1] >> 48 & 0x7fff, 16383, bits[1] << 16 >> 16, bits[0]);
}
