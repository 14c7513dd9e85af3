#include "t/merge/support.h"

#include "common/arena.h"
#include "common/file.h"
#include "common/map.h"
#include "common/text.h"
#include "compactor/merge/aggregate/aggregator.h"
#include "compactor/merge/document.h"
#include "compactor/runner/embedded/embedded_merge.h"
#include "segment/file/writer.h"
#include "segment/wanted.h"
#include "t/merge/sketch_model.h"
#include "t/support/inner.h"

#include <stdio.h>
#include <unistd.h>

const char *payload_path(const struct json *payload)
{
    return json_get_string(json_get(payload, "loadSpec"), "path", NULL);
}

struct interval interval_of_text(const char *text)
{
    struct error err;
    struct interval interval;
    ck_assert_ok(interval_parse(text, strlen(text), &interval, &err));
    return interval;
}

static int compare_slices(const void *left, const void *right)
{
    return slice_compare(*(const struct slice *)left, *(const struct slice *)right);
}

static void fill_strings(struct arena *arena, const char *name, const struct json *rows, struct dictionary *dictionary,
                         struct column_values *values)
{
    struct {
        struct slice *items;
        size_t count;
        size_t capacity;
    } texts = {0};
    uint32_t *offsets = arena_alloc(arena, values->row_count + 1, sizeof *offsets), *end = offsets;
    bool has_lists = false;
    JSON_EACH(row, rows) {
        const struct json *value = json_get(row, name);
        has_lists |= json_is_array(value);
        if (!json_is_array(value))
            *LIST_PUSH(&texts) = slice_of_text(json_string(value));
        for (const struct json *item = json_is_array(value) ? json_first(value) : NULL; item != NULL;
             item = json_next(item))
            *LIST_PUSH(&texts) = slice_of_text(json_string(item));
        *++end = (uint32_t)texts.count;
    }
    values->offsets = has_lists ? offsets : NULL;

    /* Null is in it whether or not a row uses it, as an empty list needs. */
    dictionary->values = arena_alloc(arena, texts.count + 1, sizeof *dictionary->values);
    dictionary->count = 1;
    struct slice *sorted = arena_copy(arena, texts.items, texts.count, sizeof *sorted);
    mem_sort(sorted, texts.count, sizeof *sorted, compare_slices);
    for (size_t i = 0; i < texts.count; i++)
        if (!slice_equal(sorted[i], dictionary->values[dictionary->count - 1]))
            dictionary->values[dictionary->count++] = sorted[i];
    values->ids = arena_alloc(arena, texts.count, sizeof *values->ids);
    for (size_t i = 0; i < texts.count; i++) {
        const struct slice *found =
            bsearch(&texts.items[i], dictionary->values, dictionary->count, sizeof *found, compare_slices);
        values->ids[i] = (uint32_t)(found - dictionary->values);
    }
    mem_free(texts.items);
}

static void fill_numbers(struct arena *arena, const struct column_schema *schema, const struct json *rows,
                         struct column_values *values)
{
    int64_t base = text_equal(schema->name, TIME_COLUMN) ? DAY_ONE_MS : 0;
    values->numbers = arena_alloc(arena, values->row_count, sizeof *values->numbers);
    values->nulls = arena_alloc(arena, values->row_count, sizeof *values->nulls);
    size_t at = 0;
    for (const struct json *row = json_first(rows); row != NULL; row = json_next(row), at++) {
        double value = json_get_double(row, schema->name, 0);
        values->nulls[at] = json_get(row, schema->name) == NULL && !text_equal(schema->name, TIME_COLUMN);
        if (schema->type == COLUMN_LONG)
            values->numbers[at].as_long = base + json_get_int64(row, schema->name, 0);
        else
            values->numbers[at].as_double = schema->type == COLUMN_FLOAT ? (float)value : value;
    }
}

static void fill_cells(struct arena *arena, const char *name, const struct json *rows, struct column_values *values)
{
    struct slice *cell = values->cells = arena_alloc(arena, values->row_count, sizeof *values->cells);
    for (const struct json *row = json_first(rows); row != NULL; row = json_next(row), cell++) {
        struct buffer bytes = cell_bytes(json_get_string(row, name, NULL));
        if (json_get(row, name) != NULL)
            *cell = (struct slice){arena_copy(arena, bytes.data, bytes.size + 1, 1), bytes.size};
        buffer_free(&bytes);
    }
}

