/* zone_rule.h: the POSIX rule that ends a TZif file and governs all time after its last transition,
 * such as "PST8PDT,M3.2.0,M11.1.0". Offsets here are east of UTC, although the text counts westwards. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* When in each year the clocks change. */
struct zone_change {
    enum {
        CHANGE_ON_WEEKDAY,     /* "M3.2.0": `day` is the weekday, and week 5 is the last */
        CHANGE_ON_COMMON_DAY,  /* "J60": from 1, never counting 29 February */
        CHANGE_ON_DAY_OF_YEAR, /* "59": from 0 */
    } kind;
    int64_t month, week, day;
    int64_t time_ms; /* on the clock that ran until then; may lie outside the day */
};

struct zone_rule {
    int64_t standard_offset_ms;
    bool has_summer;
    int64_t summer_offset_ms;
    struct zone_change summer_start, summer_end;
};

/* False if the text is no such rule. */
bool zone_rule_parse(const char *text, size_t length, struct zone_rule *rule);
int64_t zone_rule_offset_ms(const struct zone_rule *rule, int64_t instant_ms);
