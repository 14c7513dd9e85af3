/* No value changes unannounced: what a merge does to each row, against what planning says from the input's payload. */
#include "common/random.h"
#include "segment/hold.h"
#include "segment/loss/loss.h"
#include "segment/payload.h"
#include "t/merge/support.h"

#include <string.h>

#define QUERY(name) "'queryGranularity':'" name "'"

static const struct {
    const char *columns[2], *metadata[2];
    const char *task;
    enum hold hold;
    const char *remedy; /* a task that may do it */
} disagreements[] = {
    {{"a:long", "a:double"}, {0}, "{}", HOLD_CONFLICTING_TYPES, "{'dimensionsSpec':{'dimensions':['a']}}"},
    {{"a:string", "a:long"},
     {0},
     "{'metricsSpec':[]}",
     HOLD_CONFLICTING_TYPES,
     "{'dimensionsSpec':{'dimensions':['a']}}"},
    {{"a:autoLong", "a:float"}, {0}, "{}", HOLD_CONFLICTING_TYPES, "{'dimensionsSpec':{'dimensions':['a']}}"},
    {{"", "a:longSum"},
     {NULL, "'aggregators':[]"},
     "{}",
     HOLD_METRIC_WITHOUT_AGGREGATOR,
     "{'metricsSpec':[{'type':'longSum','name':'a','fieldName':'a'}]}"},
    {{"", ""},
     {QUERY("FIFTEEN_MINUTE"), QUERY("TEN_MINUTE")},
     "{}",
     HOLD_MIXED_GRANULARITIES,
     "{'granularitySpec':{" QUERY("NONE") "}}"},
    {{"", ""},
     {QUERY("HOUR"), "'queryGranularity':null"},
     "{}",
     HOLD_MIXED_GRANULARITIES,
     "{'granularitySpec':{" QUERY("HOUR") "}}"},
};

TEST_EACH(what_inference_would_change_is_held_until_the_config_says_it, COUNT_OF(disagreements))
{
    struct json *payloads = json_new_array();
    for (size_t i = 0; i < 2; i++)
        add_segment(payloads, DAY_ONE, disagreements[_i].columns[i], test_json("[{'__time':0,'a':2}]"),
                    disagreements[_i].metadata[i]);
    struct json *task = test_json("%s", disagreements[_i].task), *remedy = test_json("%s", disagreements[_i].remedy);
    struct trial trial = {0};
    ck_assert(!trial_run(&trial, task, payloads));
    ck_assert_msg(hold_of_error(&trial.err) == disagreements[_i].hold, "%s", trial.err.message);
    ck_assert_contains(trial.err.hint, hold_traits[disagreements[_i].hold].setting);
    ck_assert_msg(trial_run(&trial, remedy, payloads), "%s", trial.err.message);
    trial_free(&trial);
    json_free(remedy);
    json_free(task);
    json_free(payloads);
}

TEST(a_key_of_a_payload_that_is_not_known_is_declined_by_name)
{
    struct json *payloads = json_new_array(), *task = json_new_object();
    struct json *payload = add_segment(payloads, DAY_ONE, "", test_json("[{'__time':0}]"), NULL);
    json_set_string(payload, "indexingStateFingerprint", "AB");
    json_set(payload, "deletionVectors", NULL);
    struct trial trial = {0};
    ck_assert_msg(trial_run(&trial, task, payloads), "%s", trial.err.message);
    trial_free(&trial);
    json_set_string(payload, "deletionVectors", "vectors.bin");
    ck_assert(!trial_run(&trial, task, payloads));
    ck_assert_int_eq(trial.err.kind, ERROR_UNSUPPORTED);
    ck_assert_contains(trial.err.message, "\"deletionVectors\"");
    json_free(task);
    json_free(payloads);
}

enum {
    ROUNDS = 4,
    SEEDS_IN_A_ROUND = 40,
    PASSES = 3, /* each merges the result of the one before, which has a state, with a new segment */
};