static void add_column(struct segment_writer *writer, const struct index_spec *spec, struct column_schema schema,
                       const struct json *rows)
{
    struct error err;
    struct arena arena = {0};
    struct dictionary dictionary = {0};
    struct column_values values = {.row_count = json_count(rows)};
    if (schema.type == COLUMN_STRING)
        fill_strings(&arena, schema.name, rows, &dictionary, &values);
    else if (schema.type == COLUMN_NESTED)
        values = test_json_values(rows, schema.name);
    else if (schema.type == COLUMN_COMPLEX)
        fill_cells(&arena, schema.name, rows, &values);
    else
        fill_numbers(&arena, &schema, rows, &values);
    struct encoded_column *encoded =
        column_encode(&schema, schema.type == COLUMN_STRING ? &dictionary : NULL, &values, spec, &err);
    ck_assert_ok(encoded != NULL && segment_writer_add(writer, encoded, &err));
    encoded_column_free(encoded);
    nested_values_free(values.nested);
    arena_free(&arena);
}

/* Adds a metric's aggregator to the metadata. */
static struct column_schema schema_of(const char *name, const char *type, struct json *aggregators)
{
    static const char *const types[] = {"string", "long", "float", "double"};
    if (text_equal(type, "json"))
        return (struct column_schema){.name = name, .type = COLUMN_NESTED, .is_dimension = true, .is_auto = true};
    bool is_auto = text_starts_with(type, "auto");
    int found = text_find(type + (is_auto ? 4 : 0), types, COUNT_OF(types));
    if (found >= 0)
        return (struct column_schema){.name = name,
                                      .type = (enum column_type)found,
                                      .is_dimension = true,
                                      .is_auto = is_auto,
                                      .has_bitmaps = found == COLUMN_STRING && !is_auto};
    struct error err;
    struct aggregator aggregator;
    struct json *json = test_json("{'type':'%s','name':'%s','fieldName':'%s'}", type, name, name);
    json_append(aggregators, json);
    ck_assert_ok(aggregator_read(json, &aggregator, &err));
    struct column_schema schema = aggregator_column(&aggregator);
    schema.name = name;
    aggregator_free(&aggregator);
    return schema;
}

static struct json *change_metadata(struct json *metadata, const char *changes)
{
    if (text_equal(changes, "null")) {
        json_free(metadata);
        return NULL;
    }
    struct json *members = test_json("{%s}", changes != NULL ? changes : "");
    JSON_EACH(member, members)
        json_set(metadata, json_key(member), json_copy(member));
    json_free(members);
    return metadata;
}

static int64_t write_segment(const char *folder, struct interval interval, const char *columns, const struct json *rows,
                             const char *changes)
{
    struct error err;
    struct index_spec spec;
    ck_assert_ok(index_spec_parse(NULL, &spec, &err));
    struct segment_writer *writer = segment_writer_new(folder, &spec, &err);
    ck_assert_ok(writer != NULL);
    struct json *metadata = test_json("{'rollup':false,'queryGranularity':{'type':'none'}}");
    struct json *aggregators = json_set(metadata, "aggregators", json_new_array());
    add_column(writer, &spec, (struct column_schema){.name = TIME_COLUMN, .type = COLUMN_LONG}, rows);

    const char *dimensions[32];
    size_t dimension_count = 0;
    char *words = mem_strdup(columns), *rest = NULL;
    for (char *name = strtok_r(words, ": ", &rest); name != NULL; name = strtok_r(NULL, ": ", &rest)) {
        struct column_schema schema = schema_of(name, strtok_r(NULL, ": ", &rest), aggregators);
        if (schema.is_dimension)
            dimensions[dimension_count++] = name;
        add_column(writer, &spec, schema, rows);
    }
    metadata = change_metadata(metadata, changes);
    int64_t size_bytes;
    ck_assert_ok(segment_writer_finish(writer, dimensions, dimension_count, interval.start_ms, interval.end_ms,
                                       metadata, &size_bytes, &err));
    segment_writer_free(writer);
    json_free(metadata);
    mem_free(words);
    return size_bytes;
}

