/* Small functions on strings and numbers, from BSD and from X/Open. */
#include "internal.h"
#include <ctype.h>
#include <libutil.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

char *index(const char *text, int c) { return strchr(text, c); }
char *rindex(const char *text, int c) { return strrchr(text, c); }
int ffsll(long long bits) { return ffsl(bits); }
int flsll(long long bits) { return flsl(bits); }
long strtoq(const char *text, char **end, int base) { return strtol(text, end, base); }
unsigned long strtouq(const char *text, char **end, int base) { return strtoul(text, end, base); }
void *memset_explicit(void *bytes, int c, size_t count) { return memset(bytes, c, count); }

char *strnstr(const char *text, const char *needle, size_t limit) {
    return memmem(text, strnlen(text, limit), needle, strlen(needle));
}

int timingsafe_memcmp(const void *first, const void *second, size_t count) {
    const unsigned char *a = first, *b = second;
    int order = 0;
    while (count--) {
        int here = (a[count] > b[count]) - (a[count] < b[count]);
        order = (order & -(here == 0)) | here;
    }
    return order;
}

int timingsafe_bcmp(const void *a, const void *b, size_t count) { return timingsafe_memcmp(a, b, count) != 0; }

/* Runs of digits compare as numbers. One with a leading zero is a fraction, and more zeros come first. */
int strverscmp(const char *a, const char *b) {
    size_t at = 0;
    while (a[at] && a[at] == b[at]) at++;
    size_t run = at;
    while (run && isdigit(a[run - 1])) run--;
    size_t digits_a = strspn(a + at, "0123456789"), digits_b = strspn(b + at, "0123456789");
    bool are_whole = a[run] != '0' && b[run] != '0' && (run < at || (digits_a && digits_b));
    if (are_whole && digits_a != digits_b) return digits_a < digits_b ? -1 : 1;
    bool follows_zeros = run < at && strspn(a + run, "0") >= at - run;
    if (follows_zeros && !digits_a != !digits_b) return digits_a ? -1 : 1;
    return (unsigned char)a[at] - (unsigned char)b[at];
}

void strmode(mode_t mode, char *text) {
    *text++ = "?pc?d?b?-?l?s?w?"[(mode & S_IFMT) / S_IFIFO];
    for (int whose = 0; whose < 3; whose++) {
        int bits = mode << 3 * whose;
        bool is_special = mode & S_ISUID >> whose;
        *text++ = bits & S_IRUSR ? 'r' : '-';
        *text++ = bits & S_IWUSR ? 'w' : '-';
        *text++ = (!is_special ? "-x" : whose == 2 ? "Tt" : "Ss")[(bits & S_IXUSR) != 0];
    }
    strcpy(text, " ");
}

void swab(const void *from, void *to, ssize_t count) {
    const char *source = from;
    for (char *target = to; count >= 2; count -= 2, source += 2, target += 2) {
        char first = source[0];
        target[0] = source[1];
        target[1] = first;
    }
}

long long strtonum(const char *text, long long least, long long most, const char **complaint) {
    int saved = errno;
    char *end;
    errno = 0;
    long long value = strtoll(text, &end, 10);
    bool is_invalid = least > most || end == text || *end;
    bool is_beyond = errno == ERANGE || value < least || value > most;
    if (complaint) *complaint = is_invalid ? "invalid" : !is_beyond ? NULL : value < least || value == LLONG_MIN ? "too small" : "too large";
    errno = is_invalid ? EINVAL : is_beyond ? ERANGE : saved;
    return is_invalid || is_beyond ? 0 : value;
}

/* Reads a size such as 16k. */
int expand_number(const char *text, uint64_t *result) {
    static const char units[] = "bkmgtpe";
    char *end;
    errno = 0;
    uint64_t value = strtoul(text, &end, 0);
    if (errno) return -1;
    const char *unit = *end ? strchr(units, tolower(*end++)) : units;
    if (!unit || end[unit > units && tolower(*end) == 'b']) return __fail(EINVAL);
    return __builtin_mul_overflow(value, 1UL << 10 * (unit - units), result) ? __fail(ERANGE) : 0;
}

static const char base_64_digits[] = "./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

long a64l(const char *text) {
    unsigned value = 0;
    for (int shift = 0; shift < 32 && *text && strchr(base_64_digits, *text); shift += 6) {
        value |= (strchr(base_64_digits, *text++) - base_64_digits) << shift;
    }
    return (int)value;
}

char *l64a(long value) {
    static char text[sizeof "zzzzz1"];
    char *end = text;
    for (unsigned rest = value; rest; rest /= 64) *end++ = base_64_digits[rest % 64];
    *end = 0;
    return text;
}

int getsubopt(char **options, char *const *names, char **value) {
    char *option = *options, *end = strchrnul(option, ',');
    *options = *end ? end + 1 : end;
    *end = 0;
    size_t length = strcspn(option, "=");
    for (int i = 0; names[i]; i++) {
        if (strncmp(names[i], option, length) != 0 || names[i][length]) continue;
        *value = option[length] ? option + length + 1 : NULL;
        return i;
    }
    *value = option;
    return -1;
}
