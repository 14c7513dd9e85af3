#include "compactor/audit/undo_plan.h"

#include "common/map.h"
#include "compactor/audit/undo_layout.h"

#include <string.h>

/* A file that is visible at some point on the way back. */
struct shown_file {
    struct file_key key;
    struct interval interval;
    const struct visible_segment *visible; /* if it is visible now; otherwise the next two are set */
    const struct lineage_segment *input;
    const struct past_task *reader;
    bool is_gone;
    struct shown_file *next; /* with the same key */
};

struct replay {
    const struct undo_facts *facts;
    struct arena arena;
    struct map by_key;
    struct {
        struct shown_file **items; /* the visible ones first, in their order */
        size_t count, capacity;
    } files;
    struct map own_versions; /* that tamp published; the values mean nothing */
    struct {
        const struct lineage_segment **items; /* of the tasks after the one in hand, undone or not */
        size_t count, capacity;
    } foreign_inputs;
    struct interval_list replaced;
};

struct interval undo_reach(const struct visible_segments *visible, struct interval interval)
{
    const struct timeline *timeline = &visible->timeline;
    struct interval reach = interval;
    for (size_t i = timeline_seek(timeline, interval.start_ms);
         i < timeline->slice_count && timeline->slices[i].interval.start_ms < interval.end_ms; i++)
        reach = interval_umbrella(reach, timeline->slices[i].interval);
    return reach;
}

static const char *id_of(struct replay *replay, const struct lineage_segment *segment)
{
    return lineage_segment_id(segment, replay->facts->datasource, &replay->arena);
}

static void show(struct replay *replay, const struct shown_file *added)
{
    struct shown_file *file = *LIST_PUSH(&replay->files) = arena_copy(&replay->arena, added, 1, sizeof *added);
    file->next = map_remove(&replay->by_key, &file->key, sizeof file->key);
    map_put(&replay->by_key, &file->key, sizeof file->key, file);
}

/* Leaves out those that `reader` has just brought back: nothing forbids two inputs to name one file. */
static struct shown_file *find_shown(const struct replay *replay, const struct lineage_segment *segment,
                                     const struct past_task *reader)
{
    struct shown_file *file = map_get(&replay->by_key, &segment->file, sizeof segment->file);
    while (file != NULL &&
           (file->is_gone || file->reader == reader || !interval_overlaps(file->interval, segment->interval)))
        file = file->next;
    return file;
}

static bool is_own_version(const struct replay *replay, const char *version)
{
    return map_get(&replay->own_versions, version, strlen(version)) != NULL;
}

/* The facts lack what hides a wide row outside the interval, so only the inside counts. */
static bool shows_in(const struct visible_segment *segment, struct interval interval)
{
    for (size_t i = 0; i < segment->slice_count; i++) {
        if (interval_overlaps(segment->slices[i], interval))
            return true;
    }
    return false;
}

static void begin_replay(struct replay *replay)
{
    const struct undo_facts *facts = replay->facts;
    for (size_t i = 0; i < facts->visible->count; i++) {
        const struct visible_segment *segment = &facts->visible->items[i];
        if (!visible_segment_is_tombstone(segment) && shows_in(segment, facts->group->interval))
            show(replay, &(struct shown_file){file_key_of(row_file(segment->row)), segment->row->data.segment.interval,
                                              .visible = segment});
    }
    for (size_t i = 0; i < facts->tasks->count; i++) {
        const struct lineage *lineage = facts->tasks->items[i].lineage;
        for (size_t k = 0; lineage != NULL && k < lineage->version_count; k++)
            map_put(&replay->own_versions, lineage->versions[k], strlen(lineage->versions[k]), replay);
    }
}

static bool refuse_replaced(struct replay *replay, const struct lineage_segment *output, struct error *err)
{
    return error_set(err, ERROR_CONFLICT,
                     "its output %s has since been replaced or marked unused, wholly or in part, and not by tamp",
                     id_of(replay, output));
}

/* A tombstone has no file to follow. Its place must have passed only through tamp's hands: otherwise somebody has
 * ingested the interval anew or dropped it, and the old rows must stay away. */
static bool tombstone_stands(const struct replay *replay, const struct lineage_segment *tombstone)
{
    const struct timeline *timeline = &replay->facts->visible->timeline;
    int64_t at_ms = tombstone->interval.start_ms;
    for (size_t i = timeline_seek(timeline, at_ms); at_ms < tombstone->interval.end_ms; i++) {
        if (i == timeline->slice_count || timeline->slices[i].interval.start_ms > at_ms)
            return false;
        const char *version = timeline->slices[i].chunk->version;
        if (!is_own_version(replay, version) || segment_version_compare(version, tombstone->version) < 0)
            return false;
        at_ms = timeline->slices[i].interval.end_ms;
    }
    for (size_t i = 0; i < replay->foreign_inputs.count; i++) {
        if (interval_overlaps(replay->foreign_inputs.items[i]->interval, tombstone->interval))
            return false;
    }
    return true;
}

static bool remove_output(struct replay *replay, const struct past_task *task, const struct lineage_segment *output,
                          struct error *err)
{
    *LIST_PUSH(&replay->replaced) = output->interval;
    if (output->tombstone)
        return tombstone_stands(replay, output) || refuse_replaced(replay, output, err);
    struct shown_file *file = find_shown(replay, output, task);
    if (file == NULL || (file->visible != NULL && !interval_equal(file->visible->slices[0], file->interval)))
        return refuse_replaced(replay, output, err);
    file->is_gone = true;
    return true;
}

