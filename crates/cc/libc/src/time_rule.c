/* POSIX's rules for a time zone, such as "CET-1CEST,M3.5.0,M10.5.0/3". */
#include "time_rule.h"
#include <ctype.h>
#include <string.h>

/* The rule of the United States, for a zone that has summer time and does not say when. */
#define DEFAULT_CHANGES ",M3.2.0,M11.1.0"

static bool eat(const char **text, char c) { return **text == c && ++*text; }

static bool parse_number(const char **text, int least, int most, int *number) {
    if (!isdigit(**text)) return false;
    for (*number = 0; isdigit(**text) && *number <= most; ++*text) *number = 10 * *number + (**text - '0');
    return *number >= least && *number <= most;
}

static bool parse_name(const char **text, char *name) {
    bool quoted = eat(text, '<');
    size_t length = 0;
    while (quoted ? **text && **text != '>' : isalpha(**text)) {
        if (length == LONGEST_NAME) return false;
        name[length++] = *(*text)++;
    }
    name[length] = 0;
    return length >= 3 && (!quoted || eat(text, '>'));
}

static bool parse_time(const char **text, long *time) {
    enum { HOURS_IN_A_WEEK = 168 };
    int sign = !eat(text, '+') && eat(text, '-') ? -1 : 1;
    int hours, minutes = 0, seconds = 0;
    if (!parse_number(text, 0, HOURS_IN_A_WEEK - 1, &hours)) return false;
    if (eat(text, ':') && !parse_number(text, 0, 59, &minutes)) return false;
    if (eat(text, ':') && !parse_number(text, 0, 59, &seconds)) return false;
    *time = sign * (hours * HOUR + minutes * 60 + seconds);
    return true;
}

/* TZ counts westwards. */
static bool parse_offset(const char **text, long *offset) {
    if (!parse_time(text, offset)) return false;
    *offset = -*offset;
    return true;
}

static bool parse_change(const char **text, struct change *change) {
    if (!eat(text, ',')) return false;
    *change = (struct change){.form = **text, .time = 2 * HOUR};
    bool has_day = eat(text, 'M') ? parse_number(text, 1, 12, &change->month) && eat(text, '.') &&
                                        parse_number(text, 1, 5, &change->week) && eat(text, '.') &&
                                        parse_number(text, 0, 6, &change->day)
                                  : parse_number(text, eat(text, 'J'), 365, &change->day);
    return has_day && (!eat(text, '/') || parse_time(text, &change->time));
}

bool __parse_time_rule(const char *text, struct time_rule *rule) {
    if (!parse_name(&text, rule->names[STANDARD]) || !parse_offset(&text, &rule->offsets[STANDARD])) return false;
    strcpy(rule->names[SUMMER], rule->names[STANDARD]);
    rule->has_summer = *text;
    if (!rule->has_summer) return true;
    if (!parse_name(&text, rule->names[SUMMER])) return false;
    rule->offsets[SUMMER] = rule->offsets[STANDARD] + HOUR;
    if (*text && *text != ',' && !parse_offset(&text, &rule->offsets[SUMMER])) return false;
    if (!*text) text = DEFAULT_CHANGES;
    return parse_change(&text, &rule->changes[SUMMER]) && parse_change(&text, &rule->changes[STANDARD]) && !*text;
}

static long day_of_change(const struct change *change, long year) {
    enum { MARCH = 2, FIRST_OF_MARCH = 60 };
    if (change->form == 'J' && change->day >= FIRST_OF_MARCH) {
        return __days_before(year, MARCH) + change->day - FIRST_OF_MARCH;
    }
    if (change->form != 'M') return __days_before(year, 0) + change->day - (change->form == 'J');
    long first = __days_before(year, change->month - 1);
    long next_month = __days_before(year + change->month / 12, change->month % 12);
    long day = first + floor_remainder(change->day - weekday_of(first), 7) + 7 * (change->week - 1);
    return day < next_month ? day : day - 7;
}

/* A change is given in the local time of the season that it ends. */
static time_t start_of(enum season season, const struct time_rule *rule, long year) {
    const struct change *change = &rule->changes[season];
    return day_of_change(change, year) * DAY + change->time - rule->offsets[!season];
}

enum season __season_at(time_t time, const struct time_rule *rule) {
    struct tm date;
    if (!rule->has_summer || !gmtime_r(&time, &date)) return STANDARD;
    time_t start = start_of(SUMMER, rule, 1900L + date.tm_year);
    time_t end = start_of(STANDARD, rule, 1900L + date.tm_year);
    /* South of the equator, summer spans the new year. */
    return (start < end ? time >= start && time < end : time >= start || time < end) ? SUMMER : STANDARD;
}
