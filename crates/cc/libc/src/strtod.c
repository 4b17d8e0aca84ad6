/* Text to floating point, by exact division, correctly rounded in the current mode. */
#include "internal.h"
#include "rounding.h"
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* An IEEE 754 format. Its precision counts the implicit bit. */
struct format {
    int precision, bias, bits;
};
static const struct format binary32 = {24, 127, 32}, binary64 = {53, 1023, 64}, binary128 = {113, 16383, 128};

/* The digits of a number, which may have a '.' among them, times 10^exponent or (in base 16) 2^exponent. */
struct numeral {
    const char *digits;
    long count, exponent;
    unsigned base;
    bool negative;
};

/* An unsigned integer in base 2^32, least significant limb first, without leading zeros. */
struct big {
    uint32_t *limbs;
    int count;
};

/* The encoding of a number in any format. */
struct encoding {
    uint64_t low, high;
};

static void multiply_add(struct big *number, uint32_t factor, uint64_t addend) {
    for (int i = 0; i < number->count; i++, addend >>= 32)
        number->limbs[i] = addend += (uint64_t)number->limbs[i] * factor;
    if (addend) number->limbs[number->count++] = addend;
}

static void shift_left(struct big *number, long bits) {
    int whole = bits / 32;
    memmove(number->limbs + whole, number->limbs, number->count * sizeof(uint32_t));
    memset(number->limbs, 0, whole * sizeof(uint32_t));
    number->count += whole;
    multiply_add(number, 1U << bits % 32, 0);
}

static long bit_length(const struct big *number) {
    return 32L * number->count - __builtin_clz(number->limbs[number->count - 1]);
}

static bool is_less(const struct big *a, const struct big *b) {
    if (a->count != b->count) return a->count < b->count;
    int i = a->count;
    while (i && a->limbs[i - 1] == b->limbs[i - 1]) i--;
    return i && a->limbs[i - 1] < b->limbs[i - 1];
}

/* One step of long division: takes the next bit of a quotient that is below 2. */
static bool next_bit(struct big *rest, const struct big *divisor) {
    bool bit = !is_less(rest, divisor);
    if (bit) {
        long borrow = 0;
        for (int i = 0; i < rest->count; i++, borrow >>= 32) {
            rest->limbs[i] = borrow += (long)rest->limbs[i] - (i < divisor->count ? divisor->limbs[i] : 0);
        }
        while (rest->count && rest->limbs[rest->count - 1] == 0) rest->count--;
    }
    multiply_add(rest, 2, 0);
    return bit;
}

static void add_at_bit(struct encoding *encoding, uint64_t value, int position) {
    if (position >= 64) encoding->high += value << (position - 64);
    else encoding->high += __builtin_add_overflow(encoding->low, value << position, &encoding->low);
}

static struct encoding infinity(const struct format *format) {
    struct encoding encoding = {0, 0};
    add_at_bit(&encoding, 2 * format->bias + 1, format->precision - 1);
    return encoding;
}

static struct encoding overflow(bool negative, const struct format *format) {
    struct encoding encoding = infinity(format);
    errno = ERANGE;
    /* The largest finite number comes just before infinity. */
    if (!overflows_to_infinity(negative)) encoding.high -= __builtin_sub_overflow(encoding.low, 1, &encoding.low);
    return encoding;
}

/* Rounds rest / divisor * 2^exponent, where the quotient is in [1, 2). */
static struct encoding round_quotient(struct big *rest, const struct big *divisor, long exponent, bool negative,
                                      const struct format *format) {
    if (exponent > format->bias) return overflow(negative, format);
    struct encoding result = {0, 0};
    long biased = exponent + format->bias;
    long bits = format->precision + (biased < 1 ? biased - 1 : 0);
    for (long i = 0; i < bits; i++) {
        result.high = result.high << 1 | result.low >> 63;
        result.low = result.low << 1 | next_bit(rest, divisor);
    }
    if (biased < 1 && rest->count) errno = ERANGE;
    bool half = bits >= 0 && next_bit(rest, divisor);
    if (rounds_away(negative, result.low & 1, dropped_bits(half, rest->count))) add_at_bit(&result, 1, 0);
    /* The implicit bit, and a carry out of the rounding, both add to the exponent field. */
    if (biased > 1) add_at_bit(&result, biased - 1, format->precision - 1);
    struct encoding overflowed = infinity(format);
    if (result.low == overflowed.low && result.high == overflowed.high) errno = ERANGE;
    return result;
}

static struct encoding encode(struct numeral numeral, const struct format *format) {
    if (numeral.count == 0) return (struct encoding){0, 0};
    bool decimal = numeral.base == 10;
    long least_magnitude = decimal ? 3 * (numeral.count - 1 + numeral.exponent) : 0;
    if (least_magnitude > format->bias) return overflow(numeral.negative, format);
    if (decimal && 3 * (numeral.count + numeral.exponent) < -format->bias - format->precision) {
        errno = ERANGE;
        return (struct encoding){rounds_away(numeral.negative, false, UNDER_HALF), 0};
    }

