#include "segment/interval.h"

#include "common/time/period.h"

#include <string.h>

/* One side of the slash. */
struct side {
    bool is_period;
    struct period period;
    int64_t instant_ms;
};

static bool parse_side(const char *text, size_t length, struct side *side, struct error *err)
{
    side->is_period = length > 0 && (text[0] == 'P' || text[0] == 'p');
    return side->is_period ? period_parse(text, length, &side->period, err)
                           : instant_parse(text, length, &side->instant_ms, err);
}

bool interval_parse(const char *text, size_t length, struct interval *interval, struct error *err)
{
    int quoted = length < 100 ? (int)length : 100;
    const char *slash = memchr(text, '/', length);
    struct side start = {0};
    struct side end = {0};
    if (slash != NULL && (!parse_side(text, (size_t)(slash - text), &start, err) ||
                          !parse_side(slash + 1, (size_t)(text + length - slash - 1), &end, err)))
        return error_wrap(err, "interval \"%.*s\"", quoted, text);
    if (slash == NULL || (start.is_period && end.is_period)) {
        error_set(err, ERROR_CORRUPT, "\"%.*s\" is not an interval", quoted, text);
        return error_hint(err, "write it like 2024-03-01/2024-03-02 or 2024-03-01/P1D");
    }
    interval->start_ms = start.is_period ? period_add(&start.period, -1, end.instant_ms, NULL) : start.instant_ms;
    interval->end_ms = end.is_period ? period_add(&end.period, 1, start.instant_ms, NULL) : end.instant_ms;
    if (interval->end_ms < interval->start_ms)
        return error_set(err, ERROR_CORRUPT, "interval \"%.*s\" ends before it starts", quoted, text);
    return true;
}

struct interval_text interval_format(struct interval interval)
{
    struct interval_text result;
    char *slash = stpcpy(result.text, instant_format(interval.start_ms).text);
    *slash = '/';
    stpcpy(slash + 1, instant_format(interval.end_ms).text);
    return result;
}
