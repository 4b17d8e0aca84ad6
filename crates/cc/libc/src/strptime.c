/* Reading a date. */
#include "calendar.h"
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define UNKNOWN (-1)
#define SHORT_NAME 3

/* A date that is being read, and what has been said of it that no field holds. */
struct reader {
    const char *at;
    struct tm *date;
    int century, year_of_century, hour_of_12, is_afternoon;
    /* The week of the year, and the weekday on which weeks begin. */
    int week, first_weekday;
    bool has_year, has_month, has_day, has_weekday, has_day_of_year;
};

static void skip_space(struct reader *reader) {
    while (isspace(*reader->at)) reader->at++;
}

/* Reads as many digits as `most` has, and stores their value less `origin`. */
static bool number(struct reader *reader, int least, int most, int origin, int *field) {
    skip_space(reader);
    if (!isdigit(*reader->at)) return false;
    int value = 0;
    for (int left = most; left && 10 * value <= most && isdigit(*reader->at); left /= 10) {
        value = 10 * value + (*reader->at++ - '0');
    }
    if (value < least || value > most) return false;
    *field = value - origin;
    return true;
}

static bool name(struct reader *reader, const char *const *names, int count, int *field) {
    for (int i = 0; i < count; i++) {
        size_t length = strlen(names[i]);
        if (strncasecmp(reader->at, names[i], length) != 0) length = min_size(length, SHORT_NAME);
        if (strncasecmp(reader->at, names[i], length) != 0) continue;
        reader->at += length;
        *field = i;
        return true;
    }
    return false;
}

static bool two_digits(struct reader *reader, int *value) {
    if (!isdigit(reader->at[0]) || !isdigit(reader->at[1])) return false;
    return number(reader, 0, 99, 0, value);
}

static bool offset(struct reader *reader) {
    skip_space(reader);
    char sign = *reader->at++;
    int hours = 0, minutes = 0;
    if (sign != 'Z') {
        if ((sign != '+' && sign != '-') || !two_digits(reader, &hours)) return false;
        reader->at += *reader->at == ':' && isdigit(reader->at[1]);
        if (isdigit(*reader->at) && (!two_digits(reader, &minutes) || minutes > 59)) return false;
    }
    reader->date->tm_gmtoff = (sign == '-' ? -1 : 1) * (hours * HOUR + minutes * 60);
    return true;
}

static bool zone_name(struct reader *reader) {
    skip_space(reader);
    const char *start = reader->at;
    while (isalpha(*reader->at)) reader->at++;
    return reader->at > start;
}

static bool seconds_since_epoch(struct reader *reader) {
    char *end;
    int saved = errno;
    errno = 0;
    time_t time = strtol(reader->at, &end, 10);
    bool is_read = end > reader->at && errno == 0 && localtime_r(&time, reader->date);
    errno = saved;
    reader->at = end;
    return is_read;
}

static bool read_format(struct reader *reader, const char *format);

