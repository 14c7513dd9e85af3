#include "coordinator/plan/schedule/task_new.h"
#include "t/support/test.h"

#include <string.h>

#define DAY_1 "2020-01-01/2020-01-02"

/* An order that a test may change before it builds the task. */
struct fixture {
    struct task_options options;
    struct task_input inputs[3];
    struct task_order order;
};

static struct interval span(const char *text)
{
    struct error err;
    struct interval interval;
    ck_assert_ok(interval_parse(text, strlen(text), &interval, &err));
    return interval;
}

/* Three segments of one day, of which a minor task would rewrite the last two. */
static struct fixture *fixture_for(const char *config_text)
{
    static struct fixture fixture;
    static struct json *config;
    struct error err;
    struct key_path where;
    json_free(config);
    wanted_state_free((struct wanted_state *)fixture.order.wanted);
    config = test_json("%s", config_text);
    fixture.options = (struct task_options){
        .priority = 25, .tuning = json_get(config, "tuningConfig"), .context = json_get(config, "taskContext")};
    for (int32_t i = 0; i < 3; i++) {
        fixture.inputs[i] = (struct task_input){
            .interval = span(DAY_1), .version = "v1", .size_bytes = 100, .partition = i, .rewritten = i > 0};
    }
    fixture.order = (struct task_order){"id",
                                        "wiki",
                                        span(DAY_1),
                                        wanted_state_new("wiki", config, NULL, &where, &err),
                                        &fixture.options,
                                        fixture.inputs,
                                        3,
                                        1};
    ck_assert_ok(fixture.order.wanted != NULL);
    return &fixture;
}

/* Valid until the next call. */
static const struct task_record *build(const struct fixture *fixture, enum task_mode mode)
{
    static struct task_record *task;
    struct error err;
    task_record_release(task);
    task = (mode == TASK_MAJOR ? task_new_major : task_new_minor)(&fixture->order, &err);
    ck_assert_ok(task != NULL);
    return task;
}

static void assert_refused(const struct fixture *fixture, enum task_mode mode, const char *reason)
{
    struct error err;
    ck_assert_ptr_null((mode == TASK_MAJOR ? task_new_major : task_new_minor)(&fixture->order, &err));
    ck_assert_contains(err.message, reason);
}

static bool drops_existing(const struct fixture *fixture)
{
    return strstr(build(fixture, TASK_MAJOR)->payload, "\"dropExisting\":true") != NULL;
}

TEST(major_task_rewrites_all_and_names_the_granularity)
{
    const struct task_record *task = build(fixture_for("{}"), TASK_MAJOR);
    ck_assert_int_eq(task->input_segments, 3);
    ck_assert_int_eq(task->input_bytes, 300);
    ck_assert(task->inputs[0].rewritten);
    ck_assert_contains(task->payload, "\"segmentGranularity\":\"DAY\"");
    ck_assert_contains(task->payload, "\"dropExisting\":false");
    ck_assert_contains(task->payload, "\"forceGuaranteedRollup\":false");
    ck_assert_contains(task->payload, "\"storeCompactionState\":true");
    ck_assert_ptr_null(strstr(task->payload, "useConcurrentLocks"));
}

TEST(minor_task_lists_its_inputs_and_overrides_the_locks)
{
    const struct task_record *task =
        build(fixture_for("{'taskContext': {'useConcurrentLocks': false, 'taskLockType': 'EXCLUSIVE'}}"), TASK_MINOR);
    ck_assert_int_eq(task->input_segments, 2);
    ck_assert_int_eq(task->input_bytes, 200);
    ck_assert_contains(task->payload, "\"ver\":\"v1\",\"part\":1}");
    ck_assert_ptr_null(strstr(task->payload, "\"part\":0"));
    ck_assert_contains(task->payload, "\"dropExisting\":true");
    ck_assert_contains(task->payload, "\"useConcurrentLocks\":true");
    ck_assert_ptr_null(strstr(task->payload, "taskLockType"));
}

TEST(drop_existing_is_on_wherever_a_bucket_could_end_empty)
{
    ck_assert(drops_existing(fixture_for("{'granularitySpec': {'segmentGranularity': 'HOUR'}}")));
    ck_assert(drops_existing(
        fixture_for("{'transformSpec': {'filter': {'type': 'selector', 'dimension': 'a', 'value': 'b'}}}")));
    struct fixture *fixture = fixture_for("{}");
    fixture->inputs[0].tombstone = true;
    ck_assert(!drops_existing(fixture));
    fixture->inputs[1].tombstone = fixture->inputs[2].tombstone = true;
    ck_assert(drops_existing(fixture));
    fixture = fixture_for("{}");
    fixture->inputs[0].clipped = true;
    ck_assert(drops_existing(fixture));
}