/* A column has its first type in most inputs. */
static const struct column_kind {
    const char *name;
    bool is_metric;
    struct {
        const char *type, *values;
    } forms[3];
} column_kinds[] = {
    {"s", false, {{"string", "[null,'1','2.5','x']"}, {"long", "[null,1,2]"}, {"autoString", "['x','1']"}}},
    {"tags", false, {{"string", "[null,'a',['b','a'],['a','a']]"}, {"string", "['a']"}, {"autoString", "['a','b']"}}},
    {"n", false, {{"long", "[null,0,7,16777217]"}, {"double", "[0.5,7.0]"}, {"autoLong", "[7,8]"}}},
    {"x", false, {{"double", "[null,0.1,2.0]"}, {"float", "[0.5,2.0]"}, {"double", "[1.5]"}}},
    {"total", true, {{"longSum", "[null,1,5]"}, {"longSum", "[2]"}, {"longMax", "[3,4]"}}},
    {"least", true, {{"doubleMin", "[null,0.25,3.0]"}, {"doubleMin", "[0.1]"}, {"doubleMin", "[-1.5]"}}},
};

static const struct {
    const char *name;
    int64_t length_ms;
} granularities[] = {
    {"NONE", 1}, {"TEN_MINUTE", 10 * MINUTE_MS}, {"FIFTEEN_MINUTE", 15 * MINUTE_MS}, {"HOUR", HOUR_MS}};

struct experiment {
    struct random random;
    uint64_t seed;
    int64_t next_id;
    const struct json *config;
    int merges, changes;
};

static size_t below(struct experiment *experiment, size_t bound)
{
    return random_below(&experiment->random, bound);
}

/* Each row has an `id` of its own by which it is found again, but for some that come twice and so can roll up. */
static void add_random_input(struct experiment *experiment, struct json *payloads)
{
    struct buffer columns = {0}, dimensions = {0}, metrics = {0};
    struct json *pools = json_new_object(), *rows = json_new_array();
    buffer_add_text(&columns, "id:long");
    buffer_add_text(&dimensions, "id");
    for (const struct column_kind *kind = column_kinds; kind < column_kinds + COUNT_OF(column_kinds); kind++) {
        if (below(experiment, 4) == 0)
            continue;
        size_t form = below(experiment, 6) == 0 ? 1 + below(experiment, 2) : 0;
        buffer_printf(&columns, " %s:%s", kind->name, kind->forms[form].type);
        buffer_printf(kind->is_metric ? &metrics : &dimensions, ",%s", kind->name);
        json_set(pools, kind->name, test_json("%s", kind->forms[form].values));
    }
    size_t granularity = below(experiment, COUNT_OF(granularities));
    int64_t length_ms = granularities[granularity].length_ms;
    for (int i = 0; i < 6; i++) {
        struct json *row = json_new_object();
        json_set_int64(row, "__time", (int64_t)below(experiment, 3 * HOUR_MS) / length_ms * length_ms);
        json_set_int64(row, "id", experiment->next_id++);
        JSON_EACH(pool, pools)
            json_set(row, json_key(pool), json_copy(json_at(pool, below(experiment, json_count(pool)))));
        if (i == 0)
            json_append(rows, json_copy(row));
        json_append(rows, row);
    }
    char *metadata = mem_printf(QUERY("%s"), granularities[granularity].name);
    struct json *payload = add_segment(payloads, DAY_ONE, buffer_text(&columns), rows, metadata);
    json_set_string(payload, "dimensions", buffer_text(&dimensions));
    json_set_string(payload, "metrics", metrics.size > 0 ? metrics.data + 1 : "");
    mem_free(metadata);
    json_free(pools);
    buffer_free(&columns);
    buffer_free(&dimensions);
    buffer_free(&metrics);
}

#define ONE_OF(experiment, ...)                                                                                        \
    ((const char *[]){__VA_ARGS__}[below(experiment, COUNT_OF(((const char *[]){__VA_ARGS__})))])

static struct json *random_dimensions(struct experiment *experiment)
{
    struct json *list = test_json("[{'name':'id','type':'long'}]");
    for (const struct column_kind *kind = column_kinds; !kind->is_metric; kind++) {
        if (below(experiment, 5) == 0)
            continue;
        const char *type =
            below(experiment, 3) == 0 ? ONE_OF(experiment, "string", "long", "float", "double") : kind->forms[0].type;
        struct json *dimension = test_json("{'name':'%s','type':'%s'}", kind->name, type);
        if (strcmp(type, "string") == 0)
            json_set_string(dimension, "multiValueHandling", ONE_OF(experiment, "ARRAY", "SORTED_ARRAY", "SORTED_SET"));
        json_append(list, dimension);
    }
    return list;
}

