/* The merge against Druid's own task on arrays, variants and json, as t/cases/segments-nested/README.md compares them.
 */
#include "common/text.h"
#include "compactor/merge/column/nested_convert.h"
#include "segment/file/container/container.h"
#include "t/merge/support.h"
#include "t/support/inner.h"

static const char *const nested_cases[] = {
    "arrays",           "arrays-converted", "discovery-drift",   "json-events",
    "json-index-specs", "json-oddities",    "json-old-releases", "json-rollup",
    "json-split",       "json-without-raw", "projections-added", "projections-dropped",
    "projections-kept", "spatial-indexes",  "v10-to-v10",        "v9-to-v10",
};

static void remove_lossy(struct json *items, const struct json *lossy)
{
    for (struct json *item = json_first(items), *next; item != NULL; item = next) {
        next = json_next(item);
        JSON_EACH(name, lossy) {
            const char *slash = strchr(json_string(name), '/'); /* after the name of a projection */
            const char *column = slash != NULL ? slash + 1 : json_string(name);
            if (text_equal(json_get_string(item, "column", NULL), column)) {
                json_free(json_detach(items, item));
                break;
            }
            json_remove(json_get(item, "table") != NULL && json_get(item, "row") != NULL ? json_member(item, "row")
                                                                                         : item,
                        column);
        }
    }
}

/* Frees both. */
static void assert_same_but_for(struct json *found, struct json *expected, const struct json *lossy)
{
    remove_lossy(found, lossy);
    remove_lossy(expected, lossy);
    assert_same_rows(found, expected);
    json_free(found);
    json_free(expected);
}

static struct trial run_case(const struct json *json)
{
    struct trial trial = {.files.format = json_get_bool(json, "buildV10", false) ? FORMAT_V10 : FORMAT_V9};
    ck_assert_msg(trial_run(&trial, json_get(json, "config"), json_get(json, "segments")), "%s", trial.err.message);
    assert_same_when_spilled(&trial, json_get(json, "config"), json_get(json, "segments"), 3);
    return trial;
}

TEST_EACH(a_nested_case_gives_druids_rows_types_and_paths, COUNT_OF(nested_cases))
{
    const char *folder = test_case_unpack(nested_cases[_i]);
    struct json *json = load_case(folder), *inner = test_case_expected_inner(folder);
    const struct json *lossy = json_get(json, "druid_lossy");
    struct trial trial = run_case(json);
    assert_same_but_for(trial_rows(&trial), test_case_expected_rows(folder), lossy);
    JSON_EACH(druids, json_get(json, "druid_output")) {
        const struct json *payload = json_first(trial.outputs);
        while (payload != NULL && !payloads_are_counterparts(payload, druids))
            payload = json_next(payload);
        ck_assert(payload != NULL && payload_path(payload) != NULL);
        ck_assert(test_rows_equal(json_get(payload, "dimensions"), json_get(druids, "dimensions")));
        ck_assert(test_rows_equal(json_get(payload, "binaryVersion"), json_get(druids, "binaryVersion")));
        assert_state_is_wanted(payload, json_get(json, "config"));
        assert_same_but_for(test_segment_inner(payload_path(payload)), json_detach(inner, json_first(inner)), lossy);
    }
    ck_assert_uint_eq(json_count(inner), 0);
    trial_free(&trial);
    json_free(inner);
    json_free(json);
}

TEST(arrays_and_variants_of_discovered_columns_give_druids_rows)
{
    const char *folder = test_case_unpack("auto-arrays");
    struct json *json = load_case(folder), *lossy = test_json("['mixed']");
    struct trial trial = run_case(json);
    assert_same_but_for(trial_rows(&trial), test_case_expected_rows(folder), lossy);
    trial_free(&trial);
    json_free(lossy);
    json_free(json);
}

/* The values of one column, in no order. */
static struct json *stored_values(const char *folder, const struct json *payloads, const char *name)
{
    struct json *values = json_new_array();
    JSON_EACH(payload, payloads) {
        char *segment = folder != NULL ? test_case_segment_folder(folder, payload) : mem_strdup(payload_path(payload));
        struct json *rows = test_segment_rows(segment);
        for (struct json *row = json_first(rows); row != NULL; row = json_next(row))
            json_append(values, json_member(row, name) != NULL ? json_take(row, name) : json_new_null());
        json_free(rows);
        mem_free(segment);
    }
    return values;
}

static const struct {
    const char *name;
    const char *column;
} kept_columns[] = {
    {"auto-arrays", "mixed"},        {"discovery-drift", "v_numbers"}, {"discovery-drift", "v_text"},
    {"json-without-raw", "first"},   {"discovery-in-config", "codes"}, {"discovery-in-config", "x"},
    {"discovery-in-config", "late"},
};

