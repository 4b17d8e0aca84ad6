/* What dates and time zones share. */
#pragma once
#include "internal.h"
#include <time.h>

#define HOUR 3600L
#define DAY (24 * HOUR)
/* Room for any one conversion of strftime. */
#define LONGEST_DATE_FIELD 64

extern const char *const __weekday_names[7], *const __month_names[12];

static inline long floor_divide(long a, long b) { return a / b - (a % b < 0); }

static inline long floor_remainder(long a, long b) { return a - floor_divide(a, b) * b; }

/* Counts from Sunday. Day 0, the first of 1970, was a Thursday. */
static inline int weekday_of(long day) { return floor_remainder(day + 4, 7); }

/* Days from 1970 to the first of a month, which counts from 0. */
long __days_before(long year, int month);
/* The time that a date stands for in UTC. Its fields may be out of range. */
time_t __seconds_of(const struct tm *date);