static struct json *random_config(struct experiment *experiment)
{
    struct json *config = json_new_object();
    struct json *spec = json_set(config, "granularitySpec", json_new_object());
    json_set_string(spec, "segmentGranularity", "DAY");
    if (below(experiment, 3) == 0)
        json_set_string(spec, "queryGranularity", granularities[below(experiment, COUNT_OF(granularities))].name);
    if (below(experiment, 3) == 0)
        json_set_bool(spec, "rollup", below(experiment, 2) == 0);
    if (below(experiment, 3) == 0)
        json_set(json_set(config, "dimensionsSpec", json_new_object()), "dimensions", random_dimensions(experiment));
    if (below(experiment, 3) == 0)
        json_set(config, "metricsSpec",
                 test_json("[%s]", ONE_OF(experiment, "", "{'type':'count','name':'total'}",
                                          "{'type':'longSum','name':'total','fieldName':'total'}",
                                          "{'type':'longSum','name':'total','fieldName':'n'}",
                                          "{'type':'floatMin','name':'least','fieldName':'least'}")));
    if (below(experiment, 6) == 0)
        json_set(config, "tuningConfig", test_json("{'appendableIndexSpec':{'preserveExistingMetrics':false}}"));
    if (below(experiment, 3) == 0)
        json_set(config, "transformSpec",
                 test_json("{'filter':%s}",
                           ONE_OF(experiment, "{'type':'not','field':{'type':'selector','dimension':'s','value':'x'}}",
                                  "{'type':'range','column':'x','matchValueType':'DOUBLE','lower':0.05}")));
    return config;
}

static void require_announced(struct experiment *experiment, const struct loss_list *losses, enum loss_cause first,
                              enum loss_cause last, const char *column, const struct json *before,
                              const struct json *after)
{
    experiment->changes++;
    for (size_t i = 0; i < losses->count; i++) {
        const struct loss *loss = &losses->items[i];
        if (loss->cause >= first && loss->cause <= last && text_equal(loss->column, column))
            return;
    }
    ck_abort_msg("seed %d: %s changed unannounced\nfrom %s\nto %s\nunder %s", (int)experiment->seed,
                 column != NULL ? column : "a row", json_print(before), json_print(after),
                 json_print(experiment->config));
}

static size_t count_with_id(const struct json *rows, const struct json *row, const struct json **found)
{
    size_t count = 0;
    JSON_EACH(other, rows) {
        if (json_get_int64(other, "id", -1) == json_get_int64(row, "id", -2)) {
            *found = other;
            count++;
        }
    }
    return count;
}

static bool is_metric(const char *name)
{
    const struct column_kind *kind = column_kinds;
    while (strcmp(kind->name, name) != 0)
        kind++;
    return kind->is_metric;
}

static void check_value(struct experiment *experiment, const struct loss_list *losses, const char *name,
                        const struct json *before, const struct json *after)
{
    const struct json *was = json_member(before, name), *is = json_member(after, name);
    if (is != NULL && test_rows_equal(is, was))
        return;
    enum loss_cause first = LOSS_CONVERTED_DIMENSION, last = LOSS_CONVERTED_DIMENSION;
    if (strcmp(name, "__time") == 0)
        first = last = LOSS_QUERY_GRANULARITY, name = NULL;
    else if (is == NULL)
        first = last = is_metric(name) ? LOSS_DROPPED_METRIC : LOSS_DROPPED_DIMENSION;
    else if (is_metric(name))
        first = LOSS_CHANGED_METRIC, last = LOSS_RECOMPUTED_METRIC;
    else if (json_is_array(was) && (json_is_array(is) || json_is_string(is)))
        first = last = LOSS_SORTED_LISTS;
    require_announced(experiment, losses, first, last, name, before, after);
}