static bool restore_input(struct replay *replay, const struct past_task *task, const struct lineage_segment *input,
                          struct error *err)
{
    if (input->tombstone || input->kept)
        return true;
    if (input->partial)
        return error_set(err, ERROR_CONFLICT,
                         "it replaced only a part of segment %s, and a new version can't show a part of a file",
                         id_of(replay, input));
    if (find_shown(replay, input, task) == NULL)
        show(replay, &(struct shown_file){input->file, input->interval, .input = input, .reader = task});
    return true;
}

static bool take_back(struct replay *replay, const struct past_task *task, struct error *err)
{
    const struct lineage *lineage = task->lineage;
    if (lineage == NULL && task->is_open)
        return error_set(err, ERROR_UNAVAILABLE, "it has only just ended, and tampd has yet to audit it");
    if (lineage == NULL)
        return error_set(err, ERROR_CONFLICT,
                         "it is too old to undo: the tamp that ran it kept no record of its inputs");
    if (lineage->unknown != NULL)
        return error_set(err, ERROR_CONFLICT, "%s", lineage->unknown);
    for (size_t i = 0; i < lineage->outputs.count; i++) {
        if (!remove_output(replay, task, &lineage->outputs.items[i], err))
            return false;
    }
    for (size_t i = 0; i < lineage->inputs.count; i++) {
        if (!restore_input(replay, task, &lineage->inputs.items[i], err))
            return false;
    }
    return true;
}

static void note_foreign_inputs(struct replay *replay, const struct lineage *lineage)
{
    for (size_t i = 0; lineage != NULL && i < lineage->inputs.count; i++) {
        if (!is_own_version(replay, lineage->inputs.items[i].version))
            *LIST_PUSH(&replay->foreign_inputs) = &lineage->inputs.items[i];
    }
}

/* The group's tasks are among the facts' in the same order. */
static bool take_all_back(struct replay *replay, struct error *err)
{
    const struct undo_group *group = replay->facts->group;
    const struct past_tasks *tasks = replay->facts->tasks;
    size_t left = group->task_count;
    for (size_t i = tasks->count; left > 0 && i-- > 0;) {
        const struct past_task *task = &tasks->items[i];
        bool is_in_group = text_equal(task->id, group->task_ids[left - 1]);
        if (is_in_group && !take_back(replay, task, err))
            return error_wrap(err, "task %s", task->id);
        left -= is_in_group;
        note_foreign_inputs(replay, task->lineage);
    }
    return left == 0 || error_set(err, ERROR_CONFLICT, "task %s has left the history", group->task_ids[left - 1]);
}

/* The input's own row if that is still there. Else another with its file: a kill task spares a file that is shared. */
static const struct segment_row *find_row(const struct row_list *rows, const struct map *rows_by_key,
                                          const struct lineage_segment *input)
{
    const struct segment key = {input->interval, input->version, .partition = input->partition};
    const struct segment_row *row =
        rows->count > 0 ? bsearch(&key, rows->items, rows->count, sizeof *rows->items, segment_compare) : NULL;
    if (row != NULL && text_equal(file_key_of(row_file(row)).hex, input->file.hex))
        return row;
    row = map_get(rows_by_key, &input->file, sizeof input->file);
    return row != NULL && interval_overlaps(row->data.segment.interval, input->interval) ? row : NULL;
}

static int compare_rows(const void *left, const void *right)
{
    return segment_compare(*(const struct segment_row *const *)left, *(const struct segment_row *const *)right);
}

static bool collect_rows(struct replay *replay, struct undo_plan *plan, struct error *err)
{
    const struct row_list *rows = replay->facts->rows;
    struct map rows_by_key = {0};
    struct file_key *keys = arena_alloc(&replay->arena, rows->count, sizeof *keys);
    for (size_t i = 0; i < rows->count; i++) {
        keys[i] = file_key_of(row_file(&rows->items[i]));
        map_put(&rows_by_key, &keys[i], sizeof *keys, &rows->items[i]);
    }
    bool ok = true;
    for (size_t i = 0; ok && i < replay->files.count; i++) {
        const struct shown_file *file = replay->files.items[i];
        if (file->visible != NULL && file->is_gone)
            *LIST_PUSH(&plan->hidden) = file->visible->row;
        if (file->visible != NULL || file->is_gone)
            continue;
        const struct segment_row *row = find_row(rows, &rows_by_key, file->input);
        if (row != NULL)
            *LIST_PUSH(&plan->restored) = row;
        else
            ok = error_set(err, ERROR_CONFLICT, "task %s: a kill task has deleted its input %s", file->reader->id,
                           id_of(replay, file->input));
    }
    mem_sort(plan->restored.items, plan->restored.count, sizeof *plan->restored.items, compare_rows);
    map_free(&rows_by_key);
    return ok;
}

bool undo_plan_build(const struct undo_facts *facts, struct undo_plan *plan, struct error *err)
{
    *plan = (struct undo_plan){0};
    struct replay replay = {.facts = facts};
    begin_replay(&replay);
    bool ok = take_all_back(&replay, err) && collect_rows(&replay, plan, err) &&
              undo_lay_out(facts, &replay.replaced, plan, err);
    if (ok && plan->outputs.count == 0)
        ok = error_set(err, ERROR_CONFLICT, "the tasks have published nothing");
    mem_free(replay.replaced.items);
    mem_free(replay.foreign_inputs.items);
    mem_free(replay.files.items);
    map_free(&replay.own_versions);
    map_free(&replay.by_key);
    arena_free(&replay.arena);
    return ok;
}

void undo_plan_free(struct undo_plan *plan)
{
    mem_free(plan->hidden.items);
    mem_free(plan->restored.items);
    data_segment_list_free(&plan->outputs);
    *plan = (struct undo_plan){0};
}
