/* Random histories of ingestions, compactions, kills and undos. SEED=n replays one, and prints its steps. */
#include "t/support/test.h"
#include "t/undo/model.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    ROUNDS = 4,
    SEEDS_IN_ROUND = 100,
    STEPS = 40,
};

struct story {
    struct model model;
    uint64_t seed;
    bool is_disturbed; /* others replace, drop and kill segments, so that an undo may have to be refused */
    bool is_told;
    int restored_rows, refusals;
};

static int pick(struct story *story, int bound)
{
    return (int)random_below(&story->model.random, (uint64_t)bound);
}

static int pick_width(struct story *story)
{
    static const int widths[] = {1, 1, 4, 4, 8};
    return widths[pick(story, COUNT_OF(widths))];
}

static int count_dropped(const struct model *model)
{
    int count = 0;
    for (size_t i = 0; i < model->data_count; i++)
        count += model->data[i].dropped_by != NULL;
    return count;
}

static const char *compact(struct story *story)
{
    static const int drop_percents[] = {0, 30, 30, 100};
    struct model_task task = {.slot = pick(story, MODEL_SLOTS)};
    task.width = pick_width(story);
    task.drop_percent = drop_percents[pick(story, COUNT_OF(drop_percents))];
    task.late_appends = pick(story, 3);
    task.is_minor = pick(story, 2);
    task.is_druids = pick(story, 2);
    const char *id = model_compact(&story->model, task);
    return id != NULL ? id : "no task";
}

/* An append that is still on its way has the interval of a visible chunk. */
static void allocate(struct story *story)
{
    struct timeline timeline = visible_segments_build(&story->model.rows).timeline;
    story->model.allocated.count = 0;
    if (timeline.slice_count > 0 && model_chance(&story->model, 30))
        *LIST_PUSH(&story->model.allocated) = timeline.slices[pick(story, (int)timeline.slice_count)].chunk->interval;
}

static const char *undo(struct story *story)
{
    struct model *model = &story->model;
    if (model->tasks.count == 0)
        return "no undo";
    size_t chosen = (size_t)pick(story, (int)model->tasks.count);
    struct past_task task = model->tasks.items[chosen];
    bool by_id = pick(story, 2);
    int dropped = count_dropped(model);
    allocate(story);
    struct error err;
    bool ok = model_undo(model, by_id ? task.id : NULL, task.finished_ms, &err);
    story->restored_rows += dropped - count_dropped(model);
    story->refusals += !ok;
    ck_assert_msg(ok || story->is_disturbed, "SEED=%" PRIu64 ": %s", story->seed, err.message);
    for (size_t i = chosen; ok && i < (by_id ? chosen + 1 : model->tasks.count); i++)
        ck_assert_msg(model->tasks.items[i].is_undo || model->tasks.items[i].undone_by != NULL,
                      "SEED=%" PRIu64 ": %s was left standing", story->seed, model->tasks.items[i].id);
    return arena_printf(&model->tasks.arena, "undo %s%s: %s", by_id ? "" : "since ", task.id,
                        ok ? "done" : err.message);
}

static const char *take_step(struct story *story)
{
    struct model *model = &story->model;
    int slot = pick(story, MODEL_SLOTS), width = pick_width(story), dice = pick(story, story->is_disturbed ? 100 : 88);
    if (dice < 25) {
        model_append(model, slot, width);
        return "append";
    }
    if (dice < 63)
        return compact(story);
    if (dice < 80)
        return undo(story);
    if (dice < 88) {
        model_retire(model);
        return "retire";
    }
    if (dice < 93) {
        model_kill(model, 20);
        return "kill";
    }
    if (dice < 98) {
        model_ingest(model, model_chunk(slot, width), 2);
        return "ingest";
    }
    model_drop(model, model_chunk(slot, width));
    return "drop";
}

static void play(struct story *story)
{
    struct model *model = &story->model;
    *model = (struct model){.random = {story->seed}};
    story->is_disturbed = story->seed % 2;
    for (int slot = 0, width = pick_width(story); slot < MODEL_SLOTS; slot += width) {
        if (model_chance(model, 70))
            model_ingest(model, model_chunk(slot, width), 1 + pick(story, 3));
    }
    for (int step = 0; step < STEPS; step++) {
        const char *what = take_step(story), *fault = model_find_fault(model);
        if (story->is_told)
            fprintf(stderr, "%s -> %s\n", what, model_describe(model));
        ck_assert_msg(fault == NULL, "SEED=%" PRIu64 ": after step %d, %s: %s", story->seed, step, what, fault);
    }
    model_free(model);
}

TEST_EACH(after_an_undo_queries_see_what_they_would_have_without_the_tasks, ROUNDS)
{
    struct story story = {0};
    int64_t only;
    if (getenv("SEED") != NULL && text_to_int64(getenv("SEED"), &only)) {
        story = (struct story){.seed = (uint64_t)only, .is_told = true};
        if (_i == 0)
            play(&story);
        return;
    }
    for (int i = 0; i < SEEDS_IN_ROUND; i++) {
        story.seed = (uint64_t)_i * SEEDS_IN_ROUND + (uint64_t)i;
        play(&story);
    }
    ck_assert_int_gt(story.restored_rows, 10 * SEEDS_IN_ROUND);
    ck_assert_int_gt(story.refusals, SEEDS_IN_ROUND / 10);
}