TEST_EACH(a_column_that_druid_changes_keeps_its_values, COUNT_OF(kept_columns))
{
    const char *folder = test_case_unpack(kept_columns[_i].name);
    struct json *json = load_case(folder), *relative = test_case_json(folder);
    struct trial trial = run_case(json);
    assert_state_is_wanted(json_first(trial.outputs), json_get(json, "config"));
    assert_same_but_for(stored_values(NULL, trial.outputs, kept_columns[_i].column),
                        stored_values(folder, json_get(relative, "segments"), kept_columns[_i].column), NULL);
    trial_free(&trial);
    json_free(relative);
    json_free(json);
}

/* The descriptor's only part. */
static struct json *stored_part(const char *segment_folder, const char *name)
{
    struct error err;
    struct container container;
    ck_assert_ok(container_open(&container, segment_folder, &err));
    struct cursor entry = cursor_over(container_find(&container, name));
    struct last_descriptor last = {0};
    const struct json *descriptor = container_read_descriptor(&container, name, &entry, &last, &err);
    ck_assert_ok(descriptor != NULL);
    struct json *part = json_copy(json_first(json_get(descriptor, "parts")));
    json_free(last.json);
    container_close(&container);
    return part;
}

static const char *const same_formats[][2] = {
    {"json-index-specs", "event"},  {"json-index-specs", "codes"}, {"json-without-raw", "both"},
    {"json-without-raw", "second"}, {"arrays", "cast_doubles"},    {"discovery-drift", "long_longs"},
    {"auto-scalar", "n"},
};

TEST_EACH(a_column_keeps_its_format_and_is_described_as_druid_describes_it, COUNT_OF(same_formats))
{
    const char *folder = test_case_unpack(same_formats[_i][0]), *name = same_formats[_i][1];
    struct json *json = load_case(folder);
    struct trial trial = run_case(json);
    char *druids = test_case_segment_folder(folder, json_first(json_get(json, "druid_output")));
    struct json *found = stored_part(payload_path(json_first(trial.outputs)), name),
                *expected = stored_part(druids, name);
    if (!text_equal(json_get_string(expected, "logicalType", NULL), JSON_TYPE_NAME))
        json_remove(expected, "pathParserVersion");
    ck_assert_msg(json_equal(found, expected), "%s\nbut Druid's is %s", json_print(found), json_print(expected));
    json_free(found);
    json_free(expected);
    mem_free(druids);
    trial_free(&trial);
    json_free(json);
}

static void assert_same_paths(const struct column_values *cut, const struct column_values *stored)
{
    const struct nested_values *a = cut->nested, *b = stored->nested;
    ck_assert_uint_eq(a->paths.count, b->paths.count);
    for (size_t i = 0; i < a->paths.count; i++)
        ck_assert(slice_equal(a->paths.values[i], b->paths.values[i]));
    ck_assert_uint_eq(a->dictionary.count, b->dictionary.count);
    for (uint32_t id = 0; id < a->dictionary.count; id++)
        if (global_is_array(&a->dictionary, id)
                ? element_list_compare(global_elements(&a->dictionary, id), global_elements(&b->dictionary, id)) != 0
                : !scalar_equal(global_scalar(&a->dictionary, id), global_scalar(&b->dictionary, id)))
            ck_abort_msg("value %u differs", id);
    ck_assert(memcmp(a->starts, b->starts, (cut->row_count + 1) * sizeof *a->starts) == 0);
    ck_assert(memcmp(a->values, b->values, a->starts[cut->row_count] * sizeof *a->values) == 0);
}

static const char *const cut_columns[][2] = {
    {"json-events", "event"},    {"json-oddities", "keys"}, {"json-oddities", "root"},
    {"json-oddities", "shapes"}, {"json-oddities", "wide"}, {"json-oddities", "values"},
};

TEST_EACH(documents_are_cut_into_the_paths_that_druid_stored, COUNT_OF(cut_columns))
{
    struct error err;
    char *folder = mem_printf("%s/out/0/index", test_case_unpack(cut_columns[_i][0]));
    struct segment_reader *reader = segment_reader_open(folder, 1 << 30, &err);
    ck_assert_ok(reader != NULL);
    const struct column_info *column = segment_reader_find(reader, cut_columns[_i][1]);
    size_t row_count = segment_reader_info(reader)->row_count;
    struct column_values stored, cut;
    ck_assert_ok(segment_read_rows(reader, column, 0, row_count, &stored, &err) &&
                 segment_read_rows(reader, column, 0, row_count, &cut, &err) && nested_cut_paths(&cut, false, &err));
    assert_same_paths(&cut, &stored);
    column_values_free(&stored);
    column_values_free(&cut);
    segment_reader_close(reader);
    mem_free(folder);
}
