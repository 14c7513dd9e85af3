#include "t/undo/model.h"

#include "compactor/audit/trace.h"
#include "compactor/publish/commit_entry.h"
#include "t/support/test.h"

#include <string.h>

#define SLOT_MS (6 * HOUR_MS)
#define FILE_PREFIX "{\"path\":\""

enum {
    ROWS_IN_SEGMENT = 3
};

void model_free(struct model *model)
{
    row_list_free(&model->rows);
    past_tasks_free(&model->tasks);
    mem_free(model->allocated.items);
    mem_free(model->files.items);
}

struct interval model_chunk(int slot, int width)
{
    int first = slot - slot % width;
    return (struct interval){first * SLOT_MS, (first + width) * SLOT_MS};
}

bool model_chance(struct model *model, int percent)
{
    return (int)random_below(&model->random, 100) < percent;
}

static int64_t tick(struct model *model)
{
    return 1000 * DAY_MS + ++model->ticks;
}

static const char *new_version(struct model *model)
{
    return arena_strdup(&model->rows.arena, instant_format(tick(model)).text);
}

static struct model_file *file_of(const struct model *model, const struct segment_row *row)
{
    return &model->files.items[strtoul(row_file(row) + strlen(FILE_PREFIX), NULL, 10)];
}

static bool lies_in(const struct data_row *row, struct interval interval)
{
    return interval_overlaps(model_chunk(row->slot, 1), interval);
}

static struct data_segment store_file(struct model *model, const struct model_file *file, struct interval chunk,
                                      int32_t partition, int32_t core_count)
{
    *LIST_PUSH(&model->files) = *file;
    return (struct data_segment){
        .segment = {chunk, "", .partition = partition, .core_count = core_count},
        .datasource = "wiki",
        .load_spec = arena_printf(&model->rows.arena, FILE_PREFIX "%zu\"}", model->files.count - 1),
    };
}

static void insert(struct model *model, struct data_segment segment, const char *version)
{
    segment.segment.version = version;
    *LIST_PUSH(&model->rows) = (struct segment_row){segment, data_segment_id(&segment, &model->rows.arena),
                                                    .used_changed_ms = tick(model), .used = true};
    mem_sort(model->rows.items, model->rows.count, sizeof *model->rows.items, segment_compare);
}

static struct model_file new_data(struct model *model, struct interval chunk)
{
    struct model_file file = {0};
    for (int i = 0; i < ROWS_IN_SEGMENT; i++) {
        ck_assert_uint_lt(model->data_count, MODEL_MAX_DATA_ROWS);
        uint64_t offset = random_below(&model->random, (uint64_t)((chunk.end_ms - chunk.start_ms) / SLOT_MS));
        model->data[model->data_count].slot = (int)(chunk.start_ms / SLOT_MS) + (int)offset;
        file.holds[model->data_count++] = true;
    }
    return file;
}

static void replace_data(struct model *model, struct interval interval)
{
    for (size_t i = 0; i < model->data_count; i++)
        model->data[i].is_replaced |= lies_in(&model->data[i], interval);
}

void model_ingest(struct model *model, struct interval chunk, int segments)
{
    replace_data(model, chunk);
    const char *version = new_version(model);
    for (int i = 0; i < segments; i++) {
        struct model_file file = new_data(model, chunk);
        insert(model, store_file(model, &file, chunk, i, segments), version);
    }
}

/* The least interval around `interval` that no visible segment crosses. Chunks nest, so one pass finds it. */
static struct interval close_over(const struct visible_segments *visible, struct interval interval)
{
    struct interval closed = interval;
    for (size_t i = 0; i < visible->count; i++) {
        if (interval_overlaps(visible->items[i].row->data.segment.interval, interval))
            closed = interval_umbrella(closed, visible->items[i].row->data.segment.interval);
    }
    return closed;
}

