#include "coordinator/plan/forecast.h"

#include <string.h>

/* The least weight of the newest sample in a moving average. */
#define NEWEST_WEIGHT 0.25

/* One datasource's work on one runner. */
struct demand {
    struct forecast *forecast;
    const struct datasource_context *context;
    double slot_ms;
    double weight;
    double least_ms; /* however many slots there are */
};

void forecast_learn(struct history *history, const struct task_record *task)
{
    const struct speed *known = history_find_speed(history, task->datasource, task->runner);
    struct speed speed =
        known != NULL ? *known : (struct speed){.datasource = task->datasource, .runner = task->runner};
    speed.samples++;
    double weight = MAX_OF(1 / (double)speed.samples, NEWEST_WEIGHT);
    double bytes = (double)task->input_bytes;
    double slot_ms = task_elapsed_ms(task) * MAX_OF(task->slots, 1); /* as if it had a shared slot to itself */
    speed.mean_bytes += weight * (bytes - speed.mean_bytes);
    speed.mean_ms += weight * (slot_ms - speed.mean_ms);
    speed.mean_bytes_squared += weight * (bytes * bytes - speed.mean_bytes_squared);
    speed.mean_bytes_ms += weight * (bytes * slot_ms - speed.mean_bytes_ms);
    history_put_speed(history, &speed);
}

/* A line through the averages: a fixed cost and a cost for each byte, neither below zero. Tasks that were all about one
 * size tell no slope, so the assumed one stands in. */
static double estimate_slot_ms(const struct speed *speed, const struct runner_traits *runner,
                               const struct runner_load *load)
{
    double fixed_ms = runner->assumed_fixed_ms;
    double byte_ms = 1 / runner->assumed_bytes_per_ms;
    if (speed != NULL) {
        double mean_squared = speed->mean_bytes * speed->mean_bytes;
        double variance = speed->mean_bytes_squared - mean_squared;
        if (variance > mean_squared / 16)
            byte_ms = (speed->mean_bytes_ms - speed->mean_bytes * speed->mean_ms) / variance;
        byte_ms = MIN_OF(MAX_OF(byte_ms, 0), speed->mean_ms / MAX_OF(speed->mean_bytes, 1));
        fixed_ms = speed->mean_ms - byte_ms * speed->mean_bytes;
    }
    return fixed_ms * (double)load->tasks + byte_ms * (double)load->bytes;
}

/* What is due under a pause is that of a run which was asked for later. */
static bool can_progress(const struct whole_plan *plan, const struct planned_datasource *source)
{
    bool is_paused = source->context.pause != NULL || source->context.all_pause != NULL;
    return (!is_paused ||
            (source->backlog->due_count > 0 && source->backlog->by_verdict[VERDICT_PAUSED].intervals == 0)) &&
           plan->slots.total > 0;
}

static struct demand make_demand(const struct slots *slots, struct planned_datasource *source,
                                 const struct runner_traits *runner)
{
    const struct datasource_context *context = &source->context;
    const struct runner_load *load = &source->backlog->loads[runner - runner_table];
    const struct speed *speed = history_find_speed(context->input->history, context->datasource, runner->name);
    struct demand demand = {&source->summary.forecast, context, estimate_slot_ms(speed, runner, load),
                            context->policy->weight, 0};
    demand.forecast->from_history = demand.forecast->from_history && speed != NULL;
    double width = (double)load->tasks;
    if (source->backlog->due_count > 0)
        width *= source->backlog->first.due.slots;
    double sharers = slots_sharers(slots, runner, load->bytes / load->tasks);
    if (context->policy->max_slots > 0)
        width = MIN_OF(width, context->policy->max_slots * sharers);
    double gap_ms = runner->is_local ? 0 : (double)context->input->config->submit_gap_ms;
    demand.least_ms = MAX_OF(demand.slot_ms / width, gap_ms * (double)load->due_tasks / sharers);
    return demand;
}

static int compare_demands(const void *left, const void *right)
{
    const struct demand *a = left;
    const struct demand *b = right;
    double difference = a->slot_ms / a->weight - b->slot_ms / b->weight;
    return difference != 0 ? (difference > 0) - (difference < 0)
                           : (a->forecast > b->forecast) - (a->forecast < b->forecast);
}

