#include "t/plan/facts.h"

#include "t/support/test.h"

#include <string.h>

static void set_instant(struct json *object, const char *key, int64_t instant_ms)
{
    json_set_string(object, key, instant_ms != 0 ? instant_format(instant_ms).text : NULL);
}

static struct json *describe(const struct plan *plan, struct plan_position position)
{
    struct arena arena = {0};
    struct interval_description description = plan_describe(plan, position, DESCRIBE_SUMMARY, &arena);
    ck_assert_int_eq(description.verdict, plan_verdict(position.datasource, position.index));
    struct json *facts = json_new_object();
    json_set_string(facts, "dataSource", description.datasource);
    json_set_string(facts, "interval", interval_format(description.interval).text);
    json_set_string(facts, "verdict", verdict_names[description.verdict]);
    json_set_string(facts, "code", description.reason_code);
    json_set_string(facts, "setting", description.reason_setting);
    json_set_string(facts, "message", description.reason_message);
    json_set_string(facts, "mode", description.has_work ? task_mode_names[description.mode] : NULL);
    json_set_string(facts, "runner", description.runner);
    json_set_int64(facts, "rank", description.rank);
    json_set_int64(facts, "segments", description.total_segments);
    json_set_int64(facts, "stale", description.stale_segments);
    json_set_int64(facts, "rewriteBytes", description.rewrite_bytes);
    json_set_int64(facts, "failures", description.failures);
    set_instant(facts, "notBefore", description.not_before_ms);
    struct json *losses = json_set(facts, "losses", json_new_array());
    struct loss_summary summary = plan_losses(plan, position, &arena);
    for (size_t i = 0; i < summary.count; i++)
        json_append(losses, json_new_string(summary.items[i].message));
    arena_free(&arena);
    return facts;
}

struct json *facts_of_interval(struct world *world, const char *name, int64_t instant_ms)
{
    world_plan(world);
    const struct datasource_plan *datasource = plan_find(world->plan, name);
    size_t index = datasource != NULL ? plan_seek(datasource, instant_ms) : 0;
    if (datasource == NULL || index == datasource->interval_count ||
        plan_interval(datasource, index).start_ms > instant_ms)
        return json_new_null();
    return describe(world->plan, (struct plan_position){datasource, index});
}

static struct json *describe_task(const struct task_record *task)
{
    struct error err;
    struct json *facts = json_new_object();
    json_set_string(facts, "dataSource", task->datasource);
    json_set_string(facts, "interval", interval_format(task->interval).text);
    json_set_string(facts, "mode", task_mode_names[task->mode]);
    json_set_string(facts, "runner", task->runner);
    json_set_string(facts, "outcome", task_outcome_names[task->outcome]);
    json_set_string(facts, "message", task->error);
    json_set_int64(facts, "slots", task->slots);
    json_set_int64(facts, "segments", task->input_segments);
    json_set_int64(facts, "bytes", task->input_bytes);
    json_set_int64(facts, "request", task->request_id);
    if (task->payload != NULL)
        json_set(facts, "payload", json_parse(task->payload, strlen(task->payload), &err));
    return facts;
}

static void add_count(struct json *counts, const char *key, int64_t count)
{
    json_set_int64(counts, key, json_get_int64(counts, key, 0) + count);
}

static void add_tasks(struct json *facts, const struct history *history)
{
    struct json *tasks = json_set(facts, "tasks", json_new_array());
    struct json *running = json_set(facts, "running", json_new_array());
    struct json *outcomes = json_set(facts, "outcomes", json_new_object());
    for (size_t i = 0; i < history->tasks.count; i++) {
        const struct task_record *task = history->tasks.items[i];
        json_append(tasks, describe_task(task));
        if (task->state == TASK_SETTLED)
            add_count(outcomes, task_outcome_names[task->outcome], 1);
        else
            json_append(running, describe_task(task));
    }
}

static struct json *describe_forecast(const struct forecast *forecast)
{
    struct json *facts = json_new_object();
    json_set_int64(facts, "tasks", forecast->tasks);
    json_set_int64(facts, "rewriteBytes", forecast->rewrite_bytes);
    json_set_int64(facts, "segmentsAfter", forecast->segments_after);
    json_set_int64(facts, "minutes",
                   forecast->duration_ms < 0 ? -1 : (forecast->duration_ms + MINUTE_MS / 2) / MINUTE_MS);
    json_set_bool(facts, "fromHistory", forecast->from_history);
    struct json *fields = json_set(facts, "dropsData", json_new_array());
    for (size_t i = 0; i < forecast->drops_data_count; i++)
        json_append(fields, json_new_string(forecast->drops_data[i]));
    return facts;
}