static void check_rows(struct experiment *experiment, const struct loss_list *losses, const struct json *input,
                       const struct json *output)
{
    JSON_EACH(before, input) {
        const struct json *after = NULL;
        size_t count_before = count_with_id(input, before, &after);
        after = NULL;
        size_t count_after = count_with_id(output, before, &after);
        if (count_after == 0) {
            require_announced(experiment, losses, LOSS_FILTER, LOSS_FILTER, NULL, before, NULL);
            continue;
        }
        ck_assert_uint_le(count_after, count_before);
        if (count_after < count_before)
            require_announced(experiment, losses, LOSS_ROLLUP, LOSS_ROLLUP, NULL, before, after);
        JSON_EACH(value, before) {
            const char *name = json_key(value);
            bool is_key = strcmp(name, "__time") == 0 || strcmp(name, "id") == 0 || !is_metric(name);
            if (is_key || count_after == count_before)
                check_value(experiment, losses, name, before, after);
        }
    }
}

/* Announces as planning does: from the payload's text alone. */
static void check_input(struct experiment *experiment, const struct wanted_state *wanted, const struct json *payload,
                        const struct json *output)
{
    struct error err;
    struct arena arena = {0};
    struct payload scanned;
    char *text = json_print(payload);
    ck_assert_ok(payload_scan((struct span){text, strlen(text)}, NULL, &arena, &scanned, &err));
    struct segment_columns columns = payload_read_columns(&scanned.columns, &arena);
    struct state_pool *pool = state_pool_new();
    const struct json *stored = json_get(payload, "lastCompactionState");
    const struct compaction_state *state = stored != NULL ? state_pool_intern(pool, stored, NULL, &err) : NULL;
    struct input_schema schema = input_schema_of_row(columns.dimensions != NULL ? &columns : NULL, state, &arena);
    struct loss_list losses = {0};
    loss_find(wanted, &(struct task_options){.tuning = json_get(experiment->config, "tuningConfig")}, &schema, &losses,
              &arena);

    struct json *input = output_rows(payload);
    check_rows(experiment, &losses, input, output);
    json_free(input);
    mem_free(losses.items);
    state_release(state);
    state_pool_release(pool);
    mem_free(text);
    arena_free(&arena);
}

/* Takes the payloads, and gives those that are visible afterwards. */
static struct json *run_pass(struct experiment *experiment, struct json *payloads)
{
    struct error err;
    struct key_path where;
    struct json *config = random_config(experiment), *task = json_new_object();
    struct wanted_state *wanted = wanted_state_new("d", config, NULL, &where, &err);
    ck_assert_ok(wanted != NULL);
    json_set(task, "tuningConfig", json_copy(json_get(config, "tuningConfig")));
    compaction_spec_write(&wanted->spec, task);
    experiment->config = config;

    struct trial trial = {.limits.threads = 1};
    if (trial_run(&trial, task, payloads)) {
        experiment->merges++;
        struct json *output = trial_rows(&trial);
        JSON_EACH(payload, payloads)
            check_input(experiment, wanted, payload, output);
        json_free(output);
        json_free(payloads);
        payloads = trial.outputs;
        json_set_string(json_first(payloads), "version", "1");
    } else {
        ck_assert_msg(trial.err.kind != ERROR_CORRUPT && strstr(trial.err.message, "verification") == NULL, "%s",
                      trial.err.message);
    }
    wanted_state_free(wanted);
    json_free(task);
    json_free(config);
    return payloads;
}

TEST_EACH(no_random_config_changes_a_value_of_a_random_schema_unannounced, ROUNDS)
{
    struct experiment experiment = {0};
    for (int i = 0; i < SEEDS_IN_A_ROUND; i++) {
        experiment.random.state = experiment.seed = (uint64_t)_i * SEEDS_IN_A_ROUND + (uint64_t)i;
        struct json *payloads = json_new_array();
        for (int pass = 0; pass < PASSES; pass++) {
            add_random_input(&experiment, payloads);
            payloads = run_pass(&experiment, payloads);
        }
        json_free(payloads);
    }
    ck_assert_int_gt(experiment.merges, SEEDS_IN_A_ROUND * PASSES / 2);
    ck_assert_int_gt(experiment.changes, experiment.merges);
}
