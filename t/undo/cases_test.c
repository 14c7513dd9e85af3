/* What an undo leaves in the timeline, and the reasons for which it is refused. */
#include "t/support/test.h"
#include "t/undo/model.h"

static struct model model;

static const char *compact(int slot, int width, int drop_percent)
{
    const char *id = model_compact(&model, (struct model_task){slot, width, .drop_percent = drop_percent});
    ck_assert_ptr_nonnull(id);
    return id;
}

static void expect_undone(const char *task_id, const char *chunks)
{
    struct error err;
    ck_assert_ok(model_undo(&model, task_id, 0, &err));
    ck_assert_pstr_eq(model_find_fault(&model), NULL);
    ck_assert_str_eq(model_describe(&model), chunks);
}

static void expect_refused(const char *task_id, const char *why)
{
    struct error err;
    ck_assert(!model_undo(&model, task_id, 0, &err));
    ck_assert_contains(err.message, why);
}

TEST(fine_chunks_get_their_intervals_back)
{
    model_ingest(&model, model_chunk(0, 1), 3);
    model_ingest(&model, model_chunk(2, 1), 2);
    expect_undone(compact(0, 4, 50), "0+1:3 1+1:t 2+1:2 3+1:t");
}

TEST(fine_chunks_share_the_wide_one_that_was_appended_to)
{
    model_ingest(&model, model_chunk(0, 1), 3);
    model_ingest(&model, model_chunk(2, 1), 2);
    const char *id = compact(0, 4, 100);
    model_append(&model, 0, 4);
    expect_undone(id, "0+4:6");
}

TEST(a_pending_segment_keeps_its_chunk_whole)
{
    model_ingest(&model, model_chunk(0, 1), 3);
    *LIST_PUSH(&model.allocated) = model_chunk(0, 4);
    expect_undone(compact(0, 4, 50), "0+4:3");
}

TEST(a_wide_chunk_takes_in_the_appends_to_its_parts)
{
    model_ingest(&model, model_chunk(0, 4), 2);
    const char *id = compact(0, 1, 50);
    model_append(&model, 3, 1);
    expect_undone(id, "0+4:3");
}

TEST(later_tasks_on_the_interval_go_too_and_no_others)
{
    model_ingest(&model, model_chunk(0, 4), 2);
    model_ingest(&model, model_chunk(4, 4), 2);
    compact(0, 4, 0);
    const char *id = compact(0, 4, 50);
    compact(4, 4, 0);
    model_append(&model, 0, 4);
    compact(0, 4, 50);
    struct error err;
    ck_assert_ok(model_undo(&model, id, 0, &err));
    const bool is_undone[] = {false, true, false, true};
    for (size_t i = 0; i < COUNT_OF(is_undone); i++)
        ck_assert_int_eq(model.tasks.items[i].undone_by != NULL, is_undone[i]);
}

TEST_EACH(only_shards_that_appends_can_join_come_back_as_they_were, 3)
{
    static const enum shard_type before[] = {SHARD_HASHED, SHARD_RANGE, SHARD_LINEAR};
    static const enum shard_type after[] = {SHARD_HASHED, SHARD_RANGE, SHARD_NUMBERED};
    model_ingest(&model, model_chunk(0, 4), 1);
    model.rows.items->data.segment.shard_type = before[_i];
    expect_undone(compact(0, 4, 50), "0+4:1");
    ck_assert_int_eq(model.rows.items[model.rows.count - 1].data.segment.shard_type, after[_i]);
}

TEST(a_task_without_a_lineage_is_too_old)
{
    model_ingest(&model, model_chunk(0, 4), 2);
    const char *id = compact(0, 4, 50);
    model.tasks.items->lineage = NULL;
    expect_refused(id, "task task0: it is too old to undo");
}

TEST(a_killed_input_is_named)
{
    model_ingest(&model, model_chunk(0, 4), 1);
    const char *id = compact(0, 4, 50);
    model_retire(&model);
    model_kill(&model, 100);
    expect_refused(id, "a kill task has deleted its input wiki_1970-01-01T00:00:00.000Z_1970-01-02T00:00:00.000Z_");
}

TEST_EACH(rows_that_were_ingested_anew_or_dropped_stay_away, 4)
{
    model_ingest(&model, model_chunk(0, 4), 2);
    const char *id = compact(0, 4, _i % 2 ? 100 : 0);
    if (_i < 2)
        model_ingest(&model, model_chunk(1, 1), 1);
    else
        model_drop(&model, model_chunk(0, 4));
    expect_refused(id, "has since been replaced or marked unused");
}

TEST(an_ingestion_counts_even_when_only_an_undo_shows_it)
{
    model_ingest(&model, model_chunk(0, 4), 2);
    const char *id = compact(0, 4, 100);
    model_ingest(&model, model_chunk(0, 4), 3);
    expect_undone(compact(0, 4, 50), "0+4:3");
    expect_refused(id, "has since been replaced or marked unused");
}

TEST(an_input_that_was_partly_hidden_cannot_come_back)
{
    model_ingest(&model, model_chunk(0, 4), 1);
    model_ingest(&model, model_chunk(1, 1), 1);
    expect_refused(compact(0, 4, 50), "only a part of segment wiki_");
}

TEST(a_damaged_lineage_is_an_error)
{
    static const char *const texts[] = {"{}", "{\"inputs\": [[1, 2]], \"outputs\": [], \"versions\": []}",
                                        "{\"inputs\": [], \"outputs\": [], \"versions\": [1]}", "{"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct error err;
        ck_assert(!lineage_parse(texts[i], &model.tasks.arena, &(struct lineage){0}, &err));
        ck_assert_int_eq(err.kind, ERROR_CORRUPT);
    }
}
