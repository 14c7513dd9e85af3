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

static struct json *payload_of(const struct sketch *sketch)
{
    return test_json("{'dataSource': 'wiki', 'interval': '%s', 'version': '%s', 'loadSpec': {'path': '%s'},"
                     " 'shardSpec': {'type': 'numbered', 'partitionNum': %d, 'partitions': %d}}",
                     sketch->interval, sketch->version, sketch->file, sketch->partition, sketch->core_count);
}

static void add_row(struct row_list *rows, const struct sketch *sketch)
{
    struct error err;
    struct json *payloads = json_new_array();
    json_append(payloads, payload_of(sketch));
    ck_assert_ok(row_list_add_payloads(rows, payloads, &err));
    json_free(payloads);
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
    const char *marked;     /* the file that Druid will carry over */
    const char *repairs;    /* for a repair: the version that hid its outputs */
    enum commit_entry_fate fate;
    const char *why;
    size_t upgraded;
};

static const struct event events[] = {
    {{DAY_1}, .fate = COMMIT_ENTRY_OPEN},
    {{DAY_1}, {DAY_1, "v3", 1, 1, "late"}, .fate = COMMIT_ENTRY_OPEN, .upgraded = 1},
    {{DAY_1}, {DAY_1, "v3", 1, 1, "late"}, .marked = "late", .fate = COMMIT_ENTRY_OPEN},
    {{DAY_1}, {DAY_2, "v9", 0, 1, "elsewhere"}, .fate = COMMIT_ENTRY_OPEN},
    {{DAY_1},
     {DAY_1, "v4", 0, 1, "replacement"},
     .fate = COMMIT_ENTRY_PREEMPTED,
     .why = "was replaced or marked unused"},
    {{DAY_1}, {MORNING, "v4", 0, 1, "replacement"}, .fate = COMMIT_ENTRY_PREEMPTED, .why = "a part of its inputs"},
    {{DAY_1}, {DAY_1, "v4", 0, 2, "half"}, .fate = COMMIT_ENTRY_PREEMPTED, .why = "version v4 is incomplete"},
    {{DAY_1}, .marked = "input", .fate = COMMIT_ENTRY_PREEMPTED, .why = "would carry over its input"},
    {{MORNING}, .fate = COMMIT_ENTRY_FAILED, .why = "would not hide all of its input"},
    {{BOTH_DAYS}, .fate = COMMIT_ENTRY_FAILED, .why = "lies outside the task"},
    {{MORNING, DAY_1}, .fate = COMMIT_ENTRY_FAILED, .why = "overlaps another"},
    {{NULL}, .fate = COMMIT_ENTRY_FAILED, .why = "wrote no segment"},
    {{DAY_1}, .repairs = "v3", .fate = COMMIT_ENTRY_OPEN, .upgraded = 1},
    {{DAY_1},
     {DAY_1, "v4", 0, 1, "new"},
     .repairs = "v3",
     .fate = COMMIT_ENTRY_PREEMPTED,
     .why = "published meanwhile"},
    {{DAY_1},
     {DAY_1, "v6", 0, 1, "new"},
     .repairs = "v6",
     .fate = COMMIT_ENTRY_FAILED,
     .why = "check the Overlord's clock"},
    {{DAY_1}, {BOTH_DAYS, "v4", 0, 1, "wide"}, .repairs = "v4", .fate = COMMIT_ENTRY_PREEMPTED, .why = "does not fit"},
    {{DAY_1},
     {NOON_TO_NOON, "v3", 0, 1, "askew"},
     .repairs = "v3",
     .fate = COMMIT_ENTRY_PREEMPTED,
     .why = "now overlap"},
};

static void check_commit_entry(struct commit_entry *entry, struct row_list *rows, const char *marked_file)
{
    for (size_t i = 0; i < entry->targets.count; i++)
        entry->targets.items[i].version = "v5";
    struct row_list marked = {0};
    struct map files = {0};
    if (marked_file != NULL) {
        add_row(&marked, &(struct sketch){DAY_1, "v1", .file = marked_file});
        map_put(&files, row_file(marked.items), strlen(row_file(marked.items)), marked.items);
    }
    struct visible_segments visible = visible_segments_build(rows);
    bool may_commit = commit_entry_check(entry, &visible, &files, true);
    ck_assert_int_eq(may_commit, entry->fate == COMMIT_ENTRY_OPEN);
    map_free(&files);
    row_list_free(&marked);
}

TEST_EACH(a_commit_entry_commits_only_if_all_that_it_hides_was_read_or_is_kept, COUNT_OF(events))
{
    const struct event *event = &events[_i];
    struct task_input read = {interval_of(input.interval), input.version, .rewritten = true};
    struct task_record task = {.datasource = "wiki", .interval = read.interval, .inputs = &read, .input_count = 1};
    struct data_segment_list outputs = {0};
    for (size_t i = 0; i < COUNT_OF(event->outputs) && event->outputs[i] != NULL; i++)
        LIST_PUSH(&outputs)->segment.interval = interval_of(event->outputs[i]);
    struct commit_entry entry = {.task = &task, .outputs = &outputs, .repairs_version = event->repairs};

    struct error err;
    struct row_list rows = {0};
    add_row(&rows, &input);
    struct visible_segments at_start = visible_segments_build(&rows);
    ck_assert_ok(visible_segments_digest(&at_start, &task, &entry.basis, &err));
    if (event->newcomer.interval != NULL)
        add_row(&rows, &event->newcomer);
    if (commit_entry_open(&entry))
        check_commit_entry(&entry, &rows, event->marked);

    ck_assert_msg(entry.fate == event->fate, "fate %d: %s", entry.fate, entry.why.message);
    if (event->fate == COMMIT_ENTRY_OPEN)
        ck_assert_uint_eq(entry.upgraded.count, event->upgraded);
    else
        ck_assert_contains(entry.why.message, event->why);
    commit_entry_close(&entry);
    row_list_free(&rows);
    data_segment_list_free(&outputs);
}