/* Stretches working time over the datasource's windows. */
static int64_t elapsed_ms(const struct datasource_context *context, double working_ms)
{
    struct window_state window = context->window;
    double until_change_ms = (double)window.until_ms - (double)context->input->now_ms;
    double at_once_ms = window.open ? MIN_OF(working_ms, until_change_ms) : 0;
    double total_ms = at_once_ms + (working_ms - at_once_ms) / windows_open_share(context->policy);
    if (!window.open)
        total_ms += until_change_ms;
    return (int64_t)MIN_OF(total_ms, (double)(INSTANT_MAX / 2));
}

/* Under fair sharing, a datasource ends once every other has had as much slot time for its weight, or is done. */
static void share_out(struct demand *demands, size_t count, int32_t width)
{
    mem_sort(demands, count, sizeof *demands, compare_demands);
    double weight_left = 0;
    for (size_t i = 0; i < count; i++)
        weight_left += demands[i].weight;
    double done_ms = 0;
    for (size_t i = 0; i < count; i++) {
        const struct demand *demand = &demands[i];
        double shared_ms = (done_ms + demand->slot_ms / demand->weight * weight_left) / width;
        int64_t duration_ms = elapsed_ms(demand->context, MAX_OF(shared_ms, demand->least_ms));
        demand->forecast->duration_ms = MAX_OF(demand->forecast->duration_ms, duration_ms);
        done_ms += demand->slot_ms;
        weight_left -= demand->weight;
    }
}

static void time_runner(struct whole_plan *plan, const struct runner_traits *runner)
{
    struct demand *demands = mem_alloc(plan->summary.datasource_count, sizeof *demands);
    size_t count = 0;
    struct runner_load all = {0};
    for (size_t i = 0; i < plan->summary.datasource_count; i++) {
        struct planned_datasource *source = &plan->sources[i];
        const struct runner_load *load = &source->backlog->loads[runner - runner_table];
        if (load->tasks == 0 || !can_progress(plan, source))
            continue;
        demands[count++] = make_demand(&plan->slots, source, runner);
        all.tasks += load->tasks;
        all.bytes = bytes_sum(all.bytes, load->bytes);
    }
    if (count > 0)
        share_out(demands, count, MAX_OF(slots_width(&plan->slots, runner, all.bytes / all.tasks), 1));
    mem_free(demands);
}

static void count_work(struct planned_datasource *source)
{
    struct forecast *forecast = &source->summary.forecast;
    for (size_t i = 0; i < RUNNER_COUNT; i++) {
        forecast->tasks += source->backlog->loads[i].tasks;
        forecast->rewrite_bytes = bytes_sum(forecast->rewrite_bytes, source->backlog->loads[i].bytes);
    }
    forecast->segments_after = source->summary.total.segments - source->backlog->segments_saved;
    forecast->duration_ms = forecast->tasks > 0 ? -1 : 0;
    forecast->from_history = true;
    if (source->context.layout != NULL) {
        source->summary.losses = source->context.layout->losses;
        forecast->drops_data = source->context.layout->lossy_fields.items;
        forecast->drops_data_count = source->context.layout->lossy_fields.count;
    }
}

static void add_up(struct whole_plan *plan)
{
    struct forecast *total = &plan->summary.forecast;
    struct {
        const char **items;
        size_t count, capacity;
    } fields = {0};
    total->from_history = true;
    for (size_t i = 0; i < plan->summary.datasource_count; i++) {
        const struct forecast *part = &plan->sources[i].summary.forecast;
        total->tasks += part->tasks;
        total->rewrite_bytes = bytes_sum(total->rewrite_bytes, part->rewrite_bytes);
        total->segments_after += part->segments_after;
        total->duration_ms = MAX_OF(total->duration_ms, part->duration_ms);
        total->from_history = total->from_history && part->from_history;
        for (size_t k = 0; k < part->drops_data_count; k++) {
            if (text_find(part->drops_data[k], fields.items, fields.count) < 0)
                *LIST_PUSH(&fields) = part->drops_data[k];
        }
    }
    if (total->tasks > 0 && total->duration_ms == 0)
        total->duration_ms = -1;
    total->drops_data =
        (const char **)arena_copy(&plan->arena, (void *)fields.items, fields.count, sizeof *fields.items);
    total->drops_data_count = fields.count;
    mem_free((void *)fields.items);
}

void forecast_fill(struct whole_plan *plan)
{
    for (size_t i = 0; i < plan->summary.datasource_count; i++)
        count_work(&plan->sources[i]);
    for (size_t i = 0; i < RUNNER_COUNT; i++)
        time_runner(plan, &runner_table[i]);
    add_up(plan);
}
