/* Character classes, cases and widths. Beyond ASCII they exist only in UTF-8, and the host knows them. */
#include "host_calls.h"
#include "text.h"
#include <ctype.h>
#include <string.h>
#include <sys/param.h>

static unsigned unicode_classes(wint_t) SYSCALL(HOST_UNICODE_CLASSES);
static wint_t unicode_lower(wint_t) SYSCALL(HOST_UNICODE_LOWER);
static wint_t unicode_upper(wint_t) SYSCALL(HOST_UNICODE_UPPER);
static int unicode_width(wint_t) SYSCALL(HOST_UNICODE_WIDTH);

/* The classes, in the order of the host's bits. */
#define CLASSES(X) \
    X(alnum) X(alpha) X(blank) X(cntrl) X(digit) X(graph) X(lower) X(print) X(punct) X(space) X(upper) X(xdigit)
#define INDEX_OF(name) INDEX_##name,
enum { CLASSES(INDEX_OF) };

#define BETWEEN(c, first, last) ((unsigned)(c) - (first) <= (last) - (first))

int isalpha(int c) { return BETWEEN(c | 0x20, 'a', 'z'); }
int isdigit(int c) { return BETWEEN(c, '0', '9'); }
int isalnum(int c) { return BETWEEN(c | 0x20, 'a', 'z') || BETWEEN(c, '0', '9'); }
int isxdigit(int c) { return BETWEEN(c | 0x20, 'a', 'f') || BETWEEN(c, '0', '9'); }
int islower(int c) { return BETWEEN(c, 'a', 'z'); }
int isupper(int c) { return BETWEEN(c, 'A', 'Z'); }
int isblank(int c) { return c == ' ' || c == '\t'; }
int isspace(int c) { return c == ' ' || BETWEEN(c, '\t', '\r'); }
int iscntrl(int c) { return BETWEEN(c, 0, 0x1f) || c == 0x7f; }
int isgraph(int c) { return BETWEEN(c, '!', '~'); }
int isprint(int c) { return BETWEEN(c, ' ', '~'); }
int ispunct(int c) { return isgraph(c) && !isalnum(c); }
int isascii(int c) { return BETWEEN(c, 0, 0x7f); }
int iswascii(wint_t c) { return isascii(c); }

int toascii(int c) { return c & 0x7f; }
int tolower(int c) { return BETWEEN(c, 'A', 'Z') ? c + ('a' - 'A') : c; }
int toupper(int c) { return BETWEEN(c, 'a', 'z') ? c - ('a' - 'A') : c; }
int tolower_l(int c, locale_t locale) { return tolower(c); }
int toupper_l(int c, locale_t locale) { return toupper(c); }

static bool is_for_host(wint_t c, locale_t locale) {
    return c >= ASCII_END && (locale == LC_GLOBAL_LOCALE ? &__global_locale : locale)->is_utf8;
}

#define OTHER_FORMS(name)                                                                     \
    int is##name##_l(int c, locale_t locale) { return is##name(c); }                          \
    int isw##name##_l(wint_t c, locale_t locale) {                                            \
        return is_for_host(c, locale) ? unicode_classes(c) >> INDEX_##name & 1 : is##name(c); \
    }                                                                                         \
    int isw##name(wint_t c) { return isw##name##_l(c, current_locale()); }
CLASSES(OTHER_FORMS)

wint_t towlower_l(wint_t c, locale_t locale) { return is_for_host(c, locale) ? unicode_lower(c) : tolower(c); }
wint_t towupper_l(wint_t c, locale_t locale) { return is_for_host(c, locale) ? unicode_upper(c) : toupper(c); }
wint_t towlower(wint_t c) { return towlower_l(c, current_locale()); }
wint_t towupper(wint_t c) { return towupper_l(c, current_locale()); }

int wcwidth(wchar_t c) {
    if (!iswprint(c)) return c ? -1 : 0;
    return isascii(c) ? 1 : unicode_width(c);
}

int wcswidth(const wchar_t *text, size_t limit) {
    int total = 0;
    for (; limit && *text; limit--, text++) {
        int width = wcwidth(*text);
        if (width < 0) return -1;
        total += width;
    }
    return total;
}

#define ROW_OF(name) {#name, isw##name##_l},
static const struct {
    const char *name;
    int (*contains)(wint_t, locale_t);
} classes[] = {CLASSES(ROW_OF)};

wctype_t wctype(const char *name) {
    for (size_t i = 0; i < nitems(classes); i++) {
        if (strcmp(name, classes[i].name) == 0) return i + 1;
    }
    return 0;
}

int iswctype_l(wint_t c, wctype_t class, locale_t locale) {
    return class - 1 < nitems(classes) && classes[class - 1].contains(c, locale);
}

enum { NO_MAPPING, TO_LOWER, TO_UPPER };

wctrans_t wctrans(const char *name) {
    return strcmp(name, "tolower") == 0 ? TO_LOWER : strcmp(name, "toupper") == 0 ? TO_UPPER : NO_MAPPING;
}

wint_t towctrans_l(wint_t c, wctrans_t mapping, locale_t locale) {
    return mapping == TO_LOWER ? towlower_l(c, locale) : mapping == TO_UPPER ? towupper_l(c, locale) : c;
}

wctype_t wctype_l(const char *name, locale_t locale) { return wctype(name); }
wctrans_t wctrans_l(const char *name, locale_t locale) { return wctrans(name); }
int iswctype(wint_t c, wctype_t class) { return iswctype_l(c, class, current_locale()); }
wint_t towctrans(wint_t c, wctrans_t mapping) { return towctrans_l(c, mapping, current_locale()); }
