/* Random schemas, rows and configs against a naive merge of JSON rows. The round's number is the seed. */
#include "common/cpu.h"
#include "common/random.h"
#include "common/text.h"
#include "segment/file/slice.h"
#include "t/merge/support.h"

#include <math.h>

enum {
    ROUNDS = 100,
    MAX_INPUTS = 5,
};

#define HIDDEN_HOUR "2024-03-01T01:00:00.000Z/2024-03-01T02:00:00.000Z"

static const struct kind {
    const char *name;
    const char *type;
    const char *values; /* a JSON array to draw from */
} kinds[] = {
    {"s", "string", "[null,'','a','ab','abc','abcdefghij','abcdefghik','b','\\uFF21','\\uD83D\\uDE00']"},
    {"tags", "string", "[null,'a','b',['a','b'],['b','a'],['a','a'],['b',null],[],['c'],['a','b','c']]"},
    {"n", "long", "[null,0,1,-1,4294967296,4294967297,-9007199254740992]"},
    {"x", "double", "[null,0.0,-0.0,1.5,-2.25,1.0E10]"},
    {"f", "float", "[null,0.5,-0.5,3.0]"},
    {"as", "autoString", "[null,'x','y']"},
    {"an", "autoLong", "[null,null,7,8]"},
    {"list", "json", "[null,[],['a'],[null],['a','b'],['b','a'],['a',null,'a'],['']]"},
    {"mixed", "json", "[null,1,1.0,'1',2.5,[1],[1.0],[],['1']]"},
    {"doc", "json",
     "[null,'x',{},{'a':1,'b':[2]},{'b':[2],'a':1},{'a':null},{'a':true,'b':[2]},{'a':1.0},[{'':'x'},[1]],7]"},
    {"total", "longSum", "[null,1,2,-5,1000000007]"},
    {"least", "doubleMin", "[null,0.25,-8.5,3.0]"},
    {"most", "floatMax", "[null,0.25,-8.5,3.0]"},
};

enum {
    MIXED_KIND = 8,       /* this and the next */
    DIMENSION_KINDS = 10, /* the rest are metrics */
};

struct world {
    struct random random;
    struct json *payloads;
    struct json *rows;             /* the visible ones, with absolute times */
    size_t order[COUNT_OF(kinds)]; /* of the dimensions, as they first appear */
    size_t dimension_count;
    bool has[COUNT_OF(kinds)];

    bool hides_an_hour;
    bool rollup;
    bool has_filter;
    int64_t segment_ms;
    int64_t query_ms;
    int64_t max_rows; /* 0 unless dynamic */
};

static size_t below(struct world *world, size_t bound)
{
    return random_below(&world->random, bound);
}

static struct json *random_row(struct world *world, const size_t *chosen, size_t count, struct json *const *pools)
{
    struct json *row = json_new_object();
    json_set_int64(row, "__time", (int64_t)below(world, 3) * HOUR_MS + (int64_t)below(world, 3) * 40 * SECOND_MS);
    /* Drawing from a prefix of the pool makes rows tie often, and some columns all null. */
    size_t variety = 1 + below(world, 10);
    for (size_t i = 0; i < count; i++) {
        size_t size = json_count(pools[i]);
        json_set(row, kinds[chosen[i]].name, json_copy(json_at(pools[i], (size_t)below(world, MIN_OF(size, variety)))));
    }
    return row;
}

/* As it reads back: an empty list is null, and a list of one is its value. */
static void keep_row(struct world *world, const struct json *row)
{
    int64_t offset_ms = json_get_int64(row, "__time", 0);
    if (world->hides_an_hour && offset_ms / HOUR_MS == 1)
        return;
    struct json *copy = json_copy(row);
    json_set_int64(copy, "__time", DAY_ONE_MS + offset_ms);
    const struct json *tags = json_get(copy, "tags");
    if (json_is_array(tags) && json_count(tags) < 2)
        json_set(copy, "tags", json_copy(json_first(tags)));
    json_append(world->rows, copy);
}

static void add_random_input(struct world *world)
{
    size_t chosen[COUNT_OF(kinds)], count = 0;
    struct json *pools[COUNT_OF(kinds)];
    struct buffer columns = {0};
    for (size_t i = 0, shift = below(world, COUNT_OF(kinds)); i < COUNT_OF(kinds); i++) {
        size_t kind = (i + shift) % COUNT_OF(kinds);
        if (below(world, 2) == 0)
            continue;
        pools[count] = test_json("%s", kinds[kind].values);
        chosen[count++] = kind;
        buffer_printf(&columns, "%s:%s ", kinds[kind].name, kinds[kind].type);
        if (kind < DIMENSION_KINDS && !world->has[kind])
            world->order[world->dimension_count++] = kind;
        world->has[kind] = true;
    }
    struct json *rows = json_new_array();
    for (size_t left = 1 + below(world, below(world, 4) == 0 ? 300 : 30); left > 0; left--) {
        struct json *row = random_row(world, chosen, count, pools);
        json_append(rows, row);
        keep_row(world, row);
    }
    add_segment(world->payloads, DAY_ONE, buffer_text(&columns), rows, NULL);
    for (size_t i = 0; i < count; i++)
        json_free(pools[i]);
    buffer_free(&columns);
}

