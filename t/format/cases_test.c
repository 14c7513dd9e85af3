/* The reader and the writer against segments that Druid wrote. */
#include "common/map.h"
#include "common/text.h"
#include "segment/file/container/container.h"
#include "segment/file/reader.h"
#include "t/format/rewrite.h"
#include "t/support/cases.h"

static const struct {
    const char *name;
    bool keeps_rows; /* the compaction only reordered them */
} cases[] = {
    {"auto-arrays", false},
    {"auto-json", true},
    {"auto-scalar", true},
    {"coarser-rollup", false},
    {"codecs", true},
    {"concise-bitmaps", true},
    {"day-to-hour", true},
    {"differing-dimensions", true},
    {"filter-and-drop", false},
    {"first-last", false},
    {"float-specials", false},
    {"front-coded", true},
    {"hashed-keys", true},
    {"hashed-whole-row", true},
    {"hyper-unique", false},
    {"long-encodings", true},
    {"multi-block", true},
    {"multi-value", true},
    {"no-bitmap-index", true},
    {"nulls", true},
    {"overshadowed", false},
    {"range-keys", true},
    {"range-single", true},
    {"rollup-numeric", false},
    {"sketches", false},
    {"sketches-compressed", false},
    {"sorted-by-dimension", true},
    {"type-conflict", false},
    {"utf16-order", true},
    {"wiki-hour-to-day", true},
    {"wiki-merge", true},
    {"zoned-granularity", false},
    {"projections", true},
    {"v10-input", true},
    {"spatial-indexes", true},
};

static struct json *rows_of(const char *folder, const struct json *payloads)
{
    struct json *all = json_new_array();
    JSON_EACH(payload, payloads) {
        char *segment = test_case_segment_folder(folder, payload);
        struct json *rows = segment == NULL ? NULL : test_segment_rows(segment);
        while (rows != NULL && json_first(rows) != NULL)
            json_append(all, json_detach(rows, json_first(rows)));
        json_free(rows);
        mem_free(segment);
    }
    return all;
}

static void assert_same_rows(const char *name, const struct json *found, const struct json *expected)
{
    ck_assert_uint_gt(json_count(expected), 0);
    ck_assert_uint_eq(json_count(found), json_count(expected));
    for (const struct json *a = json_first(found), *b = json_first(expected); a != NULL;
         a = json_next(a), b = json_next(b)) {
        if (!test_rows_equal(a, b))
            ck_abort_msg("%s: found %.1500s\nexpected %.1500s", name, json_print(a), json_print(b));
    }
}

/* The same for any order of rows and of columns, and whether a null is stored or left out. */
static uint64_t fingerprint(const struct json *rows)
{
    uint64_t total = 0;
    JSON_EACH(row, rows) {
        uint64_t sum = 0;
        JSON_EACH(value, row) {
            char *printed = json_first(value) == NULL ? NULL : json_print(value);
            const char *text = printed != NULL ? printed : json_text(value);
            if (text != NULL)
                sum += hash_bytes(text, strlen(text), hash_bytes(json_key(value), strlen(json_key(value)), 0));
            mem_free(printed);
        }
        total += hash_bytes(&sum, sizeof sum, 0);
    }
    return total;
}

TEST_EACH(the_reader_finds_the_rows_that_druid_dumps, COUNT_OF(cases))
{
    const char *folder = test_case_unpack(cases[_i].name);
    if (folder == NULL)
        return;
    struct json *description = test_case_json(folder);
    struct json *expected = test_case_expected_rows(folder);
    struct json *output = rows_of(folder, json_get(description, "druid_output"));
    assert_same_rows(cases[_i].name, output, expected);
    json_free(expected);

    /* Some encodings occur only in inputs, of which there is no dump. */
    struct json *input = rows_of(folder, json_get(description, "segments"));
    ck_assert_msg(!cases[_i].keeps_rows || fingerprint(input) == fingerprint(output), "%s", cases[_i].name);
    json_free(input);
    json_free(output);
    json_free(description);
}

static int64_t size_of(const char *folder)
{
    struct error err;
    struct segment_reader *reader = segment_reader_open(folder, 0, &err);
    ck_assert_ok(reader != NULL);
    int64_t size_bytes = segment_reader_info(reader)->size_bytes;
    segment_reader_close(reader);
    return size_bytes;
}

static const char *const sized_cases[] = {"wiki-merge", "multi-block", "json-events", "rollup-numeric"};

