/* settle_request.c: the commands that only change the history. */
#include "coordinator/plan/settle/settle.h"

#include <string.h>

static struct answer retry(const struct request *request, struct history *history, struct arena *arena)
{
    size_t lifted = 0;
    for (size_t i = history->statuses.count; i-- > 0;) {
        const struct interval_status *status = &history->statuses.items[i];
        if ((request->datasource[0] != '\0' && strcmp(status->datasource, request->datasource) != 0) ||
            !interval_overlaps(status->interval, request->interval))
            continue;
        lifted += status->outcome != OUTCOME_SUCCEEDED || status->finding != NULL || status->hold != HOLD_NONE;
        /* What remains sends a failed interval to the head of the queue. */
        struct interval_status kept = {.datasource = status->datasource,
                                       .interval = status->interval,
                                       .outcome = status->outcome,
                                       .task_id = status->task_id,
                                       .config_hash = status->config_hash,
                                       .minor_touched = status->minor_touched};
        history_put_interval_status(history, &kept);
    }
    history->outage.next_probe_ms = 0;
    const char *message = lifted == 0 ? "nothing there was quarantined or backing off"
                                      : arena_printf(arena, "cleared the failures of %zu %s", lifted,
                                                     lifted == 1 ? "interval" : "intervals");
    return (struct answer){request->id, true, message};
}

static void set_paused(struct history *history, const char *datasource, bool paused)
{
    struct account account = history_account(history, datasource);
    account.paused = paused;
    history_put_account(history, &account);
}

struct answer settle_request(const struct request *request, struct history *history, struct arena *arena)
{
    if (request->kind == REQUEST_RETRY)
        return retry(request, history, arena);
    bool for_all = request->datasource[0] == '\0';
    const char *whom = for_all ? "all datasources" : request->datasource;
    set_paused(history, request->datasource, request->kind == REQUEST_PAUSE);
    if (request->kind == REQUEST_PAUSE)
        return (struct answer){request->id, true, arena_printf(arena, "paused %s; running tasks go on", whom)};
    for (size_t i = 0; for_all && i < history->accounts.count; i++)
        set_paused(history, history->accounts.items[i].datasource, false);
    bool still_held = history_account(history, "").paused;
    return (struct answer){
        request->id, true,
        arena_printf(arena, "resumed %s%s", whom,
                     still_held ? ", but all datasources are paused; `tampctl resume` with no name ends that" : "")};
}
