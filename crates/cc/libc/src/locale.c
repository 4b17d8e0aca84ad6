/* Choosing a locale, and what it says of itself. Every one has the conventions of "C", in bytes or in UTF-8. */
#include "calendar.h"
#include "text.h"
#include <langinfo.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define FIRST_CATEGORY LC_COLLATE
#define MASK_OF(category) (1 << ((category) - FIRST_CATEGORY))

struct _xlocale __global_locale;
void (*__locale_changed)(void);

static const char *name_of(locale_t locale, int category) {
    return *locale->names[category] ? locale->names[category] : "C";
}

static const char *name_in_environment(int category) {
    static const char *const variables[CATEGORIES] = {
        "LC_ALL", "LC_COLLATE", "LC_CTYPE", "LC_MONETARY", "LC_NUMERIC", "LC_TIME", "LC_MESSAGES",
    };
    const char *choices[] = {getenv("LC_ALL"), getenv(variables[category]), getenv("LANG"), "C"};
    const char **choice = choices;
    while (!*choice || !**choice) choice++;
    return *choice;
}

static bool names_utf8(const char *name) {
    const char *encoding = strchr(name, '.');
    encoding = encoding ? encoding + 1 : name;
    return strcasecmp(encoding, "UTF-8") == 0 || strcasecmp(encoding, "utf8") == 0;
}

/* A country's locale has the same characters as C.UTF-8, but its other conventions are not known. */
static bool is_known(const char *name, int category) {
    if (strcmp(name, "C") == 0 || strcmp(name, "POSIX") == 0) return true;
    bool is_plain = strncmp(name, "C.", 2) == 0;
    return names_utf8(name) && strlen(name) <= LONGEST_LOCALE_NAME && (is_plain || category == LC_CTYPE);
}

static bool set_category(locale_t locale, int category, const char *name) {
    if (!*name) {
        name = name_in_environment(category);
        if (category != LC_CTYPE && !is_known(name, category)) name = "C";
    }
    if (!is_known(name, category)) return false;
    strcpy(locale->names[category], strcmp(name, "POSIX") == 0 ? "C" : name);
    if (category == LC_CTYPE) locale->is_utf8 = names_utf8(name);
    return true;
}

/* Changes all the categories of `mask` or none. As on FreeBSD, slashes part the names of different categories. */
static bool set_categories(locale_t locale, int mask, const char *names) {
    struct _xlocale changed = *locale;
    for (int category = FIRST_CATEGORY; category < CATEGORIES; category++) {
        char name[LONGEST_LOCALE_NAME + 1] = {0};
        size_t length = strcspn(names, "/");
        if (length > LONGEST_LOCALE_NAME) return errno = ENOENT, false;
        memcpy(name, names, length);
        if (names[length]) names += length + 1;
        if (mask & MASK_OF(category) && !set_category(&changed, category, name)) return errno = ENOENT, false;
    }
    *locale = changed;
    return true;
}

static char *name_of_all(locale_t locale) {
    static char names[sizeof locale->names];
    char *end = names;
    bool all_agree = true;
    for (int category = FIRST_CATEGORY; category < CATEGORIES; category++) {
        end = stpcpy(stpcpy(end, end == names ? "" : "/"), name_of(locale, category));
        all_agree &= strcmp(name_of(locale, category), name_of(locale, FIRST_CATEGORY)) == 0;
    }
    if (all_agree) *strchr(names, '/') = 0;
    return names;
}

char *setlocale(int category, const char *name) {
    if (category < LC_ALL || category >= CATEGORIES) return errno = EINVAL, NULL;
    if (name) {
        if (!set_categories(&__global_locale, category == LC_ALL ? LC_ALL_MASK : MASK_OF(category), name)) return NULL;
        if (__locale_changed) __locale_changed();
    }
    return category == LC_ALL ? name_of_all(&__global_locale) : (char *)name_of(&__global_locale, category);
}

static locale_t resolved(locale_t locale) { return locale == LC_GLOBAL_LOCALE ? &__global_locale : locale; }

locale_t duplocale(locale_t locale) {
    locale_t copy = malloc(sizeof *copy);
    if (copy) *copy = *resolved(locale);
    return copy;
}

