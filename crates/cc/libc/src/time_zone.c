/* Local time, by a POSIX rule in TZ such as "CET-1CEST,M3.5.0,M10.5.0/3". There is no database of named zones. */
#include "calendar.h"
#include <ctype.h>
#include <err.h>
#include <stdlib.h>
#include <string.h>

#define LONGEST_NAME 15
/* The rule of the United States, for a zone that has summer time and does not say when. */
#define DEFAULT_CHANGES ",M3.2.0,M11.1.0"

enum season { STANDARD, SUMMER };

/* When a season begins. */
struct change {
    /* 'M' for a weekday of a month, 'J' for a day of a common year, and otherwise a day of the year from 0. */
    char form;
    int month, week, day;
    long time;
};

struct zone {
    bool has_summer;
    char names[2][LONGEST_NAME + 1];
    /* Seconds east of Greenwich. */
    long offsets[2];
    struct change changes[2];
};

static char names[2][LONGEST_NAME + 1] = {"UTC", "UTC"};
char *tzname[2] = {names[STANDARD], names[SUMMER]};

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

static bool parse_zone(const char *text, struct zone *zone) {
    if (!parse_name(&text, zone->names[STANDARD]) || !parse_offset(&text, &zone->offsets[STANDARD])) return false;
    strcpy(zone->names[SUMMER], zone->names[STANDARD]);
    zone->has_summer = *text;
    if (!zone->has_summer) return true;
    if (!parse_name(&text, zone->names[SUMMER])) return false;
    zone->offsets[SUMMER] = zone->offsets[STANDARD] + HOUR;
    if (*text && *text != ',' && !parse_offset(&text, &zone->offsets[SUMMER])) return false;
    if (!*text) text = DEFAULT_CHANGES;
    return parse_change(&text, &zone->changes[SUMMER]) && parse_change(&text, &zone->changes[STANDARD]) && !*text;
}

static const char *rule_in_force(void) {
    const char *rule = getenv("TZ");
    if (!rule) return "UTC0";
    eat(&rule, ':');
    if (!*rule || strcmp(rule, "UTC") == 0 || strcmp(rule, "Etc/UTC") == 0) return "UTC0";
    return strcmp(rule, "GMT") == 0 || strcmp(rule, "Etc/GMT") == 0 ? "GMT0" : rule;
}

static bool load_zone(struct zone *zone) {
    if (!parse_zone(rule_in_force(), zone)) {
        warnx("TZ=%s: there are no time zone files; give a POSIX rule, such as GMT0BST,M3.5.0/1,M10.5.0", getenv("TZ"));
        errno = EINVAL;
        return false;
    }
    for (enum season season = STANDARD; season <= SUMMER; season++) strcpy(names[season], zone->names[season]);
    return true;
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
static time_t start_of(enum season season, const struct zone *zone, long year) {
    const struct change *change = &zone->changes[season];
    return day_of_change(change, year) * DAY + change->time - zone->offsets[!season];
}

static enum season season_at(time_t time, const struct zone *zone) {
    struct tm date;
    if (!zone->has_summer || !gmtime_r(&time, &date)) return STANDARD;
    time_t start = start_of(SUMMER, zone, 1900L + date.tm_year);
    time_t end = start_of(STANDARD, zone, 1900L + date.tm_year);
    /* South of the equator, summer spans the new year. */
    return (start < end ? time >= start && time < end : time >= start || time < end) ? SUMMER : STANDARD;
}

static struct tm *date_in(const struct zone *zone, time_t time, struct tm *date) {
    enum season season = season_at(time, zone);
    if (__builtin_add_overflow(time, zone->offsets[season], &time)) return errno = EOVERFLOW, NULL;
    if (!gmtime_r(&time, date)) return NULL;
    date->tm_isdst = season == SUMMER;
    date->tm_gmtoff = zone->offsets[season];
    date->tm_zone = names[season];
    return date;
}

void tzset(void) { load_zone(&(struct zone){0}); }

struct tm *localtime_r(const time_t *time, struct tm *date) {
    struct zone zone;
    return load_zone(&zone) ? date_in(&zone, *time, date) : NULL;
}

struct tm *localtime(const time_t *time) {
    static struct tm date;
    return localtime_r(time, &date);
}

time_t mktime(struct tm *date) {
    struct zone zone;
    if (!load_zone(&zone)) return -1;
    time_t time = __seconds_of(date);
    enum season season = STANDARD;
    if (zone.has_summer && date->tm_isdst) {
        season = date->tm_isdst > 0 ? SUMMER : season_at(time - zone.offsets[SUMMER], &zone);
    }
    time -= zone.offsets[season];
    return date_in(&zone, time, date) ? time : -1;
}