    /* No tie between two numbers has this many digits, so the rest, whose last is not zero, act as one. */
    long used = min_size(numeral.count, format->bias + format->precision);
    numeral.exponent += (numeral.count - used) * (decimal ? 1 : 4);
    long fives = decimal ? labs(numeral.exponent) : 0, capacity = (4 * used + 3 * fives) / 32 + 4;
    uint32_t space[2 * capacity];
    struct big rest = {space, 0}, divisor = {space + capacity, 0};
    multiply_add(&divisor, 1, 1);
    const char *digit = numeral.digits;
    for (long i = 1; i <= used; i++, digit++) {
        digit += *digit == '.';
        multiply_add(&rest, numeral.base, i == used && used < numeral.count ? 1 : digit_value(*digit));
    }
    struct big *scaled = numeral.exponent < 0 ? &divisor : &rest;
    for (; fives >= 13; fives -= 13) multiply_add(scaled, 1220703125, 0);
    for (; fives; fives--) multiply_add(scaled, 5, 0);

    long excess = bit_length(&rest) - bit_length(&divisor);
    shift_left(excess > 0 ? &divisor : &rest, labs(excess));
    if (is_less(&rest, &divisor)) multiply_add(&rest, 2, 0), excess--;
    return round_quotient(&rest, &divisor, numeral.exponent + excess, numeral.negative, format);
}

/* When the digits and the power of ten are both exact doubles, one operation rounds correctly. */
static bool encode_short_double(const struct numeral *numeral, struct encoding *encoding) {
    static const double powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
                                    1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    if (numeral->base != 10 || numeral->count > 15 || labs(numeral->exponent) > 22) return false;
    long integer = 0;
    const char *digit = numeral->digits;
    for (long left = numeral->count; left; left--, digit++) {
        digit += *digit == '.';
        integer = 10 * integer + (*digit - '0');
    }
    /* The direction of rounding depends on the sign, which the caller adds to the encoding. */
    if (numeral->negative) integer = -integer;
    double value = numeral->exponent < 0 ? integer / powers[-numeral->exponent] : integer * powers[numeral->exponent];
    value = __builtin_fabs(value);
    memcpy(&encoding->low, &value, sizeof value);
    return true;
}

static const char *parse_exponent(const char *text, char letter, long *exponent) {
    if ((*text | 0x20) != letter) return text;
    const char *at = text + 1 + (text[1] == '+' || text[1] == '-');
    if (!isdigit(*at)) return text;
    long magnitude = 0;
    for (; isdigit(*at); at++) magnitude = min_size(10 * magnitude + (*at - '0'), 1L << 40);
    *exponent += text[1] == '-' ? -magnitude : magnitude;
    return at;
}

/* Returns the end of the numeral, or NULL if there is none. Zeros at both ends of the digits are left out. */
static const char *parse_numeral(const char *text, unsigned base, struct numeral *numeral) {
    *numeral = (struct numeral){.base = base};
    long seen = 0, zeros = 0, decimals = 0;
    for (bool after_point = false;; text++) {
        if (*text == '.' && !after_point) {
            after_point = true;
            continue;
        }
        if (digit_value(*text) >= base) break;
        seen++;
        decimals += after_point;
        if (*text == '0') {
            zeros += numeral->count > 0;
        } else {
            if (numeral->count == 0) numeral->digits = text;
            numeral->count += zeros + 1;
            zeros = 0;
        }
    }
    numeral->exponent = (zeros - decimals) * (base == 10 ? 1 : 4);
    return seen ? parse_exponent(text, base == 10 ? 'e' : 'p', &numeral->exponent) : NULL;
}

static const char *skip_nan_payload(const char *text) {
    if (*text != '(') return text;
    const char *at = text + 1;
    while (isalnum(*at) || *at == '_') at++;
    return *at == ')' ? at + 1 : text;
}

static void parse(const char *text, char **end, const struct format *format, void *result) {
    const char *at = text, *after = NULL;
    while (isspace(*at)) at++;
    bool negative = *at == '-';
    at += negative || *at == '+';

    struct numeral numeral;
    struct encoding encoding = {0, 0};
    if (at[0] == '0' && (at[1] | 0x20) == 'x') after = parse_numeral(at + 2, 16, &numeral);
    if (after || (after = parse_numeral(at, 10, &numeral))) {
        numeral.negative = negative;
        if (format != &binary64 || !encode_short_double(&numeral, &encoding)) encoding = encode(numeral, format);
    } else if (strncasecmp(at, "inf", 3) == 0) {
        after = at + (strncasecmp(at, "infinity", 8) == 0 ? 8 : 3);
        encoding = infinity(format);
    } else if (strncasecmp(at, "nan", 3) == 0) {
        after = skip_nan_payload(at + 3);
        encoding = infinity(format);
        add_at_bit(&encoding, 1, format->precision - 2);
    }
    if (after && negative) add_at_bit(&encoding, 1, format->bits - 1);
    if (end) *end = (char *)(after ? after : text);
    memcpy(result, &encoding, format->bits / 8);
}

float strtof(const char *text, char **end) {
    float value;
    parse(text, end, &binary32, &value);
    return value;
}

double strtod(const char *text, char **end) {
    double value;
    parse(text, end, &binary64, &value);
    return value;
}

long double strtold(const char *text, char **end) {
    long double value;
    parse(text, end, &binary128, &value);
    return value;
}

double atof(const char *text) { return strtod(text, NULL); }
