#include "compactor/audit/undo.h"

#include "common/json_writer.h"

bool undo_select(const struct undo_source *source, const char *task_id, const char *datasource, int64_t since_ms,
                 struct undo_selection *selection, struct error *err)
{
    *selection = (struct undo_selection){0};
    struct past_tasks *tasks = &selection->tasks;
    struct past_query query = {datasource, INTERVAL_ETERNITY, .since_ms = since_ms};
    if (task_id != NULL && !past_task_locate(source->db, source->schema, task_id, &tasks->arena, &query, err))
        return false;
    if (!past_tasks_read(source->db, source->schema, &query, tasks, err))
        return false;
    selection->datasource = arena_strdup(&tasks->arena, query.datasource);
    selection->groups = undo_groups_find(tasks, task_id, &tasks->arena);
    for (size_t i = 0; i < tasks->count; i++) {
        if (text_equal(tasks->items[i].id, task_id))
            selection->named = &tasks->items[i];
    }
    return true;
}

void undo_selection_free(struct undo_selection *selection)
{
    past_tasks_free(&selection->tasks);
}

void undo_explain_empty(const struct undo_selection *selection, int64_t since_ms, struct error *err)
{
    const struct past_task *named = selection->named;
    if (named != NULL && named->undone_by != NULL) {
        error_fill(err, ERROR_CONFLICT, "task %s has already been undone, by %s", named->id, named->undone_by);
        return;
    }
    error_fill(err, ERROR_NOT_FOUND, "the ledger has no task of %s that has published since %s and is not yet undone",
               selection->datasource, instant_format(since_ms).text);
    error_add_hint(err, "\"tampctl tasks\" lists them");
}

static bool read_rows(struct db *db, const char *datasource, struct undo *undo, struct error *err)
{
    row_list_free(&undo->rows);
    undo->visible = (struct visible_segments){0};
    if (!rows_read(db, &(struct row_query){datasource, undo->group.interval, .with_unused = true}, &undo->rows, err))
        return false;
    undo->visible = visible_segments_build(&undo->rows);
    return true;
}

static bool read_facts(const struct undo_source *source, struct undo_facts *facts, struct undo *undo, struct error *err)
{
    if (!read_rows(source->db, facts->datasource, undo, err))
        return false;
    struct interval reach = undo_reach(&undo->visible, undo->group.interval);
    bool has_grown = !interval_equal(reach, undo->group.interval);
    undo->group.interval = reach;
    if (has_grown && !read_rows(source->db, facts->datasource, undo, err))
        return false;
    struct past_query tasks = {facts->datasource, reach, undo->group.since_ms, .with_lineage = true};
    if (!past_tasks_read(source->db, source->schema, &tasks, &undo->tasks, err))
        return false;
    struct row_query pending = {facts->datasource, .interval = reach};
    return !source->is_live || rows_read_allocated(source->db, &pending, &facts->allocated, err);
}

bool undo_read(const struct undo_source *source, const char *datasource, const struct undo_group *group,
               struct undo *undo, struct error *err)
{
    *undo = (struct undo){.group = *group};
    struct undo_facts facts = {datasource, &undo->group, &undo->tasks, &undo->rows, .visible = &undo->visible};
    bool is_read = read_facts(source, &facts, undo, err);
    if (is_read)
        undo_plan_build(&facts, &undo->plan, &undo->refusal);
    else if (err->kind == ERROR_CORRUPT)
        undo->refusal = *err;
    mem_free(facts.allocated.items);
    return is_read || err->kind == ERROR_CORRUPT;
}

void undo_free(struct undo *undo)
{
    undo_plan_free(&undo->plan);
    row_list_free(&undo->rows);
    past_tasks_free(&undo->tasks);
    *undo = (struct undo){0};
}

bool undo_would_work(const struct task_record *task, const struct lineage *lineage, struct row_list *rows)
{
    struct past_task past = {task->id, task->interval, .lineage = lineage};
    struct past_tasks tasks = {&past, .count = 1};
    struct undo_group group = {task->interval, .task_ids = &task->id, .task_count = 1};
    struct visible_segments visible = visible_segments_build(rows);
    struct undo_facts facts = {task->datasource, &group, &tasks, rows, .visible = &visible};
    struct undo_plan plan;
    bool would_work = undo_plan_build(&facts, &plan, &(struct error){0});
    undo_plan_free(&plan);
    return would_work;
}

