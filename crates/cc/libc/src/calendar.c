/* Dates in UTC, and dates as text. */
#include "calendar.h"
#include <limits.h>
#include <stdio.h>
#include <string.h>

const char *const __weekday_names[] = {"Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"};
const char *const __month_names[] = {"January", "February", "March",     "April",   "May",      "June",
                                     "July",    "August",   "September", "October", "November", "December"};

static long leap_days_before(long year) {
    return floor_divide(year - 1, 4) - floor_divide(year - 1, 100) + floor_divide(year - 1, 400);
}

long __days_before(long year, int month) {
    static const short in_common_year[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334};
    return 365 * (year - 1970) + leap_days_before(year + (month > 1)) - leap_days_before(1970) + in_common_year[month];
}

struct tm *gmtime_r(const time_t *time, struct tm *date) {
    long days = floor_divide(*time, DAY), seconds = floor_remainder(*time, DAY);
    long year = 1970 + floor_divide(days * 400, 146097) + 1;
    while (__days_before(year, 0) > days) year--;
    if (year - 1900 < INT_MIN || year - 1900 > INT_MAX) return errno = EOVERFLOW, NULL;
    int month = 11;
    while (__days_before(year, month) > days) month--;
    *date = (struct tm){
        .tm_sec = seconds % 60,
        .tm_min = seconds / 60 % 60,
        .tm_hour = seconds / 3600,
        .tm_mday = days - __days_before(year, month) + 1,
        .tm_mon = month,
        .tm_year = year - 1900,
        .tm_wday = weekday_of(days),
        .tm_yday = days - __days_before(year, 0),
        .tm_zone = "UTC",
    };
    return date;
}

struct tm *gmtime(const time_t *time) {
    static struct tm date;
    return gmtime_r(time, &date);
}

time_t __seconds_of(const struct tm *date) {
    long year = 1900L + date->tm_year + floor_divide(date->tm_mon, 12);
    long days = __days_before(year, floor_remainder(date->tm_mon, 12)) + date->tm_mday - 1;
    return days * DAY + date->tm_hour * 3600L + date->tm_min * 60L + date->tm_sec;
}

time_t timegm(struct tm *date) {
    time_t time = __seconds_of(date);
    return gmtime_r(&time, date) ? time : -1;
}

/* An ISO 8601 week belongs to the year of its Thursday. */
static int iso_week(const struct tm *date, long *year) {
    *year = 1900L + date->tm_year;
    long thursday = __days_before(*year, 0) + date->tm_yday - (date->tm_wday + 6) % 7 + 3;
    *year += (thursday >= __days_before(*year + 1, 0)) - (thursday < __days_before(*year, 0));
    return (thursday - __days_before(*year, 0)) / 7 + 1;
}

static const char *name_of(const char *const *names, unsigned count, unsigned index) {
    return index < count ? names[index] : "?";
}