void model_append(struct model *model, int slot, int width)
{
    struct visible_segments visible = visible_segments_build(&model->rows);
    struct segment last = {model_chunk(slot, width), NULL, .partition = -1};
    bool is_taken = false;
    for (const struct visible_segment *each = visible.items; each < visible.items + visible.count; each++) {
        const struct segment *segment = &each->row->data.segment;
        is_taken |= interval_overlaps(segment->interval, model_chunk(slot, width));
        if (interval_contains(segment->interval, model_chunk(slot, 1)) &&
            interval_equal(each->slices[0], segment->interval))
            last = *segment;
    }
    if (last.version == NULL && is_taken)
        return;
    struct model_file file = new_data(model, last.interval);
    insert(model, store_file(model, &file, last.interval, last.partition + 1, last.core_count),
           last.version != NULL ? last.version : new_version(model));
}

static void mark_unused(struct model *model, struct segment_row *row)
{
    if (row->used)
        row->used_changed_ms = tick(model);
    row->used = false;
}

void model_retire(struct model *model)
{
    struct visible_segments visible = visible_segments_build(&model->rows);
    for (size_t i = 0, next = 0; i < model->rows.count; i++) {
        if (next < visible.count && visible.items[next].row == &model->rows.items[i])
            next++;
        else
            mark_unused(model, &model->rows.items[i]);
    }
}

void model_drop(struct model *model, struct interval chunk)
{
    model_retire(model);
    struct visible_segments visible = visible_segments_build(&model->rows);
    chunk = close_over(&visible, chunk);
    replace_data(model, chunk);
    for (size_t i = 0; i < model->rows.count; i++) {
        if (interval_overlaps(model->rows.items[i].data.segment.interval, chunk))
            mark_unused(model, &model->rows.items[i]);
    }
}

void model_kill(struct model *model, int percent)
{
    struct row_list *rows = &model->rows;
    for (size_t i = rows->count; i-- > 0;) {
        if (rows->items[i].used || !model_chance(model, percent))
            continue;
        bool is_shared = false;
        for (size_t k = 0; k < rows->count; k++)
            is_shared |= rows->items[k].used && text_equal(row_file(&rows->items[k]), row_file(&rows->items[i]));
        if (!is_shared && !data_segment_is_tombstone(&rows->items[i].data))
            file_of(model, &rows->items[i])->is_deleted = true;
        memmove(&rows->items[i], &rows->items[i + 1], (--rows->count - i) * sizeof *rows->items);
    }
}

/* As rows_read() gives them. */
static struct row_list rows_in(const struct model *model, struct interval interval)
{
    struct row_list rows = {0};
    for (size_t i = 0; i < model->rows.count; i++) {
        if (interval_overlaps(model->rows.items[i].data.segment.interval, interval))
            *LIST_PUSH(&rows) = model->rows.items[i];
    }
    return rows;
}

/* Gives the version in which the outputs stand, or NULL and the reason. */
static const char *commit(struct model *model, const struct task_record *task, const struct data_segment_list *outputs,
                          struct error *err)
{
    struct row_list rows = rows_in(model, task->interval);
    struct visible_segments visible = visible_segments_build(&rows);
    struct commit_entry entry = {.task = task, .outputs = outputs};
    ck_assert_msg(visible_segments_digest(&visible, task, &entry.basis, err), "%s", err->message);
    ck_assert_msg(commit_entry_open(&entry), "%s", entry.why.message);
    const char *version = new_version(model);
    for (size_t i = 0; i < entry.targets.count; i++)
        entry.targets.items[i].version = version;
    struct data_segment_list published = {0};
    bool ok = commit_entry_check(&entry, &visible, &(struct map){0}, false);
    if (ok) {
        commit_entry_add_outputs(&entry, &published);
        commit_entry_add_upgraded(&entry, &published);
    }
    for (size_t i = 0; i < published.count; i++)
        insert(model, published.items[i], version);
    *err = entry.why;
    data_segment_list_free(&published);
    commit_entry_close(&entry);
    row_list_free(&rows);
    return ok ? version : NULL;
}

