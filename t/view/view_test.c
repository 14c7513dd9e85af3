#include "coordinator/view/view.h"
#include "t/support/test.h"

enum {
    MAX_PIECE_BYTES = 40 * 1024
};

/* One managed datasource, with `hours` hours of `per_hour` uncompacted segments each. */
static const struct plan *make_plan(size_t hours, size_t per_hour)
{
    struct segment *segments = mem_alloc(hours * per_hour, sizeof *segments);
    for (size_t i = 0; i < hours * per_hour; i++) {
        int64_t start_ms = (int64_t)(i / per_hour) * HOUR_MS;
        segments[i] = (struct segment){.interval = {start_ms, start_ms + HOUR_MS},
                                       .version = "v",
                                       .size_bytes = 10,
                                       .rows = -1,
                                       .partition = (int32_t)(i % per_hour)};
    }
    const struct snapshot *snapshot =
        snapshot_new(&(struct snapshot){.datasource = "wiki",
                                        .segments = segments,
                                        .segment_count = hours * per_hour,
                                        .states = (const struct compaction_state *const[]){NULL},
                                        .state_count = 1});
    const struct catalog *catalog = catalog_new(&(struct catalog){.snapshots = &snapshot, .snapshot_count = 1});
    struct error err = {0};
    const struct config *config =
        config_from_text("{}", (const char *const[]){"{dataSource: wiki, skipOffsetFromLatest: PT0S}"}, 1, &err);
    ck_assert_ok(config != NULL);
    struct history *history = history_new();

    const struct plan *plan = plan_build(&(struct plan_input){config, catalog, history, NULL, 10000 * DAY_MS}, NULL, 1);
    history_release(history);
    config_release(config);
    catalog_release(catalog);
    snapshot_release(snapshot);
    mem_free(segments);
    return plan;
}

/* Also checks that no piece is large. */
static struct json *read_document(const struct plan *plan, struct view_query query)
{
    struct error err = {0};
    struct view *view = view_open(&(struct view_source){.plan = plan, .history = plan->input.history}, &query, &err);
    ck_assert_ok(view != NULL);
    struct buffer text = {0};
    for (size_t before = 0; view_read(view, &text); before = text.size)
        ck_assert_uint_le(text.size - before, MAX_PIECE_BYTES);
    view_close(view);
    struct json *document = json_parse(text.data, text.size, &err);
    ck_assert_ok(document != NULL);
    buffer_free(&text);
    return document;
}

TEST(a_long_list_comes_in_small_pieces_and_in_order_of_rank)
{
    const struct plan *plan = make_plan(3000, 2);
    struct json *document = read_document(plan, view_query_of(VIEW_CANDIDATES));
    int64_t rank = 0;
    JSON_EACH(item, json_get(document, "candidates"))
        ck_assert_int_eq(json_get_int64(item, "rank", 0), ++rank);
    ck_assert_int_eq(rank, 3000);
    json_free(document);
    plan_release(plan);
}

TEST(so_do_the_segments_of_one_interval)
{
    const struct plan *plan = make_plan(2, 3000);
    struct view_query query = view_query_of(VIEW_CANDIDATES);
    query.segments = true;
    struct json *document = read_document(plan, query);
    const struct json *last = json_at(json_get(document, "candidates"), 1);
    ck_assert_uint_eq(json_count(json_get(last, "segmentList")), 3000);
    json_free(document);
    plan_release(plan);
}

static const struct {
    int64_t offset, limit;
    int length;
} pages[] = {{0, 0, 0}, {3, 4, 4}, {8, 4, 2}, {10, 1, 0}, {2, VIEW_WHOLE, 8}, {INT64_MAX, VIEW_WHOLE, 0}};

TEST_EACH(a_page_is_a_slice_of_the_whole_list, COUNT_OF(pages))
{
    const struct plan *plan = make_plan(10, 2);
    struct view_query query = view_query_of(VIEW_CANDIDATES);
    query.offset = pages[_i].offset;
    query.limit = pages[_i].limit;
    struct json *document = read_document(plan, query);
    const struct json *list = json_get(document, "candidates");
    ck_assert_int_eq(json_get_int64(document, "total", 0), 10);
    ck_assert_int_eq((int64_t)json_count(list), pages[_i].length);
    if (json_first(list) != NULL)
        ck_assert_int_eq(json_get_int64(json_first(list), "rank", 0), query.offset + 1);
    json_free(document);
    plan_release(plan);
}

TEST(like_intervals_make_one_run_of_a_strip)
{
    const struct plan *plan = make_plan(500, 2);
    struct json *document = read_document(plan, view_query_of(VIEW_STRIPS));
    char *runs = json_print(json_get(json_first(json_get(document, "strips")), "runs"));
    char *wanted = mem_printf("[0,3600000,500,%d]", VERDICT_DUE);
    ck_assert_str_eq(runs, wanted);
    mem_free(runs);
    mem_free(wanted);
    json_free(document);
    plan_release(plan);
}