struct json *add_segment(struct json *payloads, const char *interval, const char *columns, struct json *rows,
                         const char *metadata)
{
    static unsigned made;
    char *folder = mem_printf("%s/made-%u/", test_folder(), made++);
    struct json *payload =
        test_json("{'dataSource':'d','interval':'%s','version':'1','loadSpec':{'type':'local','path':'%s'},"
                  "'shardSpec':{'type':'numbered','partitionNum':%zu,'partitions':0},'binaryVersion':9}",
                  interval, folder, json_count(payloads));
    json_set_int64(payload, "size", write_segment(folder, interval_of_text(interval), columns, rows, metadata));
    json_append(payloads, payload);
    json_free(rows);
    mem_free(folder);
    return payload;
}

struct json *load_case(const char *folder)
{
    struct json *json = test_case_json(folder);
    for (struct json *payload = json_first(json_get(json, "segments")); payload != NULL; payload = json_next(payload)) {
        if (payload_path(payload) == NULL)
            continue;
        char *path = mem_printf("%s/%s", folder, payload_path(payload));
        json_set_string(json_member(payload, "loadSpec"), "path", path);
        mem_free(path);
    }
    return json;
}

static struct interval interval_of(const struct json *payload)
{
    return interval_of_text(json_get_string(payload, "interval", ""));
}

/* Takes each later version out of the payload's interval. Those come in ascending order. */
static struct embedded_input find_visible(struct arena *arena, const struct json *payload, const struct json *payloads)
{
    struct interval rest = interval_of(payload),
                    *visible = arena_alloc(arena, json_count(payloads) + 1, sizeof *visible);
    size_t count = 0;
    JSON_EACH(other, payloads) {
        if (strcmp(json_get_string(other, "version", ""), json_get_string(payload, "version", "")) <= 0 ||
            !interval_overlaps(interval_of(other), rest))
            continue;
        if (rest.start_ms < interval_of(other).start_ms)
            visible[count++] = (struct interval){rest.start_ms, interval_of(other).start_ms};
        rest.start_ms = interval_of(other).end_ms;
    }
    if (rest.start_ms < rest.end_ms)
        visible[count++] = rest;
    struct error err;
    struct data_segment *segment = arena_alloc(arena, 1, sizeof *segment);
    ck_assert_ok(data_segment_read(payload, arena, segment, &err));
    return (struct embedded_input){segment, visible, count};
}

/* As between tampd and its child, so that every test tries the codecs too. */
static void run_through_documents(struct trial *trial, const char *task_id, struct merge_request *request,
                                  struct arena *arena)
{
    struct error err;
    struct merge_result result;
    struct json *sent = merge_request_to_json(request);
    ck_assert_ok(merge_request_from_json(sent, arena, request, &err));
    trial->accepted = merge_accepts(request, &result);
    merge_result_free(&result);

    struct merge_transfer transfer = {
        .storage = storage_open(&(struct storage_options){.type = STORAGE_LOCAL, .directory = test_folder()}, &err),
        .task_id = task_id,
        .on_progress = trial->on_progress,
        .context = trial,
    };
    embedded_merge_run(request, &transfer, &result);
    storage_close(transfer.storage);
    struct json *received = merge_result_to_json(&result);
    merge_result_free(&result);
    ck_assert_ok(merge_result_from_json(received, &result, &err));
    trial->outputs = result.error.kind == ERROR_NONE ? data_segment_list_to_json(&result.segments) : NULL;
    trial->totals = result.totals;
    trial->err = result.error;
    merge_result_free(&result);
    json_free(received);
    json_free(sent);
}