/* Adds the task to the history, with a lineage that has been through its stored form. */
static void audit(struct model *model, const struct task_record *task, const struct data_segment_list *outputs,
                  const char *version, bool are_named)
{
    if (model_chance(model, 30))
        model_retire(model);
    struct row_list rows = rows_in(model, task->interval);
    struct task_outputs written = {.are_named = are_named};
    for (size_t i = 0; i < outputs->count; i++) {
        struct segment key = outputs->items[i].segment;
        key.version = version;
        *LIST_PUSH(&written) = bsearch(&key, rows.items, rows.count, sizeof *rows.items, segment_compare);
    }
    struct lineage traced = trace_lineage(task, &written, &rows, &rows.arena);
    char *text = lineage_print(&traced);
    struct lineage *stored = arena_alloc(&model->tasks.arena, 1, sizeof *stored);
    struct error err;
    ck_assert_ok(lineage_parse(text, &model->tasks.arena, stored, &err));
    *LIST_PUSH(&model->tasks) = (struct past_task){
        task->id,         task->interval, tick(model), .is_undo = task->mode == TASK_UNDO, .outcome = OUTCOME_SUCCEEDED,
        .lineage = stored};
    mem_free(text);
    mem_free(written.items);
    row_list_free(&rows);
}

static struct task_record *new_task(struct model *model, struct interval interval)
{
    struct task_record *task = task_record_new();
    task->id = arena_printf(&model->tasks.arena, "task%zu", model->tasks.count);
    task->datasource = "wiki";
    task->interval = interval;
    return task;
}

/* A minor rewrites the chunk's last segment, any tombstone, and some of the others. */
static void plan_inputs(struct model *model, struct task_record *task, bool is_minor)
{
    struct visible_segments visible = visible_segments_build(&model->rows);
    struct task_input *inputs = arena_alloc(&task->arena, visible.count, sizeof *inputs);
    size_t count = 0;
    for (size_t i = 0; i < visible.count; i++) {
        const struct segment *segment = &visible.items[i].row->data.segment;
        if (!interval_overlaps(segment->interval, task->interval))
            continue;
        is_minor = is_minor && interval_equal(segment->interval, task->interval);
        inputs[count++] = (struct task_input){segment->interval, segment->version, .partition = segment->partition,
                                              .tombstone = visible_segment_is_tombstone(&visible.items[i])};
    }
    for (size_t i = 0; i < count; i++)
        inputs[i].rewritten = !is_minor || inputs[i].tombstone || i == count - 1 || model_chance(model, 50);
    task->inputs = inputs;
    task->input_count = count;
}

static void count_rows(const struct model *model, const struct visible_segment *segment, int *counts)
{
    if (visible_segment_is_tombstone(segment))
        return;
    const struct model_file *file = file_of(model, segment->row);
    for (size_t i = 0; i < model->data_count && !file->is_deleted; i++) {
        for (size_t k = 0; file->holds[i] && k < segment->slice_count; k++)
            counts[i] += lies_in(&model->data[i], segment->slices[k]);
    }
}

/* Counts the rows that the task reads, and marks the slots that its inputs cover. */
static void read_inputs(struct model *model, const struct task_record *task, int *counts, bool *covered)
{
    struct visible_segments visible = visible_segments_build(&model->rows);
    for (const struct task_input *input = task->inputs; input < task->inputs + task->input_count; input++) {
        if (input->rewritten)
            count_rows(model, visible_segments_find(&visible, input), counts);
        for (int64_t at_ms = input->interval.start_ms; at_ms < input->interval.end_ms; at_ms += SLOT_MS)
            covered[at_ms / SLOT_MS] = true;
    }
}

