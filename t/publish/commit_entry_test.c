/* The rule that makes a commit safe, on states of the table that a live Druid reaches only by rare races. */
#include "compactor/publish/commit_entry.h"

#include "t/support/test.h"

#include <string.h>

#define DAY_1 "2024-01-01T00:00:00.000Z/2024-01-02T00:00:00.000Z"
#define DAY_2 "2024-01-02T00:00:00.000Z/2024-01-03T00:00:00.000Z"
#define BOTH_DAYS "2024-01-01T00:00:00.000Z/2024-01-03T00:00:00.000Z"
#define MORNING "2024-01-01T00:00:00.000Z/2024-01-01T12:00:00.000Z"
#define NOON_TO_NOON "2024-01-01T12:00:00.000Z/2024-01-02T12:00:00.000Z"

/* A numbered shard, of `core_count` in its version. */
struct sketch {
    const char *interval;
    const char *version;
    int partition;
    int core_count;
    const char *file;
};

static const struct sketch input = {DAY_1, "v3", 0, 1, "input"};

static cJSON *payload_of(const struct sketch *sketch)
{
    return test_json("{'dataSource': 'wiki', 'interval': '%s', 'version': '%s', 'loadSpec': {'path': '%s'},"
                     " 'shardSpec': {'type': 'numbered', 'partitionNum': %d, 'partitions': %d}}",
                     sketch->interval, sketch->version, sketch->file, sketch->partition, sketch->core_count);
}

static void add_row(struct row_list *rows, const struct sketch *sketch)
{
    struct error err;
    cJSON *payloads = cJSON_CreateArray();
    cJSON_AddItemToArray(payloads, payload_of(sketch));
    ck_assert_ok(row_list_add_payloads(rows, payloads, &err));
    cJSON_Delete(payloads);
}

static struct interval interval_of(const char *text)
{
    struct error err;
    struct interval interval;
    ck_assert_ok(interval_parse(text, strlen(text), &interval, &err));
    return interval;
}

/* A task on the first day has read `input`, and is to publish its outputs as version v5. */
struct event {
    const char *outputs[2]; /* their intervals */
    struct sketch newcomer; /* a row that came while it merged */
    const char *recorded;   /* the file that Druid will carry over */
    const char *repairs;    /* for a repair: the version that hid its outputs */
    enum share_fate fate;
    const char *why;
    size_t kept;
};

static const struct event events[] = {
    {{DAY_1}, .fate = SHARE_OPEN},
    {{DAY_1}, {DAY_1, "v3", 1, 1, "late"}, .fate = SHARE_OPEN, .kept = 1},
    {{DAY_1}, {DAY_1, "v3", 1, 1, "late"}, .recorded = "late", .fate = SHARE_OPEN},
    {{DAY_1}, {DAY_2, "v9", 0, 1, "elsewhere"}, .fate = SHARE_OPEN},
    {{DAY_1}, {DAY_1, "v4", 0, 1, "replacement"}, .fate = SHARE_PREEMPTED, .why = "was replaced or marked unused"},
    {{DAY_1}, {MORNING, "v4", 0, 1, "replacement"}, .fate = SHARE_PREEMPTED, .why = "a part of its inputs"},
    {{DAY_1}, {DAY_1, "v4", 0, 2, "half"}, .fate = SHARE_PREEMPTED, .why = "version v4 is incomplete"},
    {{DAY_1}, .recorded = "input", .fate = SHARE_PREEMPTED, .why = "would carry over its input"},
    {{MORNING}, .fate = SHARE_FAILED, .why = "would not hide all of its input"},
    {{BOTH_DAYS}, .fate = SHARE_FAILED, .why = "lies outside the task"},
    {{MORNING, DAY_1}, .fate = SHARE_FAILED, .why = "overlaps another"},
    {{NULL}, .fate = SHARE_FAILED, .why = "wrote no segment"},
    {{DAY_1}, .repairs = "v3", .fate = SHARE_OPEN, .kept = 1},
    {{DAY_1}, {DAY_1, "v4", 0, 1, "new"}, .repairs = "v3", .fate = SHARE_PREEMPTED, .why = "published meanwhile"},
    {{DAY_1}, {DAY_1, "v6", 0, 1, "new"}, .repairs = "v6", .fate = SHARE_FAILED, .why = "check the Overlord's clock"},
    {{DAY_1}, {BOTH_DAYS, "v4", 0, 1, "wide"}, .repairs = "v4", .fate = SHARE_PREEMPTED, .why = "does not fit"},
    {{DAY_1}, {NOON_TO_NOON, "v3", 0, 1, "askew"}, .repairs = "v3", .fate = SHARE_PREEMPTED, .why = "now overlap"},
};

static void check_share(struct share *share, struct row_list *rows, const char *recorded_file)
{
    for (size_t i = 0; i < share->targets.count; i++)
        share->targets.items[i].version = "v5";
    struct row_list recorded = {0};
    struct map files = {0};
    if (recorded_file != NULL) {
        add_row(&recorded, &(struct sketch){DAY_1, "v1", .file = recorded_file});
        map_put(&files, recorded.items->file, strlen(recorded.items->file), recorded.items);
    }
    struct listing listing = listing_build(rows);
    bool may_commit = share_check(share, &listing, &files, true);
    ck_assert_int_eq(may_commit, share->fate == SHARE_OPEN);
    map_free(&files);
    row_list_free(&recorded);
}

TEST_EACH(a_share_commits_only_if_all_that_it_hides_was_read_or_is_kept, COUNT_OF(events))
{
    const struct event *event = &events[_i];
    struct task_input read = {interval_of(input.interval), input.version, .rewritten = true};
    struct task_record task = {.datasource = "wiki", .interval = read.interval, .inputs = &read, .input_count = 1};
    cJSON *outputs = cJSON_CreateArray();
    for (size_t i = 0; i < COUNT_OF(event->outputs) && event->outputs[i] != NULL; i++)
        cJSON_AddItemToArray(outputs, payload_of(&(struct sketch){event->outputs[i], "", 0, 1, "output"}));
    struct share share = {.task = &task, .outputs = outputs, .repairs_version = event->repairs};

    struct error err;
    struct row_list rows = {0};
    add_row(&rows, &input);
    struct listing at_start = listing_build(&rows);
    ck_assert_ok(listing_digest(&at_start, &task, &share.basis, &err));
    if (event->newcomer.interval != NULL)
        add_row(&rows, &event->newcomer);
    if (share_open(&share))
        check_share(&share, &rows, event->recorded);

    ck_assert_msg(share.fate == event->fate, "fate %d: %s", share.fate, share.why.message);
    if (event->fate == SHARE_OPEN)
        ck_assert_uint_eq(share.kept.count, event->kept);
    else
        ck_assert_contains(share.why.message, event->why);
    share_close(&share);
    row_list_free(&rows);
    cJSON_Delete(outputs);
}