locale_t newlocale(int mask, const char *name, locale_t base) {
    if (mask & ~LC_ALL_MASK) return errno = EINVAL, NULL;
    struct _xlocale locale = base ? *resolved(base) : (struct _xlocale){0};
    if (!set_categories(&locale, mask, name ? name : "C")) return NULL;
    if (!base || base == LC_GLOBAL_LOCALE) return duplocale(&locale);
    *base = locale;
    return base;
}

void freelocale(locale_t locale) {
    if (locale != LC_GLOBAL_LOCALE) free(locale);
}

locale_t uselocale(locale_t locale) {
    locale_t previous = current_thread()->locale;
    if (locale) current_thread()->locale = locale == LC_GLOBAL_LOCALE ? NULL : locale;
    return previous ? previous : LC_GLOBAL_LOCALE;
}

const char *querylocale(int mask, locale_t locale) {
    return mask & LC_ALL_MASK ? name_of(resolved(locale), FIRST_CATEGORY + __builtin_ctz(mask)) : NULL;
}

struct lconv *localeconv(void) {
    enum { UNSET = CHAR_MAX };
    static struct lconv conventions = {
        ".",   "",    "",    "",    "",    "",    "",    "",    "",    "",    UNSET, UNSET,
        UNSET, UNSET, UNSET, UNSET, UNSET, UNSET, UNSET, UNSET, UNSET, UNSET, UNSET, UNSET,
    };
    return &conventions;
}

char *nl_langinfo_l(nl_item item, locale_t locale) {
    static const char short_names[][4] = {"Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Jan", "Feb", "Mar",
                                          "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"};
    if (item >= DAY_1 && item <= DAY_7) return (char *)__weekday_names[item - DAY_1];
    if (item >= MON_1 && item <= MON_12) return (char *)__month_names[item - MON_1];
    if (item >= ABDAY_1 && item <= ABDAY_7) return (char *)short_names[item - ABDAY_1];
    if (item >= ABMON_1 && item <= ABMON_12) return (char *)short_names[7 + item - ABMON_1];
    switch (item) {
    case CODESET: return resolved(locale)->is_utf8 ? "UTF-8" : "US-ASCII";
    case D_T_FMT: return "%a %b %e %H:%M:%S %Y";
    case D_FMT: return "%m/%d/%y";
    case T_FMT: return "%H:%M:%S";
    case T_FMT_AMPM: return "%I:%M:%S %p";
    case AM_STR: return "AM";
    case PM_STR: return "PM";
    case RADIXCHAR: return ".";
    case YESEXPR: return "^[yY]";
    case NOEXPR: return "^[nN]";
    case YESSTR: return "yes";
    case NOSTR: return "no";
    default: return "";
    }
}

char *nl_langinfo(nl_item item) { return nl_langinfo_l(item, current_locale()); }

/* These are the same in every locale. */
struct lconv *localeconv_l(locale_t locale) { return localeconv(); }
float strtof_l(const char *text, char **end, locale_t locale) { return strtof(text, end); }
double strtod_l(const char *text, char **end, locale_t locale) { return strtod(text, end); }
long double strtold_l(const char *text, char **end, locale_t locale) { return strtold(text, end); }
int strcoll_l(const char *a, const char *b, locale_t locale) { return strcoll(a, b); }
int wcscoll_l(const wchar_t *a, const wchar_t *b, locale_t locale) { return wcscoll(a, b); }
size_t strxfrm_l(char *to, const char *from, size_t size, locale_t locale) { return strxfrm(to, from, size); }
size_t wcsxfrm_l(wchar_t *to, const wchar_t *from, size_t size, locale_t locale) { return wcsxfrm(to, from, size); }
int strcasecmp_l(const char *a, const char *b, locale_t locale) { return strcasecmp(a, b); }
int strncasecmp_l(const char *a, const char *b, size_t limit, locale_t locale) { return strncasecmp(a, b, limit); }
char *strerror_l(int error, locale_t locale) { return strerror(error); }

size_t strftime_l(char *text, size_t size, const char *format, const struct tm *date, locale_t locale) {
    return strftime(text, size, format, date);
}