static void write_chunk(struct model *model, struct interval chunk, const bool *is_kept,
                        struct data_segment_list *outputs)
{
    struct model_file files[2] = {0};
    int32_t most = 1 + model_chance(model, 30), rows = 0;
    for (size_t i = 0; i < model->data_count; i++) {
        if (is_kept[i] && lies_in(&model->data[i], chunk))
            files[rows++ % most].holds[i] = true;
    }
    for (int32_t i = 0; i < MIN_OF(rows, most); i++)
        *LIST_PUSH(outputs) = store_file(model, &files[i], chunk, i, MIN_OF(rows, most));
    if (rows == 0)
        *LIST_PUSH(outputs) = (struct data_segment){
            .segment = {chunk, "", .shard_type = SHARD_TOMBSTONE}, .datasource = "wiki", .load_spec = "{}"};
}

static void append_within(struct model *model, struct interval interval)
{
    uint64_t offset = random_below(&model->random, (uint64_t)((interval.end_ms - interval.start_ms) / SLOT_MS));
    model_append(model, (int)(interval.start_ms / SLOT_MS) + (int)offset, 1);
}

const char *model_compact(struct model *model, struct model_task order)
{
    struct visible_segments visible = visible_segments_build(&model->rows);
    struct interval bucket = model_chunk(order.slot, order.width), interval = close_over(&visible, bucket);
    bool is_minor = order.is_minor && interval_equal(interval, bucket);
    struct task_record *task = new_task(model, interval);
    plan_inputs(model, task, is_minor);

    /* Druid's major reads what is there when it gets its lock, which the task's record does not know of. */
    struct task_record *reader = task_record_copy(task);
    if (order.is_druids && !is_minor && order.late_appends > 0 && task->input_count > 0) {
        append_within(model, interval);
        order.late_appends--;
        plan_inputs(model, reader, false);
    }
    int counts[MODEL_MAX_DATA_ROWS] = {0};
    bool covered[MODEL_SLOTS] = {0}, is_kept[MODEL_MAX_DATA_ROWS] = {0};
    read_inputs(model, reader, counts, covered);
    for (size_t i = 0; i < model->data_count; i++)
        is_kept[i] = counts[i] > 0 && !model_chance(model, order.drop_percent);
    struct data_segment_list outputs = {0};
    for (int slot = 0; slot < MODEL_SLOTS; slot += order.width) {
        if (memchr(covered + slot, true, (size_t)order.width) != NULL)
            write_chunk(model, model_chunk(slot, order.width), is_kept, &outputs);
    }
    for (int i = 0; i < order.late_appends; i++)
        append_within(model, interval);

    const char *version = outputs.count > 0 ? commit(model, reader, &outputs, &(struct error){0}) : NULL;
    const char *id = version != NULL ? task->id : NULL;
    for (size_t i = 0; id != NULL && i < model->data_count; i++) {
        if (counts[i] > 0 && !is_kept[i])
            model->data[i].dropped_by = id;
    }
    if (id != NULL)
        audit(model, task, &outputs, version, !order.is_druids);
    data_segment_list_free(&outputs);
    task_record_release(reader);
    task_record_release(task);
    return id;
}

/* As past_tasks_read() gives them. */
static struct past_tasks tasks_in(const struct model *model, struct interval interval, int64_t since_ms)
{
    struct past_tasks tasks = {0};
    for (size_t i = 0; i < model->tasks.count; i++) {
        const struct past_task *task = &model->tasks.items[i];
        if (task->finished_ms >= since_ms && interval_overlaps(task->interval, interval))
            *LIST_PUSH(&tasks) = *task;
    }
    return tasks;
}

static void mark_undone(struct model *model, const struct undo_group *group, const char *undo_id)
{
    for (size_t i = 0; i < model->tasks.count; i++) {
        if (text_find(model->tasks.items[i].id, group->task_ids, group->task_count) >= 0)
            model->tasks.items[i].undone_by = undo_id;
    }
    for (struct data_row *row = model->data; row < model->data + model->data_count; row++) {
        if (row->dropped_by != NULL && text_find(row->dropped_by, group->task_ids, group->task_count) >= 0)
            row->dropped_by = NULL;
    }
}

