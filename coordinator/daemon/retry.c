#include "coordinator/daemon/retry.h"

#include "common/random.h"

#include <string.h>

enum {
    FIRST_WAIT_MS = 200,
    LONGEST_WAIT_MS = 15000
};
/* A server that has answered before may be restarting. One that never has is more likely misspelt. */
enum {
    PATIENCE_MS = 120000,
    FIRST_PATIENCE_MS = 2000
};

bool retry_is_due(const struct retry *retry)
{
    return clock_monotonic_ms() >= retry->not_before;
}

void retry_succeeded(struct retry *retry)
{
    if (retry->link.state == LINK_DOWN)
        log_info("recovered", "%s works again, after %s", retry->name,
                 text_duration(clock_now_ms() - retry->link.since_ms).text);
    if (retry->link.state != LINK_UP)
        *retry = (struct retry){
            .name = retry->name, .link = {.state = LINK_UP, .since_ms = clock_now_ms()}, .has_worked = true};
}

void retry_failed(struct retry *retry, const struct error *err, int64_t longest_ms)
{
    if (retry->link.state != LINK_DOWN || strcmp(retry->link.error.message, err->message) != 0) {
        struct error shown = *err;
        error_wrap(&shown, "%s", retry->name);
        log_failure(err->kind == ERROR_UNAVAILABLE ? LOG_LEVEL_WARNING : LOG_LEVEL_ERROR, "retrying", &shown);
    }
    if (retry->link.state != LINK_DOWN)
        retry->link = (struct link){.state = LINK_DOWN, .since_ms = clock_now_ms()};
    retry->link.error = *err;
    struct random random = random_from_system();
    longest_ms = MIN_OF(longest_ms, LONGEST_WAIT_MS);
    retry->not_before = clock_monotonic_ms() + random_backoff_ms(&random, ++retry->failures, FIRST_WAIT_MS, longest_ms);
}

bool retry_is_hopeless(const struct retry *retry)
{
    if (retry->link.state != LINK_DOWN)
        return false;
    int64_t down_ms = clock_now_ms() - retry->link.since_ms;
    if (retry->link.error.kind != ERROR_UNAVAILABLE)
        return !retry->has_worked || down_ms >= FIRST_PATIENCE_MS;
    return down_ms >= (retry->has_worked ? PATIENCE_MS : FIRST_PATIENCE_MS);
}
