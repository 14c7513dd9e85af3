#include "coordinator/plan/verdict/loss_holds.h"

#include "common/spelling.h"
#include "coordinator/plan/intervals/layout_losses.h"
#include "segment/loss/filter_loss.h"
#include "segment/loss/inference.h"

#include <string.h>

/* Visits the inputs whose rows the task reads. */
static bool next_input(const struct intended_task *task, struct member *member)
{
    while (member_next(member)) {
        if (member->segment->shard_type != SHARD_TOMBSTONE &&
            work_rewrites(task->context, task->task_interval, task->work, member))
            return true;
    }
    return false;
}

#define EACH_INPUT(member, task)                                                                                       \
    for (struct member(member) = layout_members((task)->context->layout, (task)->task_interval);                       \
         next_input(task, &(member));)

static const struct wanted_state *wanted_of(const struct intended_task *task)
{
    return task_interval_age_rule(task->context, task->task_interval)->wanted;
}

static void add_id(struct buffer *out, const struct intended_task *task, const struct segment *segment)
{
    segment_add_id(out, task->context->datasource, segment->interval, segment->version, segment->partition);
}

enum hold hold_find_clustered(const struct intended_task *task, struct buffer *why)
{
    const struct snapshot *snapshot = task->context->layout->snapshot;
    EACH_INPUT(member, task)
    {
        const struct segment *segment = member.segment;
        const struct segment_columns *columns = segment_columns(segment);
        if ((columns == NULL || !columns->is_clustered) &&
            (segment->state_index == 0 || !snapshot->states[segment->state_index]->has_base_table))
            continue;
        if (why != NULL) {
            buffer_add_text(why, "segment ");
            add_id(why, task, segment);
            buffer_add_text(why, " is clustered (it has clusterGroups or a baseTable), and a task without a baseTable "
                                 "would make strings of all its columns; leave this datasource to Druid's own "
                                 "compaction, with its baseTable");
        }
        return HOLD_CLUSTERED;
    }
    return HOLD_NONE;
}

static bool is_virtual(const struct wanted_state *wanted, const char *name)
{
    JSON_EACH(column, json_get(wanted->spec.transform_spec, "virtualColumns")) {
        if (text_equal(json_get_string(column, "name", json_get_string(column, "outputName", NULL)), name))
            return true;
    }
    return false;
}

/* A payload can't show a name that holds a comma. */
static bool datasource_lacks(const struct layout *layout, const struct wanted_state *wanted, const char *name)
{
    return !layout->has_unnamed_columns && !column_names_has(&layout->columns, name) && strchr(name, ',') == NULL &&
           strcmp(name, "__time") != 0 && !is_virtual(wanted, name);
}

static void add_suggestion(struct buffer *out, const struct layout *layout, const char *name)
{
    const char *meant = spelling_closest(name, layout->columns.items, layout->columns.count);
    if (meant != NULL && strcmp(meant, name) != 0)
        buffer_printf(out, " (did you mean \"%s\"?)", meant);
}

enum hold hold_find_missing_partition_key(const struct intended_task *task, struct buffer *why)
{
    const struct wanted_state *wanted = wanted_of(task);
    if (task->context->policy->allows_missing_partition_keys)
        return HOLD_NONE;
    for (size_t i = 0; i < wanted->spec.partitions.dimension_count; i++) {
        const char *name = partitions_spec_dimension(&wanted->spec.partitions, i);
        if (!datasource_lacks(task->context->layout, wanted, name))
            continue;
        if (why != NULL) {
            buffer_printf(why, "no segment of the datasource has the partition key \"%s\"", name);
            add_suggestion(why, task->context->layout, name);
            buffer_add_text(why, ", so it would neither cut nor prune segments; correct tuningConfig.partitionsSpec, "
                                 "or set tamp.allowMissingPartitionKeys");
        }
        return HOLD_MISSING_PARTITION_KEY;
    }
    return HOLD_NONE;
}

/* The filter of one task, and the columns that it reads. */
struct filter_check {
    const struct intended_task *task;
    const struct wanted_state *wanted;
    struct column_names read;
    struct column_names missing; /* a part of `read`, and so sorted too */
};

static bool may_have(const struct segment *segment, const char *name)
{
    return segment_columns(segment) == NULL || segment_columns_have(segment_columns(segment), name);
}

static bool some_input_may_have(const struct intended_task *task, const char *name)
{
    bool has_inputs = false;
    EACH_INPUT(member, task)
    {
        if (may_have(member.segment, name))
            return true;
        has_inputs = true;
    }
    return !has_inputs;
}

/* The column for want of which no row passes, or NULL. A filter whose meaning for a null is not known may be written
 * for just such rows, so it passes if other intervals have its columns. */
static const char *find_needed(const struct filter_check *check)
{
    const struct column_names *missing = &check->missing;
    enum certainty needs = missing->count > 0 ? filter_needs_columns(check->wanted->filter, missing) : CERTAINLY_NOT;
    for (size_t i = 0; needs != CERTAINLY_NOT && i < missing->count; i++) {
        if (datasource_lacks(check->task->context->layout, check->wanted, missing->items[i]))
            return missing->items[i];
    }
    return needs == CERTAINLY ? missing->items[0] : NULL;
}

static const char *find_column_that_all_lack(struct filter_check *check)
{
    check->missing.count = 0;
    for (size_t i = 0; i < check->read.count; i++) {
        const char *name = check->read.items[i];
        if (!is_virtual(check->wanted, name) && !some_input_may_have(check->task, name))
            *LIST_PUSH(&check->missing) = name;
    }
    return find_needed(check);
}

