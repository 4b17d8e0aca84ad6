/* Named time zones, and strptime. The dates are old enough for every edition of the database to agree. */
#include "common.h"
#include <time.h>

static void show(const struct tm *date) {
    char text[80];
    strftime(text, sizeof text, "%F %T %z %Z", date);
    printf("%s, summer %d, weekday %d, day %d\n", text, date->tm_isdst, date->tm_wday, date->tm_yday);
}

static void zones(void) {
    static const char *const names[] = {"Europe/London", ":America/New_York", "Australia/Lord_Howe", "Asia/Kolkata",
                                        "America/Sao_Paulo", "Pacific/Apia", "Etc/GMT+5", "UTC"};
    EACH(i, names) {
        setenv("TZ", names[i], 1);
        tzset();
        for (int j = 0; j < 60; j++) {
            struct tm date;
            show(localtime_r(&(time_t){random_bits() % 1700000000}, &date));
            SHOW(mktime(&date));
        }
    }
    setenv("TZ", "America/New_York", 1);
    tzset();
    printf("%s %s %ld %d\n", tzname[0], tzname[1], timezone, daylight);
    /* An hour that was skipped, one that came twice, and one in winter. */
    static const struct tm odd[] = {{0, 30, 2, 14, 2, 121}, {0, 30, 1, 7, 10, 121}, {0, 0, 12, 1, 0, 100}};
    EACH(i, odd) {
        for (int is_summer = 0; is_summer <= 1; is_summer++) {
            struct tm date = odd[i];
            date.tm_isdst = is_summer;
            SHOW(mktime(&date));
            show(&date);
        }
    }
    show(localtime(&(time_t){-3000000000}));
}

static void reading(void) {
    static const char *const cases[][2] = {
        {"2015-03-05T23:51:47Z", "%Y-%m-%dT%H:%M:%SZ"}, {"Tue, 29 feb 2000 rest", "%a, %d %b %Y"},
        {"12/31/68 12:05 am", "%D %I:%M %p"}, {"1/2/69", "%x"}, {"19 99 060", "%C %y %j"}, {"2024 10 Monday", "%Y %U %A"},
        {"2024 10 0", "%Y %W %w"}, {"20240229", "%Y%m%d"}, {"+05:30", "%z"}, {"-0800", "%z"}, {"86400", "%s"},
        {"Sun Sep  9 01:46:40 2001", "%c"}, {"5 %  x", "%e%n%% x"}, {"2024-13-01", "%F"}, {"24:00", "%R"},
        {"Marc", "%B"}, {"", "%d"}, {"7", "%"}, {"11:59:60 PM", "%r"}, {"99", "%Oy"},
    };
    EACH(i, cases) {
        struct tm date = {0};
        const char *rest = strptime(cases[i][0], cases[i][1], &date);
        printf("%s: ", cases[i][0]);
        if (!rest) puts("refused");
        else printf("'%s' %d-%d-%d %d:%d:%d %d %d %ld\n", rest, date.tm_year, date.tm_mon, date.tm_mday, date.tm_hour,
                    date.tm_min, date.tm_sec, date.tm_wday, date.tm_yday, date.tm_gmtoff);
    }
}

int main(void) {
    zones();
    reading();
}