bool trial_run(struct trial *trial, const struct json *task, const struct json *payloads)
{
    static unsigned runs;
    struct error err;
    struct arena arena = {0};
    struct embedded_input *inputs = arena_alloc(&arena, json_count(payloads), sizeof *inputs);
    snprintf(trial->scratch_folder, sizeof trial->scratch_folder, "%s/scratch-%u", test_folder(), ++runs);
    ck_assert_ok(file_make_folders(trial->scratch_folder, &err));
    struct embedded_options options = {
        .threads = trial->limits.threads != 0 ? trial->limits.threads : 2,
        .memory_bytes = trial->limits.memory_bytes != 0 ? trial->limits.memory_bytes : 1 << 30,
        .scratch_bytes = trial->limits.scratch_bytes != 0 ? trial->limits.scratch_bytes : 1 << 30,
        .files = trial->files,
    };
    struct embedded_merge job = {
        .task_id = arena_printf(&arena, "task_%u", runs),
        .datasource = "d",
        .interval = trial->interval != NULL ? interval_of_text(trial->interval) : INTERVAL_ETERNITY,
        .task = task,
        .inputs = inputs,
        .options = &options,
        .scratch_folder = trial->scratch_folder,
    };
    JSON_EACH(payload, payloads)
        if (interval_overlaps(interval_of(payload), job.interval))
            inputs[job.input_count++] = find_visible(&arena, payload, payloads);
    struct merge_request request;
    trial->accepted = false;
    trial->outputs = NULL;
    if (embedded_merge_request(&job, &arena, &request, &trial->err)) {
        request.limits.piece_rows = trial->limits.piece_rows;
        request.limits.must_spill = trial->limits.must_spill;
        request.subtotal_rows = trial->subtotal_rows;
        struct merge_input *sources = arena_copy(&arena, request.inputs, request.input_count, sizeof *sources);
        for (size_t i = 0; trial->downloads && i < request.input_count; i++)
            sources[i].scratch_bytes = sources[i].size_bytes;
        request.inputs = sources;
        run_through_documents(trial, job.task_id, &request, &arena);
    }
    arena_free(&arena);
    return trial->outputs != NULL;
}

void move_items(struct json *to, struct json *from)
{
    while (json_first(from) != NULL)
        json_append(to, json_detach(from, json_first(from)));
    json_free(from);
}

struct json *output_rows(const struct json *payload)
{
    return payload_path(payload) != NULL ? test_segment_rows(payload_path(payload)) : json_new_array();
}

struct json *trial_rows(const struct trial *trial)
{
    struct json *all = json_new_array();
    JSON_EACH(payload, trial->outputs)
        move_items(all, output_rows(payload));
    return all;
}

uint64_t trial_digest(const struct trial *trial)
{
    static const char *const files[] = {"00000.smoosh", "meta.smoosh", "druid.segment"};
    struct error err;
    struct buffer all = {0};
    JSON_EACH(payload, trial->outputs) {
        struct json *copy = json_copy(payload);
        json_set(copy, "loadSpec", NULL);
        char *text = json_print(copy);
        buffer_add_text(&all, text);
        mem_free(text);
        json_free(copy);
        for (size_t i = 0; payload_path(payload) != NULL && i < COUNT_OF(files); i++) {
            char *path = mem_printf("%s/%s", payload_path(payload), files[i]);
            bool is_v10 = json_get_int64(payload, "binaryVersion", 0) == 10;
            ck_assert_ok(is_v10 != text_equal(files[i], "druid.segment") || file_read(path, 1 << 30, &all, &err));
            mem_free(path);
        }
    }
    uint64_t digest = hash_bytes(all.data, all.size, 0);
    buffer_free(&all);
    return digest;
}

struct merge_progress assert_same_within(const struct trial *trial, const struct json *task,
                                         const struct json *payloads, struct merge_limits limits, bool downloads)
{
    int64_t row_count = trial->totals.rows_in - trial->totals.rows_filtered;
    struct trial tight = {limits, trial->subtotal_rows, downloads, .files = trial->files, .interval = trial->interval};
    ck_assert_msg(trial_run(&tight, task, payloads), "%s", tight.err.message);
    ck_assert_int_eq(tight.totals.rows_in, trial->totals.rows_in);
    ck_assert_int_eq(tight.totals.rows_combined, trial->totals.rows_combined);
    ck_assert_int_eq(tight.totals.rows_retimed, trial->totals.rows_retimed);
    ck_assert_msg(trial_digest(&tight) == trial_digest(trial), "the limits have changed the segments");
    ck_assert_msg(row_count < 2 || rmdir(tight.scratch_folder) == 0, "files are left in the scratch folder");
    trial_free(&tight);
    return tight.totals;
}

static struct merge_progress assert_same_from_anywhere(const struct trial *trial, const struct json *task,
                                                       const struct json *payloads, struct merge_limits limits)
{
    if (json_count(payloads) > 1)
        assert_same_within(trial, task, payloads, limits, true);
    return assert_same_within(trial, task, payloads, limits, false);
}

struct merge_progress assert_same_in_pieces(const struct trial *trial, const struct json *task,
                                            const struct json *payloads, int64_t piece_rows)
{
    return assert_same_from_anywhere(trial, task, payloads, (struct merge_limits){.piece_rows = MAX_OF(piece_rows, 1)});
}