static bool was_filtered_on(const struct layout *layout, const struct segment *segment, const char *name)
{
    struct arena arena = {0};
    struct column_names read = {0};
    struct json *filter = json_parse_or_null(layout_state_schema(layout, segment, &arena)->filter);
    if (filter != NULL)
        filter_list_columns(filter_read(filter, &arena), &read);
    bool was = column_names_has(&read, name);
    mem_free((void *)read.items);
    json_free(filter);
    arena_free(&arena);
    return was;
}

/* The segment's rows passed a filter on the column, which the same task then dropped. */
static const char *find_column_dropped_before(struct filter_check *check, const struct segment *segment)
{
    check->missing.count = 0;
    for (size_t i = 0; segment->state_index > 0 && i < check->read.count; i++) {
        const char *name = check->read.items[i];
        if (!may_have(segment, name) && !is_virtual(check->wanted, name) &&
            was_filtered_on(check->task->context->layout, segment, name))
            *LIST_PUSH(&check->missing) = name;
    }
    return find_needed(check);
}

/* Late data may well have the column, so this looks at each input by itself. */
static bool holds_for_dropped_column(struct filter_check *check, struct buffer *why)
{
    const struct segment *last = NULL;
    EACH_INPUT(member, check->task)
    {
        const struct segment *segment = member.segment;
        if (last != NULL && last->state_index == segment->state_index && last->detail == segment->detail)
            continue;
        last = segment;
        const char *name = find_column_dropped_before(check, segment);
        if (name == NULL)
            continue;
        if (why != NULL) {
            buffer_add_text(why, "the filter would drop every row of segment ");
            add_id(why, check->task, segment);
            buffer_printf(why,
                          ": it reads the column \"%s\", which the compaction that wrote that segment dropped; let "
                          "the filter keep the rows in which that column is null",
                          name);
        }
        return true;
    }
    return false;
}

static bool holds_for_absent_column(struct filter_check *check, struct buffer *why)
{
    const char *name = find_column_that_all_lack(check);
    if (name != NULL && why != NULL) {
        buffer_printf(why, "the filter would drop every row: no input has the column \"%s\"", name);
        add_suggestion(why, check->task->context->layout, name);
        buffer_add_text(why, "; correct transformSpec.filter");
    }
    return name != NULL;
}

enum hold hold_find_missing_filter_column(const struct intended_task *task, struct buffer *why)
{
    struct filter_check check = {.task = task, .wanted = wanted_of(task)};
    if (check.wanted->filter == NULL || task->context->policy->allows_missing_filter_columns)
        return HOLD_NONE;
    filter_list_columns(check.wanted->filter, &check.read);
    bool holds = holds_for_dropped_column(&check, why) || holds_for_absent_column(&check, why);
    if (holds && why != NULL)
        buffer_add_text(why, ", or set tamp.allowMissingFilterColumns");
    mem_free((void *)check.read.items);
    mem_free((void *)check.missing.items);
    return holds ? HOLD_MISSING_FILTER_COLUMN : HOLD_NONE;
}

const char *note_on_filter_columns(const struct datasource_context *context, struct arena *arena)
{
    const struct policy *policy = context->policy;
    if (policy == NULL || policy->allows_missing_filter_columns || context->layout == NULL ||
        context->layout->columns.count == 0)
        return NULL;
    struct buffer text = {0};
    for (size_t i = 0; i < policy->age_rule_count && text.size == 0; i++) {
        const struct wanted_state *wanted = policy->age_rules[i].wanted;
        struct column_names read = {0};
        if (wanted->filter != NULL && context->layout->rule_losses[i].loses_data)
            filter_list_columns(wanted->filter, &read);
        for (size_t k = 0; k < read.count && text.size == 0; k++) {
            if (!datasource_lacks(context->layout, wanted, read.items[k]))
                continue;
            buffer_printf(&text, "the filter reads the column \"%s\", which no segment has", read.items[k]);
            add_suggestion(&text, context->layout, read.items[k]);
        }
        mem_free((void *)read.items);
    }
    const char *note = arena_strdup(arena, text.data);
    buffer_free(&text);
    return note;
}

static bool has_compacted_input(const struct intended_task *task)
{
    EACH_INPUT(member, task)
    {
        if (member.segment->state_index > 0)
            return true;
    }
    return false;
}

/* Of segments that were never compacted, only the files tell. The task looks at those. */
enum hold hold_find_wrong_inference(const struct intended_task *task, struct buffer *why)
{
    const struct compaction_spec *spec = &wanted_of(task)->spec;
    if (!inference_is_needed(spec) || !has_compacted_input(task))
        return HOLD_NONE;
    struct arena arena = {0};
    struct {
        struct inferred_input *items;
        size_t count, capacity;
    } inputs = {0};
    const struct segment *last = NULL;
    EACH_INPUT(member, task)
    {
        const struct segment *segment = member.segment;
        if (last != NULL && last->state_index == segment->state_index &&
            interval_equal(last->interval, segment->interval))
            continue;
        last = segment;
        struct buffer id = {0};
        if (why != NULL)
            add_id(&id, task, segment);
        *LIST_PUSH(&inputs) =
            (struct inferred_input){why != NULL ? arena_strdup(&arena, buffer_text(&id)) : "", segment->interval,
                                    layout_state_schema(task->context->layout, segment, &arena)};
        buffer_free(&id);
    }
    struct error err;
    bool passes = inference_check(spec, inputs.items, inputs.count, &err);
    if (!passes && why != NULL)
        buffer_printf(why, "%s; %s", err.message, err.hint);
    mem_free(inputs.items);
    arena_free(&arena);
    return passes ? HOLD_NONE : hold_of_error(&err);
}