static void publish_undo(struct model *model, const struct undo_group *group, const struct undo *undo)
{
    const struct data_segment_list *outputs = &undo->plan.outputs;
    for (size_t i = 0; i < outputs->count; i++) {
        for (size_t k = 0; k < model->allocated.count; k++) {
            struct interval chunk = outputs->items[i].segment.interval, pending = model->allocated.items[k];
            ck_assert_msg(!interval_overlaps(chunk, pending) || interval_contains(chunk, pending) ||
                              !interval_contains(group->interval, pending),
                          "Druid would refuse to cut a pending segment apart");
        }
    }
    struct task_record *task = new_task(model, group->interval);
    undo_task_describe(task, undo, true);
    struct error err;
    const char *version = commit(model, task, outputs, &err);
    ck_assert_msg(version != NULL, "the commit of a planned undo was refused: %s", err.message);
    audit(model, task, outputs, version, true);
    mark_undone(model, group, task->id);
    task_record_release(task);
}

static bool undo_group(struct model *model, const struct undo_group *group, struct error *err)
{
    struct visible_segments all = visible_segments_build(&model->rows);
    struct undo undo = {.group = *group};
    undo.group.interval = undo_reach(&all, group->interval);
    group = &undo.group;
    undo.tasks = tasks_in(model, group->interval, group->since_ms);
    undo.rows = rows_in(model, group->interval);
    undo.visible = visible_segments_build(&undo.rows);
    struct undo_facts facts = {"wiki", group, &undo.tasks, &undo.rows, &undo.visible, model->allocated};
    bool ok = undo_plan_build(&facts, &undo.plan, err);
    for (size_t i = 0; ok && i < undo.plan.restored.count; i++) {
        if (file_of(model, undo.plan.restored.items[i])->is_deleted)
            ok = error_set(err, ERROR_NOT_FOUND, "a file is gone");
    }
    if (ok)
        publish_undo(model, group, &undo);
    undo_free(&undo);
    return ok;
}

bool model_undo(struct model *model, const char *task_id, int64_t since_ms, struct error *err)
{
    struct past_tasks tasks = tasks_in(model, INTERVAL_ETERNITY, since_ms);
    struct undo_groups groups = undo_groups_find(&tasks, task_id, &tasks.arena);
    bool ok = true;
    for (size_t i = 0; ok && i < groups.count; i++)
        ok = undo_group(model, &groups.items[i], err);
    past_tasks_free(&tasks);
    return ok;
}

const char *model_find_fault(struct model *model)
{
    struct visible_segments visible = visible_segments_build(&model->rows);
    if (visible.timeline.hazard_count > 0)
        return "a version is incomplete, or its chunks overlap";
    int counts[MODEL_MAX_DATA_ROWS] = {0};
    for (size_t i = 0; i < visible.count; i++)
        count_rows(model, &visible.items[i], counts);
    for (size_t i = 0; i < model->data_count; i++) {
        int wanted = !model->data[i].is_replaced && model->data[i].dropped_by == NULL;
        if (counts[i] != wanted)
            return arena_printf(&model->rows.arena, "row %zu in slot %d is seen %d times, and not %d", i,
                                model->data[i].slot, counts[i], wanted);
    }
    return NULL;
}

const char *model_describe(struct model *model)
{
    struct timeline timeline = visible_segments_build(&model->rows).timeline;
    struct buffer text = {0};
    for (const struct timeline_slice *slice = timeline.slices; slice < timeline.slices + timeline.slice_count;
         slice++) {
        bool has_tombstone = slice->chunk->segments->shard_type == SHARD_TOMBSTONE;
        buffer_printf(&text, "%s%d+%d:%s", text.size > 0 ? " " : "", (int)(slice->interval.start_ms / SLOT_MS),
                      (int)((slice->interval.end_ms - slice->interval.start_ms) / SLOT_MS), has_tombstone ? "t" : "");
        if (slice->chunk->segment_count > has_tombstone)
            buffer_printf(&text, "%d", (int)slice->chunk->segment_count - has_tombstone);
    }
    const char *description = arena_strdup(&model->rows.arena, buffer_text(&text));
    buffer_free(&text);
    return description;
}
