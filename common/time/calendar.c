#include "common/time/calendar.h"

/* Years are counted from March here, which puts the leap day last and makes every 400 years alike. */
enum {
    ERA_YEARS = 400,
    ERA_DAYS = 146097,
    DAYS_BEFORE_1970 = 719468, /* from 0000-03-01 */
};

static int64_t days_before_year(int64_t year_of_era)
{
    return year_of_era * 365 + year_of_era / 4 - year_of_era / 100;
}

/* From March, the months' lengths repeat every five months, or 153 days. */
static int days_before_month(int months_after_march)
{
    return (153 * months_after_march + 2) / 5;
}

int64_t calendar_days(struct date date)
{
    int64_t year = date.year - (date.month <= 2);
    return floor_div(year, ERA_YEARS) * ERA_DAYS + days_before_year(floor_mod(year, ERA_YEARS)) +
           days_before_month((date.month + 9) % 12) + date.day - 1 - DAYS_BEFORE_1970;
}

struct date calendar_date(int64_t days)
{
    int64_t era = floor_div(days + DAYS_BEFORE_1970, ERA_DAYS);
    int64_t day_of_era = floor_mod(days + DAYS_BEFORE_1970, ERA_DAYS);
    int64_t leap_days = day_of_era / 1460 - day_of_era / 36524 + day_of_era / (ERA_DAYS - 1);
    int64_t year_of_era = (day_of_era - leap_days) / 365;
    int day_of_year = (int)(day_of_era - days_before_year(year_of_era));
    int months_after_march = (5 * day_of_year + 2) / 153;
    int month = (months_after_march + 2) % 12 + 1;
    return (struct date){
        .year = era * ERA_YEARS + year_of_era + (month <= 2),
        .month = month,
        .day = day_of_year - days_before_month(months_after_march) + 1,
    };
}

int calendar_month_days(int64_t year, int month)
{
    static const int lengths[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    return lengths[month - 1] + (month == 2 && year % 4 == 0 && (year % 100 != 0 || year % 400 == 0));
}

int calendar_weekday(int64_t days)
{
    return (int)floor_mod(days + 4, 7);
}