struct json *undo_load_specs(const struct undo *undo)
{
    struct json *load_specs = json_new_array();
    for (size_t i = 0; i < undo->plan.restored.count; i++) {
        struct json *load_spec = json_parse_or_null(row_file(undo->plan.restored.items[i]));
        json_append(load_specs, load_spec != NULL ? load_spec : json_new_object());
    }
    return load_specs;
}

void undo_explain_missing_file(const struct undo *undo, size_t position, struct error *err)
{
    const char *id = undo->plan.restored.items[position]->id;
    if (err->kind == ERROR_NOT_FOUND) {
        error_add_prefix(err, "the file of segment %s is gone", id);
        error_add_hint(err, "if it is only that deep storage is not mounted here, mount it or give --no-file-check");
    } else {
        error_add_prefix(err, "can't check the file of segment %s", id);
        error_add_hint(err, "set deepStorage, or make sure yourself that the files exist and give --no-file-check");
    }
}

static char *print_order(const struct undo_order *order)
{
    struct buffer text = {0};
    struct json_writer writer = {.out = &text};
    json_open_object(&writer, NULL);
    json_open_array(&writer, "tasks");
    for (size_t i = 0; i < order->group.task_count; i++)
        json_write_string(&writer, NULL, order->group.task_ids[i]);
    json_close_array(&writer);
    json_write_int64(&writer, "since", order->group.since_ms);
    json_write_bool(&writer, "checkFiles", order->checks_files);
    json_close_object(&writer);
    return buffer_take(&text);
}

struct undo_order undo_order_of(const struct task_record *task, struct arena *arena)
{
    struct json *payload = json_parse_or_null(task->payload);
    const char **ids = arena_alloc(arena, json_count(json_get(payload, "tasks")), sizeof *ids);
    struct undo_order order = {
        .group = {task->interval, json_get_int64(payload, "since", 0), .task_ids = ids},
        .checks_files = json_get_bool(payload, "checkFiles", true),
    };
    JSON_EACH(id, json_get(payload, "tasks")) {
        if (json_is_string(id))
            ids[order.group.task_count++] = arena_strdup(arena, json_string(id));
    }
    json_free(payload);
    return order;
}

static bool outputs_overlap(const struct undo_plan *plan, struct interval interval)
{
    for (size_t i = 0; i < plan->outputs.count; i++) {
        if (interval_overlaps(plan->outputs.items[i].segment.interval, interval))
            return true;
    }
    return false;
}

void undo_task_describe(struct task_record *task, const struct undo *undo, bool checks_files)
{
    const struct undo_group *group = &undo->group;
    const struct undo_plan *plan = &undo->plan;
    struct task_input *inputs = arena_alloc(&task->arena, undo->visible.count, sizeof *inputs);
    for (size_t i = 0, hidden = 0; i < undo->visible.count; i++) {
        const struct visible_segment *visible = &undo->visible.items[i];
        const struct segment *segment = &visible->row->data.segment;
        bool is_hidden = hidden < plan->hidden.count && plan->hidden.items[hidden] == visible->row;
        bool is_tombstone = visible_segment_is_tombstone(visible);
        hidden += is_hidden;
        /* A tombstone counts, so that the commit notices an ingestion that has taken its place. */
        inputs[i] = (struct task_input){
            segment->interval,
            arena_strdup(&task->arena, segment->version),
            segment->size_bytes,
            segment->partition,
            segment->rows,
            is_tombstone,
            .rewritten = is_hidden || (is_tombstone && outputs_overlap(plan, segment->interval)),
        };
        task->input_segments += inputs[i].rewritten;
        task->input_bytes += inputs[i].rewritten ? segment->size_bytes : 0;
    }
    task->inputs = inputs;
    task->input_count = undo->visible.count;
    task->interval = group->interval;
    task->mode = TASK_UNDO;
    task->runner = UNDO_RUNNER;

    size_t later = group->task_count - 1;
    task->reason = later == 0 ? arena_printf(&task->arena, "undoes %s", group->task_ids[0])
                              : arena_printf(&task->arena, "undoes %s and %zu later %s", group->task_ids[0], later,
                                             later == 1 ? "task" : "tasks");
    for (size_t i = 0; i < undo->tasks.count; i++) {
        if (text_equal(undo->tasks.items[i].id, group->task_ids[0]))
            task->config_hash = undo->tasks.items[i].config_hash;
    }
    char *payload = print_order(&(struct undo_order){*group, checks_files});
    task_record_set(task, &task->payload, payload);
    mem_free(payload);
}