static void add_datasources(struct json *facts, struct world *world)
{
    struct json *verdicts = json_set(facts, "verdicts", json_new_object());
    struct json *notes = json_set(facts, "notes", json_new_array());
    for (size_t i = 0; i < world->plan->datasource_count; i++) {
        const struct datasource_plan *datasource = world->plan->datasources[i];
        struct account account = history_account(world->history, datasource->name);
        for (size_t k = 0; k < VERDICT_COUNT; k++) {
            if (datasource->by_verdict[k].intervals > 0)
                add_count(verdicts, verdict_names[k], datasource->by_verdict[k].intervals);
        }
        for (size_t k = 0; k < datasource->note_count; k++)
            json_append(notes, json_new_string(datasource->notes[k]));
        add_count(facts, "intervals", (int64_t)datasource->interval_count);
        add_count(facts, "segments", datasource->total.segments);
        add_count(facts, "rows", table_visible_rows(store_table(&world->store, datasource->name), INTERVAL_ETERNITY));
        add_count(facts, "bytesRewritten", account.bytes_rewritten);
        add_count(facts, "bytesIngested", account.bytes_ingested);
    }
}

struct json *facts_of_world(struct world *world)
{
    world_plan(world);
    struct json *facts = json_new_object();
    add_tasks(facts, world->history);
    add_datasources(facts, world);
    struct json *due = json_set(facts, "due", json_new_array());
    for (size_t rank = 1; rank <= world->plan->due_count; rank++)
        json_append(due, describe(world->plan, plan_ranked(world->plan, rank)));
    struct json *answers = json_set(facts, "answers", json_new_array());
    for (size_t i = 0; i < world->answers.count; i++) {
        struct json *answer = json_new_object();
        json_set_bool(answer, "accepted", world->answers.items[i].accepted);
        json_set_string(answer, "message", world->answers.items[i].message);
        json_append(answers, answer);
    }
    world->answers.count = 0;
    json_set(facts, "forecast", describe_forecast(&world->plan->forecast));
    json_set_int64(facts, "slotsUsed", world->plan->slots_used);
    json_set_int64(facts, "peakSlots", world->peak_slots);
    json_set_bool(facts, "workWaits", world->work_waits);
    json_set_bool(facts, "outage", world->history->outage.since_ms != 0);
    return facts;
}

/* A scenario may write a time in any ISO form, and quote only a part of a message. */
static bool text_matches(const struct node *expected, const char *actual)
{
    const char *key = expected->key != NULL ? expected->key : expected->parent->key;
    size_t length = strlen(expected->text);
    struct error err;
    struct interval interval;
    int64_t instant_ms;
    if (text_equal(key, "message") || text_equal(key, "notes") || text_equal(key, "losses"))
        return strstr(actual, expected->text) != NULL;
    if (text_equal(key, "interval") && interval_parse(expected->text, length, &interval, &err))
        return text_equal(interval_format(interval).text, actual);
    if (text_equal(key, "notBefore") && instant_parse(expected->text, length, &instant_ms, &err))
        return text_equal(instant_format(instant_ms).text, actual);
    return text_equal(expected->text, actual);
}

static bool scalar_matches(const struct node *expected, const struct json *actual)
{
    int64_t number;
    int64_t wanted;
    if (json_is_string(actual))
        return text_matches(expected, json_text(actual));
    if (json_is_bool(actual))
        return text_equal(expected->text, json_is_true(actual) ? "true" : "false");
    if (json_is_array(actual))
        number = (int64_t)json_count(actual);
    else if (!json_to_int64(actual, &number))
        return false;
    if (text_starts_with(expected->text, "at most "))
        return text_to_int64(expected->text + strlen("at most "), &wanted) && number <= wanted;
    return text_to_int64(expected->text, &wanted) && number == wanted;
}

static bool shape_matches(const struct node *expected, const struct json *actual)
{
    bool is_tally = text_equal(expected->key, "verdicts") || text_equal(expected->key, "outcomes");
    if (expected->kind == NODE_NULL || json_is_null(actual))
        return expected->kind == NODE_NULL && json_is_null(actual);
    if (expected->kind == NODE_SCALAR)
        return scalar_matches(expected, actual);
    if (expected->kind == NODE_LIST || is_tally)
        return json_count(actual) == expected->count;
    return json_is_object(actual);
}

void facts_check(const struct node *expected, const struct json *actual)
{
    ck_assert_msg(actual != NULL, "%s:%zu: there is no %s", expected->file, expected->line, expected->key);
    if (!shape_matches(expected, actual))
        ck_abort_msg("%s:%zu: %s: expected %s, but it is %.1500s", expected->file, expected->line,
                     expected->key != NULL ? expected->key : "item",
                     expected->kind == NODE_SCALAR ? expected->text : "something else", json_print(actual));
    for (const struct node *child = expected->first; child != NULL; child = child->next) {
        if (expected->kind == NODE_LIST)
            facts_check(child, json_at(actual, child->index));
        else if (!text_equal(child->key, "at"))
            facts_check(child, json_member(actual, child->key));
    }
}