static struct json *random_task(struct world *world)
{
    static const char *const partitionings[] = {
        "{'type':'dynamic'}",
        "{'type':'dynamic','maxRowsPerSegment':17}",
        "{'type':'hashed','numShards':3}",
        "{'type':'hashed','targetRowsPerSegment':20,'partitionDimensions':['s','x']}",
        "{'type':'range','targetRowsPerSegment':15,'partitionDimensions':['s']}",
        "{'type':'range','maxRowsPerSegment':25,'partitionDimensions':['as','s']}",
    };
    size_t partitioning = below(world, COUNT_OF(partitionings));
    world->max_rows = partitioning == 1 ? 17 : 0;
    /* As in Druid, the hash of such a row depends on how its input stores it, so equal rows may land apart. */
    bool hashes_unevenly = partitioning == 2 && (world->has[MIXED_KIND] || world->has[MIXED_KIND + 1]);
    world->rollup = below(world, 2) == 0 && !hashes_unevenly;
    world->has_filter = below(world, 3) == 0;
    world->segment_ms = below(world, 2) == 0 ? HOUR_MS : DAY_MS;
    world->query_ms = below(world, 2) == 0 ? MINUTE_MS : 1;
    return test_json("{'granularitySpec':{'segmentGranularity':'%s','queryGranularity':'%s','rollup':%s},"
                     "'tuningConfig':{'partitionsSpec':%s},'transformSpec':{'filter':%s}}",
                     world->segment_ms == HOUR_MS ? "HOUR" : "DAY", world->query_ms == 1 ? "NONE" : "MINUTE",
                     world->rollup ? "true" : "false", partitionings[partitioning],
                     world->has_filter ? "{'type':'or','fields':[{'type':'null','column':'n'},"
                                         "{'type':'not','field':{'type':'selector','dimension':'s','value':'a'}}]}"
                                       : "null");
}

static int compare_scalars(const struct json *a, const struct json *b)
{
    double x, y;
    if (!json_to_double(a, &x) || !json_to_double(b, &y)) {
        if (json_is_number(a) || json_is_number(b))
            return json_is_number(a) - json_is_number(b);
        return slice_compare(slice_of_text(json_string(a)), slice_of_text(json_string(b)));
    }
    return x != y ? (x > y) - (x < y) : (signbit(y) != 0) - (signbit(x) != 0);
}

/* A single value is a list of one. */
static int compare_values(const struct json *a, const struct json *b)
{
    int a_size = json_is_array(a) ? (int)json_count(a) : 1, b_size = json_is_array(b) ? (int)json_count(b) : 1;
    for (int i = 0; i < a_size && i < b_size; i++) {
        int order =
            compare_scalars(json_is_array(a) ? json_at(a, (size_t)i) : a, json_is_array(b) ? json_at(b, (size_t)i) : b);
        if (order != 0)
            return order;
    }
    return a_size - b_size;
}

static int compare_rows(const struct world *world, const struct json *a, const struct json *b)
{
    int order = compare_scalars(json_get(a, "__time"), json_get(b, "__time"));
    for (size_t i = 0; order == 0 && i < world->dimension_count; i++) {
        const struct kind *kind = &kinds[world->order[i]];
        const struct json *x = json_get(a, kind->name), *y = json_get(b, kind->name);
        if (!text_equal(kind->type, "json"))
            order = compare_values(x, y);
        else if (x != y && !test_rows_equal(x, y))
            order = y == NULL ? 1 : -1; /* after null, any order will do */
    }
    return order;
}

static void roll_into(struct json *into, const struct json *row)
{
    if (json_get(row, "total") != NULL)
        json_set_int64(into, "total", json_get_int64(into, "total", 0) + json_get_int64(row, "total", 0));
    if (json_get_double(row, "least", INFINITY) < json_get_double(into, "least", INFINITY))
        json_set(into, "least", json_copy(json_get(row, "least")));
    if (json_get_double(row, "most", -INFINITY) > json_get_double(into, "most", -INFINITY))
        json_set(into, "most", json_copy(json_get(row, "most")));
}

