/* calendar.h: the proleptic Gregorian calendar with a year 0, counted in days from 1970-01-01. Knows no zones. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct date {
    int64_t year;
    int month; /* 1 to 12 */
    int day;   /* from 1 */
};

/* Division that rounds down, also below zero. `divisor` is above 0. */
static inline int64_t floor_div(int64_t value, int64_t divisor)
{
    return value / divisor - (value % divisor < 0);
}

static inline int64_t floor_mod(int64_t value, int64_t divisor)
{
    int64_t rest = value % divisor;
    return rest < 0 ? rest + divisor : rest;
}

int64_t calendar_days(struct date date);
struct date calendar_date(int64_t days);
int calendar_month_days(int64_t year, int month);
/* 0 is Sunday. */
int calendar_weekday(int64_t days);