/* If the pieces are merged by time or by shard, they are spilled too. */
static void assert_same_in_spilled_pieces(const struct trial *trial, const struct json *task,
                                          const struct json *payloads, int64_t piece_rows)
{
    struct merge_limits limits = {.piece_rows = MAX_OF(piece_rows, 1), .must_spill = true};
    if (assert_same_in_pieces(trial, task, payloads, piece_rows).spills == 0 &&
        trial->totals.rows_in - trial->totals.rows_filtered > 1)
        ck_assert_int_gt(assert_same_from_anywhere(trial, task, payloads, limits).spills, 0);
}

void assert_same_when_spilled(const struct trial *trial, const struct json *task, const struct json *payloads,
                              int64_t piece_count)
{
    int64_t row_count = trial->totals.rows_in - trial->totals.rows_filtered;
    assert_same_in_spilled_pieces(trial, task, payloads, row_count / piece_count);
    if (trial->totals.rows_combined == 0 || json_count(payloads) < 2)
        return;
    /* Its subtotals fit into a piece at first, and so may be combined early; and then most don't. */
    struct trial in_subtotals = {
        .subtotal_rows = MAX_OF(row_count / 2, 1), .files = trial->files, .interval = trial->interval};
    ck_assert_msg(trial_run(&in_subtotals, task, payloads), "%s", in_subtotals.err.message);
    ck_assert_int_eq(in_subtotals.totals.rows_combined, trial->totals.rows_combined);
    assert_same_in_spilled_pieces(&in_subtotals, task, payloads, row_count - 1);
    assert_same_in_spilled_pieces(&in_subtotals, task, payloads, row_count / (piece_count + 1));
    trial_free(&in_subtotals);
}

int64_t asked_bytes(const struct error *err)
{
    const char *figure = strpbrk(strstr(err->message, " needs "), "0123456789");
    char *unit;
    double number = strtod(figure, &unit);
    ck_assert_msg(text_starts_with(unit, " MB") || text_starts_with(unit, " kB"), "%s", err->message);
    return (int64_t)(number * (unit[1] == 'M' ? 1e6 : 1e3));
}

void trial_free(struct trial *trial)
{
    json_free(trial->outputs);
    trial->outputs = NULL;
}

void assert_state_is_wanted(const struct json *payload, const struct json *config)
{
    struct error err;
    struct key_path where;
    struct arena arena = {0};
    struct state_pool *pool = state_pool_new();
    struct wanted_state *wanted = wanted_state_new("d", config, NULL, &where, &err);
    const struct compaction_state *state =
        state_pool_intern(pool, json_get(payload, "lastCompactionState"), NULL, &err);
    ck_assert_ok(wanted != NULL && state != NULL);
    struct difference_list differences = wanted_state_compare(wanted, state, &arena);
    ck_assert_msg(differences.count == 0, "%s differs", differences.items[0].field);
    state_release(state);
    state_pool_release(pool);
    wanted_state_free(wanted);
    arena_free(&arena);
}

bool payloads_are_counterparts(const struct json *a, const struct json *b)
{
    return text_equal(json_get_string(a, "interval", NULL), json_get_string(b, "interval", NULL)) &&
           json_get_int64(json_get(a, "shardSpec"), "bucketId", 0) ==
               json_get_int64(json_get(b, "shardSpec"), "bucketId", 0);
}

void assert_same_rows(const struct json *found, const struct json *expected)
{
    ck_assert_uint_eq(json_count(found), json_count(expected));
    size_t count = 0;
    const struct json **left = mem_alloc(json_count(found), sizeof *left);
    JSON_EACH(row, found)
        left[count++] = row;
    /* Both are mostly in one order, so the search mostly ends at the first row that is left. */
    size_t first = 0;
    for (const struct json *row = json_first(expected); row != NULL; row = json_next(row), first++) {
        size_t at = first;
        while (at < count && !test_rows_equal(left[at], row))
            at++;
        if (at == count)
            ck_abort_msg("missing: %.1500s\nfirst left: %.1500s", json_print(row), json_print(left[first]));
        memmove(left + first + 1, left + first, (at - first) * sizeof *left);
    }
    mem_free(left);
}

/* libzip calls mktime(), and TSan can't see the C library's own lock around the time zone. */
const char *__tsan_default_suppressions(void);

const char *__tsan_default_suppressions(void)
{
    return "race:tzset_internal\ncalled_from_lib:libzip.so\n";
}
