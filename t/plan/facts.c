#include "t/plan/facts.h"

#include "t/support/test.h"

#include <string.h>

static void set_instant(cJSON *object, const char *key, int64_t instant_ms)
{
    json_set_string(object, key, instant_ms != 0 ? instant_format(instant_ms).text : NULL);
}

static cJSON *describe(const struct plan *plan, struct plan_position position)
{
    struct arena arena = {0};
    struct interval_description description = plan_describe(plan, position, DESCRIBE_SUMMARY, &arena);
    ck_assert_int_eq(description.verdict, plan_verdict(position.datasource, position.index));
    cJSON *facts = cJSON_CreateObject();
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
    arena_free(&arena);
    return facts;
}

cJSON *facts_of_interval(struct world *world, const char *name, int64_t instant_ms)
{
    world_plan(world);
    const struct datasource_plan *datasource = plan_find(world->plan, name);
    size_t index = datasource != NULL ? plan_seek(datasource, instant_ms) : 0;
    if (datasource == NULL || index == datasource->interval_count ||
        plan_interval(datasource, index).start_ms > instant_ms)
        return cJSON_CreateNull();
    return describe(world->plan, (struct plan_position){datasource, index});
}

static cJSON *describe_task(const struct task_record *task)
{
    struct error err;
    cJSON *facts = cJSON_CreateObject();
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

static void add_count(cJSON *counts, const char *key, int64_t count)
{
    json_set_int64(counts, key, json_get_int64(counts, key, 0) + count);
}

static void add_tasks(cJSON *facts, const struct history *history)
{
    cJSON *tasks = json_set(facts, "tasks", cJSON_CreateArray());
    cJSON *running = json_set(facts, "running", cJSON_CreateArray());
    cJSON *outcomes = json_set(facts, "outcomes", cJSON_CreateObject());
    for (size_t i = 0; i < history->tasks.count; i++) {
        const struct task_record *task = history->tasks.items[i];
        cJSON_AddItemToArray(tasks, describe_task(task));
        if (task->state == TASK_SETTLED)
            add_count(outcomes, task_outcome_names[task->outcome], 1);
        else
            cJSON_AddItemToArray(running, describe_task(task));
    }
}

static cJSON *describe_forecast(const struct forecast *forecast)
{
    cJSON *facts = cJSON_CreateObject();
    json_set_int64(facts, "tasks", forecast->tasks);
    json_set_int64(facts, "rewriteBytes", forecast->rewrite_bytes);
    json_set_int64(facts, "segmentsAfter", forecast->segments_after);
    json_set_int64(facts, "minutes",
                   forecast->duration_ms < 0 ? -1 : (forecast->duration_ms + MINUTE_MS / 2) / MINUTE_MS);
    json_set_bool(facts, "fromHistory", forecast->from_history);
    cJSON *fields = json_set(facts, "dropsData", cJSON_CreateArray());
    for (size_t i = 0; i < forecast->drops_data_count; i++)
        cJSON_AddItemToArray(fields, json_new_string(forecast->drops_data[i]));
    return facts;
}

static void add_datasources(cJSON *facts, struct world *world)
{
    cJSON *verdicts = json_set(facts, "verdicts", cJSON_CreateObject());
    cJSON *notes = json_set(facts, "notes", cJSON_CreateArray());
    for (size_t i = 0; i < world->plan->datasource_count; i++) {
        const struct datasource_plan *datasource = world->plan->datasources[i];
        struct account account = history_account(world->history, datasource->name);
        for (size_t k = 0; k < VERDICT_COUNT; k++) {
            if (datasource->by_verdict[k].intervals > 0)
                add_count(verdicts, verdict_names[k], datasource->by_verdict[k].intervals);
        }
        for (size_t k = 0; k < datasource->note_count; k++)
            cJSON_AddItemToArray(notes, json_new_string(datasource->notes[k]));
        add_count(facts, "intervals", (int64_t)datasource->interval_count);
        add_count(facts, "segments", datasource->total.segments);
        add_count(facts, "rows", table_visible_rows(store_table(&world->store, datasource->name), INTERVAL_ETERNITY));
        add_count(facts, "bytesRewritten", account.bytes_rewritten);
        add_count(facts, "bytesIngested", account.bytes_ingested);
    }
}

cJSON *facts_of_world(struct world *world)
{
    world_plan(world);
    cJSON *facts = cJSON_CreateObject();
    add_tasks(facts, world->history);
    add_datasources(facts, world);
    cJSON *due = json_set(facts, "due", cJSON_CreateArray());
    for (size_t rank = 1; rank <= world->plan->due_count; rank++)
        cJSON_AddItemToArray(due, describe(world->plan, plan_ranked(world->plan, rank)));
    cJSON *answers = json_set(facts, "answers", cJSON_CreateArray());
    for (size_t i = 0; i < world->answers.count; i++) {
        cJSON *answer = cJSON_CreateObject();
        json_set_bool(answer, "accepted", world->answers.items[i].accepted);
        json_set_string(answer, "message", world->answers.items[i].message);
        cJSON_AddItemToArray(answers, answer);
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
    if (text_equal(key, "message") || text_equal(key, "notes"))
        return strstr(actual, expected->text) != NULL;
    if (text_equal(key, "interval") && interval_parse(expected->text, length, &interval, &err))
        return text_equal(interval_format(interval).text, actual);
    if (text_equal(key, "notBefore") && instant_parse(expected->text, length, &instant_ms, &err))
        return text_equal(instant_format(instant_ms).text, actual);
    return text_equal(expected->text, actual);
}

static bool scalar_matches(const struct node *expected, const cJSON *actual)
{
    int64_t number;
    int64_t wanted;
    if (cJSON_IsString(actual))
        return text_matches(expected, actual->valuestring);
    if (cJSON_IsBool(actual))
        return text_equal(expected->text, cJSON_IsTrue(actual) ? "true" : "false");
    if (cJSON_IsArray(actual))
        number = cJSON_GetArraySize(actual);
    else if (!json_to_int64(actual, &number))
        return false;
    if (text_starts_with(expected->text, "at most "))
        return text_to_int64(expected->text + strlen("at most "), &wanted) && number <= wanted;
    return text_to_int64(expected->text, &wanted) && number == wanted;
}

static bool shape_matches(const struct node *expected, const cJSON *actual)
{
    bool is_tally = text_equal(expected->key, "verdicts") || text_equal(expected->key, "outcomes");
    if (expected->kind == NODE_NULL || cJSON_IsNull(actual))
        return expected->kind == NODE_NULL && cJSON_IsNull(actual);
    if (expected->kind == NODE_SCALAR)
        return scalar_matches(expected, actual);
    if (expected->kind == NODE_LIST || is_tally)
        return (size_t)cJSON_GetArraySize(actual) == expected->count;
    return cJSON_IsObject(actual);
}

void facts_check(const struct node *expected, const cJSON *actual)
{
    ck_assert_msg(actual != NULL, "%s:%zu: there is no %s", expected->file, expected->line, expected->key);
    if (!shape_matches(expected, actual))
        ck_abort_msg("%s:%zu: %s: expected %s, but it is %.1500s", expected->file, expected->line,
                     expected->key != NULL ? expected->key : "item",
                     expected->kind == NODE_SCALAR ? expected->text : "something else", json_print(actual));
    for (const struct node *child = expected->first; child != NULL; child = child->next) {
        if (expected->kind == NODE_LIST)
            facts_check(child, cJSON_GetArrayItem(actual, (int)child->index));
        else if (!text_equal(child->key, "at"))
            facts_check(child, cJSON_GetObjectItemCaseSensitive(actual, child->key));
    }
}