TEST(an_interval_that_is_not_closed_is_refused)
{
    struct fixture *fixture = fixture_for("{}");
    fixture->inputs[2].interval = span("2020-01-01/2020-02-01");
    assert_refused(fixture, TASK_MAJOR, "would lose rows");
    assert_refused(fixture_for("{'granularitySpec': {'segmentGranularity': 'WEEK'}}"), TASK_MAJOR, "cuts through");
    fixture = fixture_for("{}");
    fixture->order.interval = INTERVAL_ETERNITY;
    assert_refused(fixture, TASK_MAJOR, "eternity");
}

TEST(minor_task_enforces_its_conditions)
{
    assert_refused(fixture_for("{'tuningConfig': {'partitionsSpec': {'type': 'hashed'}}}"), TASK_MINOR, "not dynamic");
    assert_refused(fixture_for("{'granularitySpec': {'segmentGranularity': 'HOUR'}}"), TASK_MINOR, "more than one");
    struct fixture *fixture = fixture_for("{}");
    fixture->inputs[0].tombstone = true;
    assert_refused(fixture, TASK_MINOR, "tombstone");
    fixture = fixture_for("{}");
    fixture->inputs[2].version = "v2";
    assert_refused(fixture, TASK_MINOR, "not one chunk");
    fixture = fixture_for("{}");
    fixture->inputs[1].rewritten = fixture->inputs[2].rewritten = false;
    assert_refused(fixture, TASK_MINOR, "no segment");
}

TEST(payload_keeps_large_integers_and_metrics_but_no_fingerprint)
{
    const struct task_record *task =
        build(fixture_for("{'metricsSpec': [{'type': 'count', 'name': 'n'}],"
                          " 'tuningConfig': {'maxBytesInMemory': 9007199254740993,"
                          "                  'appendableIndexSpec': {'type': 'onheap'}},"
                          " 'taskContext': {'indexingStateFingerprint': 'AB', 'priority': 99}}"),
              TASK_MAJOR);
    ck_assert_contains(task->payload, "\"maxBytesInMemory\":9007199254740993");
    ck_assert_contains(task->payload, "\"maxTotalRows\":9223372036854775807");
    ck_assert_contains(task->payload, "\"preserveExistingMetrics\":true");
    ck_assert_contains(task->payload, "\"priority\":25");
    ck_assert_ptr_null(strstr(task->payload, "Fingerprint"));
}

TEST(msq_task_has_what_msq_insists_on)
{
    struct fixture *fixture = fixture_for("{}");
    fixture->options.engine = ENGINE_MSQ;
    const struct task_record *task = build(fixture, TASK_MAJOR);
    ck_assert_contains(task->payload, "\"compactionRunner\":{\"type\":\"msq\"}");
    ck_assert_contains(task->payload, "\"partitionsSpec\":{\"type\":\"dynamic\"");
    ck_assert_contains(task->payload, "\"maxNumTasks\":2");
    ck_assert_contains(task->payload, "\"dropExisting\":true");
    ck_assert_ptr_null(strstr(task->payload, "maxTotalRows"));
}

static const struct {
    const char *config;
    enum engine engine;
    int32_t sub_tasks, slots;
} slot_cases[] = {
    {"{}", ENGINE_NATIVE, 1, 1},
    {"{}", ENGINE_NATIVE, 3, 4},
    {"{'tuningConfig': {'maxNumConcurrentSubTasks': '4'}}", ENGINE_NATIVE, 9, 5},
    {"{'tuningConfig': {'partitionsSpec': {'type': 'hashed'}}}", ENGINE_NATIVE, 1, 1},
    {"{'tuningConfig': {'partitionsSpec': {'type': 'single_dim', 'partitionDimension': 'a', 'maxRowsPerSegment': 9}}}",
     ENGINE_NATIVE, 1, 2},
    {"{}", ENGINE_MSQ, 0, 2},
    {"{'taskContext': {'maxNumTasks': 4}}", ENGINE_MSQ, 9, 4},
};

TEST_EACH(slots_are_counted_as_druid_does, COUNT_OF(slot_cases))
{
    struct fixture *fixture = fixture_for(slot_cases[_i].config);
    fixture->options.engine = slot_cases[_i].engine;
    fixture->order.sub_tasks = slot_cases[_i].sub_tasks;
    const struct task_record *task = build(fixture, TASK_MAJOR);
    ck_assert_int_eq(task->slots, slot_cases[_i].slots);
    struct json *payload = test_json("%s", task->payload);
    ck_assert_int_eq(task_shape_of_payload(payload).slots, slot_cases[_i].slots);
    json_free(payload);
}

TEST(task_id_is_safe_and_short_for_any_datasource)
{
    struct arena arena = {0};
    ck_assert_str_eq(task_make_id(&arena, TASK_MINOR, "a/b \xC3\xA9.-", span(DAY_1).start_ms, 255),
                     "tamp_minor_a_b____-_20200101T000000_000000ff");
    ck_assert_uint_lt(strlen(task_make_id(&arena, TASK_MAJOR, arena_printf(&arena, "%0255d", 0), 0, 0)), 150);
    arena_free(&arena);
}