static struct json *merge_naively(const struct world *world)
{
    struct json *merged = json_new_array();
    for (struct json *row = json_first(world->rows); row != NULL; row = json_next(row)) {
        const char *s = json_get_string(row, "s", NULL);
        if (world->has_filter && json_get(row, "n") != NULL && (s == NULL || text_equal(s, "a")))
            continue;
        json_set_int64(row, "__time", json_get_int64(row, "__time", 0) / world->query_ms * world->query_ms);
        for (size_t kind = 0; kind < COUNT_OF(kinds); kind++)
            if (world->has[kind] && json_get(row, kinds[kind].name) == NULL)
                json_set(row, kinds[kind].name, NULL);
        struct json *equal = world->rollup ? json_first(merged) : NULL;
        while (equal != NULL && compare_rows(world, equal, row) != 0)
            equal = json_next(equal);
        if (equal != NULL)
            roll_into(equal, row);
        else
            json_append(merged, json_copy(row));
    }
    return merged;
}

/* How a row's key compares with a boundary of its range. */
static int compare_with_boundary(const struct json *shard, const struct json *row, const struct json *boundary)
{
    if (!json_is_array(boundary))
        return compare_scalars(json_get(row, json_get_string(shard, "dimension", "")), boundary);
    int order = 0;
    const struct json *name = json_first(json_get(shard, "dimensions"));
    for (const struct json *value = json_first(boundary); order == 0 && value != NULL;
         value = json_next(value), name = json_next(name))
        order = compare_scalars(json_get(row, json_text(name)), value);
    return order;
}

static void check_segment(const struct world *world, const struct json *payload)
{
    struct interval interval = interval_of_text(json_get_string(payload, "interval", ""));
    const struct json *shard = json_get(payload, "shardSpec"), *start = json_get(shard, "start"),
                      *end = json_get(shard, "end");
    struct json *rows = output_rows(payload);
    ck_assert_int_eq(interval.end_ms - interval.start_ms, world->segment_ms);
    ck_assert_int_eq(json_get_int64(payload, "totalRows", -1), (int64_t)json_count(rows));
    ck_assert(world->max_rows == 0 || (int64_t)json_count(rows) <= world->max_rows);
    bool ok = true;
    JSON_EACH(row, rows) {
        int64_t time_ms = json_get_int64(row, "__time", 0);
        ok &= time_ms >= interval.start_ms && time_ms < interval.end_ms;
        ok &= json_next(row) == NULL || compare_rows(world, row, json_next(row)) <= 0;
        ok &= start == NULL || compare_with_boundary(shard, row, start) >= 0;
        ok &= end == NULL || compare_with_boundary(shard, row, end) < 0;
    }
    ck_assert_msg(ok, "a row is out of order, or outside its segment's interval or range");
    json_free(rows);
}

TEST_EACH(a_random_merge_agrees_with_a_naive_one_on_any_threads_and_vectors_and_however_it_spills, ROUNDS)
{
    struct world world = {.random = {(uint64_t)_i}, .payloads = json_new_array(), .rows = json_new_array()};
    world.hides_an_hour = below(&world, 3) == 0;
    for (size_t left = 1 + below(&world, MAX_INPUTS); left > 0; left--)
        add_random_input(&world);
    if (world.hides_an_hour)
        json_append(world.payloads, test_json("{'dataSource':'d','interval':'" HIDDEN_HOUR "','version':'2','size':1,"
                                              "'loadSpec':{'type':'tombstone'},'shardSpec':{'type':'tombstone'}}"));
    struct json *task = random_task(&world);

    struct trial trial = {.limits.threads = 1}, threaded = {.limits.threads = 5};
    cpu_allow(_i % 2 == 0 ? CPU_PLAIN : CPU_AVX2);
    ck_assert_msg(trial_run(&trial, task, world.payloads), "%s", trial.err.message);
    cpu_allow(CPU_AVX512);
    ck_assert_msg(trial_run(&threaded, task, world.payloads), "%s", threaded.err.message);
    ck_assert_uint_eq(trial_digest(&trial), trial_digest(&threaded));
    assert_same_when_spilled(&trial, task, world.payloads, 2 + (int64_t)below(&world, 8));

    struct json *rows = trial_rows(&trial), *expected = merge_naively(&world);
    assert_same_rows(rows, expected);
    ck_assert_int_eq(trial.totals.rows_in, (int64_t)json_count(world.rows));
    ck_assert_int_eq(trial.totals.rows_out, (int64_t)json_count(expected));
    JSON_EACH(payload, trial.outputs)
        check_segment(&world, payload);

    struct json *trees[] = {rows, expected, task, world.payloads, world.rows};
    for (size_t i = 0; i < COUNT_OF(trees); i++)
        json_free(trees[i]);
    trial_free(&trial);
    trial_free(&threaded);
}
