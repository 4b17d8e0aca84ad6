/* What a POSIX rule says of a time zone. */
#pragma once
#include "calendar.h"

#define LONGEST_NAME 15

enum season { STANDARD, SUMMER };

/* When a season begins. */
struct change {
    /* 'M' for a weekday of a month, 'J' for a day of a common year, and otherwise a day of the year from 0. */
    char form;
    int month, week, day;
    long time;
};

struct time_rule {
    bool has_summer;
    char names[2][LONGEST_NAME + 1];
    /* Seconds east of Greenwich. */
    long offsets[2];
    struct change changes[2];
};

bool __parse_time_rule(const char *text, struct time_rule *rule);
enum season __season_at(time_t time, const struct time_rule *rule);