TEST_EACH(rows_take_at_most_a_tenth_more_room_than_druid_gives_them_and_small_none, COUNT_OF(sized_cases))
{
    const char *folder = test_case_unpack(sized_cases[_i]);
    if (folder == NULL)
        return;
    struct error err;
    struct index_spec spec;
    struct json *description = test_case_json(folder);
    const struct json *payload = json_first(json_get(description, "druid_output"));
    char *druids = test_case_segment_folder(folder, payload);
    const char *fast = test_folder(), *small = test_folder();
    ck_assert_ok(index_spec_parse(NULL, &spec, &err) && rewrite_segment(druids, fast, &spec, &err));
    spec.compression = COMPRESSION_SMALL;
    ck_assert_ok(rewrite_segment(druids, small, &spec, &err));
    ck_assert_int_eq(size_of(druids), json_get_int64(payload, "size", 0));
    ck_assert_int_le(size_of(fast), size_of(druids) * 11 / 10);
    ck_assert_int_le(size_of(small), size_of(druids));
    mem_free(druids);
    json_free(description);
}

#define UNCOMPRESSED "{'metricCompression': 'uncompressed'}"
#define BARE "{'metricCompression': 'none'}"
#define PACKED "{'metricCompression': 'uncompressed', 'longEncoding': 'auto'}"
#define PACKED_BARE "{'metricCompression': 'none', 'longEncoding': 'auto'}"

/* Where no compressor has a say, and no small bitmap, our bytes can be Druid's own. */
static const struct {
    const char *name;
    const char *segment;
    const char *spec;
    const char *entry;
} same_bytes[] = {
    {"auto-scalar", "out/0/index", "{}", "n.__longDictionary"},
    {"auto-scalar", "out/0/index", "{}", "x.__doubleDictionary"},
    {"auto-scalar", "out/0/index", "{}", "s.__stringDictionary"},
    {"arrays", "out/0/index", "{}", "doubles.__doubleDictionary"},
    {"arrays", "out/0/index", "{}", "strings.__arrayDictionary"},
    {"arrays", "out/0/index", "{}", "strings.__arrayElementDictionary"},
    {"arrays", "out/0/index", "{}", "only_empty.__arrayDictionary"},
    {"json-oddities", "out/0/index", "{}", "root.__arrayDictionary"},
    {"json-oddities", "out/0/index", "{}", "root.__raw"},
    {"first-last", "out/0/index", "{}", "string_first"},
    {"hyper-unique", "out/0/index", "{}", "users"},
    {"nulls", "out/0/index", "{}", "index.drd"},
    {"nulls", "out/0/index", "{}", "never"},
    {"nulls", "out/0/index", "{}", "metadata.drd"},
    {"codecs", "in/2/index", UNCOMPRESSED, "f"},
    {"codecs", "in/2/index", UNCOMPRESSED, "n"},
    {"codecs", "in/2/index", UNCOMPRESSED, "x"},
    {"codecs", "in/3/index", BARE, "f"},
    {"codecs", "in/3/index", BARE, "n"},
    {"codecs", "in/3/index", BARE, "x"},
    {"long-encodings", "in/1/index", PACKED, "delta12"},
    {"long-encodings", "in/1/index", PACKED, "delta40"},
    {"long-encodings", "in/1/index", PACKED, "overflow"},
    {"long-encodings", "in/1/index", PACKED, "table3"},
    {"long-encodings", "in/2/index", PACKED_BARE, "delta20"},
    {"long-encodings", "in/2/index", PACKED_BARE, "delta62"},
    {"long-encodings", "in/2/index", PACKED_BARE, "table1"},
};

TEST_EACH(some_entries_are_written_exactly_as_druid_writes_them, COUNT_OF(same_bytes))
{
    struct error err;
    struct index_spec spec;
    char *folder = mem_printf("%s/%s", test_case_unpack(same_bytes[_i].name), same_bytes[_i].segment);
    const char *copy = test_folder();
    struct json *json = test_json("%s", same_bytes[_i].spec);
    ck_assert_ok(index_spec_parse(json, &spec, &err) && rewrite_segment(folder, copy, &spec, &err));
    struct container druids;
    struct container ours;
    ck_assert_ok(container_open(&druids, folder, &err) && container_open(&ours, copy, &err));
    struct slice expected = container_find(&druids, same_bytes[_i].entry);
    ck_assert_msg(expected.size > 0 && slice_equal(container_find(&ours, same_bytes[_i].entry), expected), "%s differs",
                  same_bytes[_i].entry);
    container_close(&druids);
    container_close(&ours);
    json_free(json);
    mem_free(folder);
}
