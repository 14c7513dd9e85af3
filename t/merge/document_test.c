/* The merge by itself: bare folders in and out, and its documents. */
#include "common/file.h"
#include "compactor/merge/document.h"
#include "t/merge/support.h"

TEST(bare_folders_merge_into_numbered_folders)
{
    struct error err;
    struct arena arena = {0};
    struct merge_input inputs[2];
    struct json *payloads = json_new_array();
    for (int i = 0; i < 2; i++) {
        struct json *rows = test_json("[{'__time':%d,'city':'x','n':7,'gone':1}]", 1 - i);
        const char *folder = payload_path(add_segment(payloads, DAY_ONE, "city:string n:long gone:long", rows, NULL));
        ck_assert_ok(merge_input_of_folder(folder, &arena, &inputs[i], &err));
    }
    struct json *config =
        test_json("{'dimensionsSpec':{'dimensions':['city','n']},'tuningConfig':{'maxRowsPerSegment':1}}");
    struct merge_request request = {.datasource = "d",
                                    .interval = INTERVAL_ETERNITY,
                                    .inputs = inputs,
                                    .input_count = 2,
                                    .limits = {.threads = 1, .memory_bytes = 1 << 30},
                                    .scratch_folder = test_folder(),
                                    .output_folder = arena_printf(&arena, "%s/new", test_folder())};
    ck_assert_ok(compaction_spec_read(config, &request.spec, &err));
    struct merge_result result;
    ck_assert_msg(merge_run(&request, NULL, &result), "%s", result.error.message);

    ck_assert_uint_eq(result.segments.count, 2);
    for (int i = 0; i < 2; i++) {
        struct json *rows = test_segment_rows(arena_printf(&arena, "%s/%d", request.output_folder, i));
        ck_assert_int_eq(json_get_int64(json_first(rows), "__time", 0), DAY_ONE_MS + i);
        ck_assert_str_eq(json_get_string(json_first(rows), "n", ""), "7");
        json_free(rows);
    }
    ck_assert_uint_eq(result.changes.count, 2);
    ck_assert_str_eq(result.changes.items[0].to, "STRING");
    ck_assert_str_eq(result.changes.items[1].name, "gone");
    ck_assert_ptr_null(result.changes.items[1].to);
    merge_result_free(&result);
    json_free(config);
    json_free(payloads);
    arena_free(&arena);
}

TEST(a_document_of_another_version_is_refused)
{
    struct error err;
    struct arena arena = {0};
    struct merge_request request;
    struct merge_result result;
    struct json *json = test_json("{'version':2,'segments':[]}");
    ck_assert(!merge_request_from_json(json, &arena, &request, &err) && err.kind == ERROR_UNSUPPORTED);
    ck_assert(!merge_result_from_json(json, &result, &err));
    ck_assert_contains(err.message, "version 2");
    json_free(json);
}