/* Formats one conversion as snprintf would. */
static size_t format_field(char *text, size_t size, char letter, const struct tm *date) {
    long year = 1900L + date->tm_year, iso_year;
    int week = iso_week(date, &iso_year), hour12 = (date->tm_hour + 11) % 12 + 1;
    switch (letter) {
    case 'a': return snprintf(text, size, "%.3s", name_of(__weekday_names, 7, date->tm_wday));
    case 'A': return snprintf(text, size, "%s", name_of(__weekday_names, 7, date->tm_wday));
    case 'b':
    case 'h': return snprintf(text, size, "%.3s", name_of(__month_names, 12, date->tm_mon));
    case 'B': return snprintf(text, size, "%s", name_of(__month_names, 12, date->tm_mon));
    case 'c': return strftime(text, size, "%a %b %e %T %Y", date);
    case 'C': return snprintf(text, size, "%02ld", floor_divide(year, 100));
    case 'd': return snprintf(text, size, "%02d", date->tm_mday);
    case 'D':
    case 'x': return strftime(text, size, "%m/%d/%y", date);
    case 'e': return snprintf(text, size, "%2d", date->tm_mday);
    case 'F': return strftime(text, size, "%Y-%m-%d", date);
    case 'g': return snprintf(text, size, "%02ld", floor_remainder(iso_year, 100));
    case 'G': return snprintf(text, size, "%ld", iso_year);
    case 'H': return snprintf(text, size, "%02d", date->tm_hour);
    case 'I': return snprintf(text, size, "%02d", hour12);
    case 'j': return snprintf(text, size, "%03d", date->tm_yday + 1);
    case 'k': return snprintf(text, size, "%2d", date->tm_hour);
    case 'l': return snprintf(text, size, "%2d", hour12);
    case 'm': return snprintf(text, size, "%02d", date->tm_mon + 1);
    case 'M': return snprintf(text, size, "%02d", date->tm_min);
    case 'n': return snprintf(text, size, "\n");
    case 'p': return snprintf(text, size, date->tm_hour < 12 ? "AM" : "PM");
    case 'r': return strftime(text, size, "%I:%M:%S %p", date);
    case 'R': return strftime(text, size, "%H:%M", date);
    case 's': return snprintf(text, size, "%ld", mktime((struct tm[]){*date}));
    case 'S': return snprintf(text, size, "%02d", date->tm_sec);
    case 't': return snprintf(text, size, "\t");
    case 'T':
    case 'X': return strftime(text, size, "%H:%M:%S", date);
    case 'u': return snprintf(text, size, "%d", date->tm_wday ? date->tm_wday : 7);
    case 'U': return snprintf(text, size, "%02d", (date->tm_yday + 7 - date->tm_wday) / 7);
    case 'V': return snprintf(text, size, "%02d", week);
    case 'w': return snprintf(text, size, "%d", date->tm_wday);
    case 'W': return snprintf(text, size, "%02d", (date->tm_yday + 7 - (date->tm_wday + 6) % 7) / 7);
    case 'y': return snprintf(text, size, "%02ld", floor_remainder(year, 100));
    case 'Y': return snprintf(text, size, "%ld", year);
    case 'v': return strftime(text, size, "%e-%b-%Y", date);
    case '+': return strftime(text, size, "%a %b %e %T %Z %Y", date);
    case 'z': return snprintf(text, size, "%+05ld", date->tm_gmtoff / HOUR * 100 + date->tm_gmtoff % HOUR / 60);
    case 'Z': return snprintf(text, size, "%.32s", date->tm_zone ? date->tm_zone : tzname[date->tm_isdst > 0]);
    default: return snprintf(text, size, "%c", letter);
    }
}

/* Pads a number as a flag asks: '-' for not at all, '_' for spaces and '0' for zeros. Returns its new length. */
static size_t repad(char *field, size_t length, char flag) {
    if (strspn(field, " 0123456789") != length) return length;
    size_t padding = min_size(strspn(field, " 0"), length - 1);
    if (flag == '-') memmove(field, field + padding, length -= padding);
    else memset(field, flag == '_' ? ' ' : '0', padding);
    return length;
}

size_t strftime(char *text, size_t size, const char *format, const struct tm *date) {
    size_t length = 0;
    for (; *format; format++) {
        char field[LONGEST_DATE_FIELD];
        size_t field_length = 1;
        field[0] = *format;
        if (*format == '%' && format[1]) {
            char flag = strchr("-_0", format[1]) && format[2] ? *++format : 0;
            format += 1 + ((format[1] == 'E' || format[1] == 'O') && format[2]);
            field_length = format_field(field, sizeof field, *format, date);
            if (flag && field_length) field_length = repad(field, field_length, flag);
        }
        if (length + field_length >= size) return 0;
        memcpy(text + length, field, field_length);
        length += field_length;
    }
    if (size) text[length] = 0;
    return length;
}

char *asctime_r(const struct tm *date, char *text) {
    return strftime(text, 26, "%c\n", date) ? text : (errno = EOVERFLOW, NULL);
}

char *asctime(const struct tm *date) {
    static char text[26];
    return asctime_r(date, text);
}

char *ctime_r(const time_t *time, char *text) {
    struct tm date;
    return localtime_r(time, &date) ? asctime_r(&date, text) : NULL;
}

char *ctime(const time_t *time) {
    static char text[26];
    return ctime_r(time, text);
}
