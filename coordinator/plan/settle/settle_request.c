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

static void set_pause(struct history *history, const char *datasource, struct pause pause)
{
    struct account account = history_account(history, datasource);
    account.pause = pause;
    history_put_account(history, &account);
}

static const char *name_paused(const struct request *request)
{
    return request->datasource[0] == '\0' ? "all datasources" : request->datasource;
}

static struct answer begin_pause(const struct request *request, struct history *history, struct arena *arena)
{
    set_pause(history, request->datasource,
              (struct pause){.is_set = true,
                             .request_id = request->id,
                             .since_ms = request->created_ms,
                             .until_ms = request->until_ms,
                             .author = request->author != NULL ? request->author : request->sender,
                             .reason = request->reason});
    const char *until =
        request->until_ms != 0 ? arena_printf(arena, " until %s", instant_format(request->until_ms).text) : "";
    return (struct answer){request->id, true,
                           arena_printf(arena, "paused %s%s; running tasks go on", name_paused(request), until)};
}

static struct answer resume(const struct request *request, struct history *history, struct arena *arena)
{
    set_pause(history, request->datasource, (struct pause){0});
    for (size_t i = 0; request->datasource[0] == '\0' && i < history->accounts.count; i++)
        set_pause(history, history->accounts.items[i].datasource, (struct pause){0});
    bool still_held = history_find_pause(history, "", request->created_ms) != NULL;
    return (struct answer){
        request->id, true,
        arena_printf(arena, "resumed %s%s", name_paused(request),
                     still_held ? ", but all datasources are paused; `tampctl resume` with no name ends that" : "")};
}

struct answer settle_request(const struct request *request, struct history *history, struct arena *arena)
{
    if (request->kind == REQUEST_RETRY)
        return retry(request, history, arena);
    return request->kind == REQUEST_PAUSE ? begin_pause(request, history, arena) : resume(request, history, arena);
}

void settle_withdrawal(int64_t request_id, struct history *history)
{
    history_remove_request(history, request_id);
    /* A declined task goes to the next runner with the run's overrides only while its interval status names it. */
    for (size_t i = 0; i < history->tasks.count; i++) {
        const struct task_record *task = history->tasks.items[i];
        if (task->request_id != request_id || task->outcome != OUTCOME_DECLINED)
            continue;
        size_t count;
        const struct interval_status *found =
            history_find_interval_statuses(history, task->datasource, task->interval, &count);
        if (found == NULL || !text_equal(found->task_id, task->id))
            continue;
        struct interval_status status = *found;
        status.task_id = NULL;
        history_put_interval_status(history, &status);
    }
}