static bool read_field(struct reader *reader, char letter) {
    struct tm *date = reader->date;
    int ignored;
    switch (letter) {
    case 'a':
    case 'A': return reader->has_weekday = name(reader, __weekday_names, 7, &date->tm_wday);
    case 'b':
    case 'B':
    case 'h': return reader->has_month = name(reader, __month_names, 12, &date->tm_mon);
    case 'c': return read_format(reader, "%a %b %e %T %Y");
    case 'C': return reader->has_year = number(reader, 0, 99, 0, &reader->century);
    case 'd':
    case 'e': return reader->has_day = number(reader, 1, 31, 0, &date->tm_mday);
    case 'D':
    case 'x': return read_format(reader, "%m/%d/%y");
    case 'F': return read_format(reader, "%Y-%m-%d");
    case 'g': return number(reader, 0, 99, 0, &ignored);
    case 'G': return number(reader, 0, 9999, 0, &ignored);
    case 'H':
    case 'k': return reader->hour_of_12 = UNKNOWN, number(reader, 0, 23, 0, &date->tm_hour);
    case 'I':
    case 'l': return number(reader, 1, 12, 0, &reader->hour_of_12);
    case 'j': return reader->has_day_of_year = number(reader, 1, 366, 1, &date->tm_yday);
    case 'm': return reader->has_month = number(reader, 1, 12, 1, &date->tm_mon);
    case 'M': return number(reader, 0, 59, 0, &date->tm_min);
    case 'n':
    case 't': return skip_space(reader), true;
    case 'p': return name(reader, (const char *[]){"AM", "PM"}, 2, &reader->is_afternoon);
    case 'r': return read_format(reader, "%I:%M:%S %p");
    case 'R': return read_format(reader, "%H:%M");
    case 's': return seconds_since_epoch(reader);
    case 'S': return number(reader, 0, 61, 0, &date->tm_sec);
    case 'T':
    case 'X': return read_format(reader, "%H:%M:%S");
    case 'u': return reader->has_weekday = number(reader, 1, 7, 0, &date->tm_wday) && (date->tm_wday %= 7, true);
    case 'U':
    case 'W': return reader->first_weekday = letter == 'W', number(reader, 0, 53, 0, &reader->week);
    case 'V': return number(reader, 1, 53, 0, &ignored);
    case 'w': return reader->has_weekday = number(reader, 0, 6, 0, &date->tm_wday);
    case 'y': return reader->has_year = number(reader, 0, 99, 0, &reader->year_of_century);
    case 'Y':
        reader->century = reader->year_of_century = UNKNOWN;
        return reader->has_year = number(reader, 0, 9999, 1900, &date->tm_year);
    case 'z': return offset(reader);
    case 'Z': return zone_name(reader);
    case '+': return read_format(reader, "%a %b %e %T %Z %Y");
    case '%': return *reader->at++ == '%';
    default: return false;
    }
}

static bool read_format(struct reader *reader, const char *format) {
    for (; *format; format++) {
        if (isspace(*format)) skip_space(reader);
        else if (*format != '%' ? *reader->at++ != *format
                                : !read_field(reader, *(format += 1 + strspn(format + 1, "-_0^#EO"))))
            return false;
    }
    return true;
}

static void settle_year_and_hour(const struct reader *reader) {
    enum { FIRST_YEAR_OF_1900S = 69 };
    int century = reader->century, year = reader->year_of_century;
    if (century == UNKNOWN && year != UNKNOWN) century = year < FIRST_YEAR_OF_1900S ? 20 : 19;
    if (century != UNKNOWN) reader->date->tm_year = 100 * century + (year == UNKNOWN ? 0 : year) - 1900;
    if (reader->hour_of_12 != UNKNOWN) reader->date->tm_hour = reader->hour_of_12 % 12 + 12 * reader->is_afternoon;
}

/* Works out the fields that follow from the others. */
static void settle_day(struct reader *reader) {
    struct tm *date = reader->date;
    long year = 1900L + date->tm_year, new_year = __days_before(year, 0);
    if (reader->week != UNKNOWN && reader->has_weekday && !reader->has_day_of_year) {
        long first_week = floor_remainder(reader->first_weekday - weekday_of(new_year), 7);
        date->tm_yday = first_week + 7 * (reader->week - 1) + floor_remainder(date->tm_wday - reader->first_weekday, 7);
        reader->has_year = reader->has_day_of_year = true;
    }
    if (!reader->has_year && !reader->has_month && !reader->has_day) return;
    if (reader->has_day_of_year) {
        int month = 11;
        while (month && __days_before(year, month) > new_year + date->tm_yday) month--;
        if (!reader->has_month) date->tm_mon = month;
        if (!reader->has_day) date->tm_mday = new_year + date->tm_yday - __days_before(year, month) + 1;
    }
    if (date->tm_mon < 0 || date->tm_mon > 11) return;
    long day = __days_before(year, date->tm_mon) + date->tm_mday - 1;
    if (!reader->has_weekday) date->tm_wday = weekday_of(day);
    if (!reader->has_day_of_year) date->tm_yday = day - new_year;
}

char *strptime(const char *text, const char *format, struct tm *date) {
    struct reader reader = {text, date, UNKNOWN, UNKNOWN, UNKNOWN, .week = UNKNOWN};
    if (!read_format(&reader, format)) return NULL;
    settle_year_and_hour(&reader);
    settle_day(&reader);
    return (char *)reader.at;
}
