/* Each input's rows are cut into stretches, whose least and greatest times bound the time of any place in the merged
 * order. A step writes some whole segments. It sorts the stretches that may hold their rows, and drops the few rows
 * that belong to the steps around it. */
#include "compactor/merge/by_time.h"

#include "common/search.h"
#include "compactor/merge/fetch.h"
#include "compactor/merge/java/murmur.h"
#include "compactor/merge/piece.h"
#include "compactor/merge/transform.h"

#include <math.h>

#define STRETCH_SHARE 0.02 /* of the room */

enum {
    STRETCHES_OF_EACH = 256,
    STRETCHES_IN_ALL = 65536,
    STRETCH_BYTES = 64, /* with its bounds */
    /* Each step that takes rows of an input reads its whole dictionaries. Past so many on average, a spill reads and
     * writes fewer bytes. */
    MOST_READS = 4,
    SAMPLED_INPUTS = 16,
    MANY_INPUTS = 8 * SAMPLED_INPUTS,
};

/* Its rows are counted among the routed ones of its input. */
struct stretch {
    int64_t least_ms, greatest_ms;
    struct row_span rows;
};

struct timed_input {
    struct stretch *stretches;
    size_t count;
    int64_t least_ms, greatest_ms;
    uint64_t row_sum; /* see mark_of_row() */
};

struct time_bound {
    int64_t time_ms;
    int64_t row_count; /* of its stretch and of those with an earlier bound */
};

/* The places [first, end) of the merged order. */
struct time_step {
    int64_t first, end;
    size_t first_segment, end_segment;
    int64_t least_ms, greatest_ms; /* bound the times of those */
};

struct planned_segment {
    uint32_t shard;
    int64_t row_count;
};

struct time_plan {
    struct merger *merger;
    const struct routing *routing;
    struct timed_input *inputs;
    size_t stretches_of_each;
    size_t stride;                         /* between the inputs whose times are read */
    struct time_bound *leasts, *greatests; /* each ascending */
    size_t bound_count;
    struct {
        struct planned_segment *items;
        size_t count, capacity;
    } segments;
    struct {
        struct time_step *items;
        size_t count, capacity;
    } steps;
    uint64_t taken_row_sum;
};

/* The sum of these shows whether the steps together take each row once. */
static uint64_t mark_of_row(size_t input, size_t row)
{
    return murmur_mix(((uint64_t)input << 32 | row) + 1);
}

static void cut_stretches(const struct time_plan *plan, size_t number, const struct vector *times)
{
    const struct routes *routes = &plan->routing->routes[number];
    struct timed_input timed = {mem_alloc(plan->stretches_of_each, sizeof *timed.stretches), .least_ms = INT64_MAX,
                                .greatest_ms = INT64_MIN};
    size_t most_rows = (routes->row_count - 1) / plan->stretches_of_each + 1;
    for (size_t row = 0, routed = 0; routed < routes->row_count; routed += most_rows) {
        struct stretch stretch = {INT64_MAX, INT64_MIN, {routed, MIN_OF(most_rows, routes->row_count - routed)}};
        for (size_t left = stretch.rows.count; left > 0; row++) {
            if (routes_get(routes, row) == ROUTE_NOWHERE)
                continue;
            stretch.least_ms = MIN_OF(stretch.least_ms, times->values.numbers[row].as_long);
            stretch.greatest_ms = MAX_OF(stretch.greatest_ms, times->values.numbers[row].as_long);
            timed.row_sum += mark_of_row(number, row);
            left--;
        }
        timed.least_ms = MIN_OF(timed.least_ms, stretch.least_ms);
        timed.greatest_ms = MAX_OF(timed.greatest_ms, stretch.greatest_ms);
        timed.stretches[timed.count++] = stretch;
    }
    plan->inputs[number] = timed;
}

static bool read_times(void *context, struct pool_item *item, struct error *err)
{
    const struct time_plan *plan = context;
    const struct output_schema *schema = &plan->merger->schema;
    size_t number = item->index * plan->stride;
    struct input *input = &plan->merger->inputs[number];
    if (plan->routing->routes[number].row_count == 0)
        return true;
    if (!fetch_open_input(plan->merger, input, err))
        return false;
    struct vector times;
    bool ok = transform_column(schema, schema->keys.items, input, input_all_rows(input), &times, err);
    if (ok)
        cut_stretches(plan, number, &times);
    vector_free(&times);
    transform_release(schema->keys.items, input);
    return ok && fetch_leave_input(plan->merger, input, err);
}

static int compare_bounds(const void *left, const void *right)
{
    int64_t a = ((const struct time_bound *)left)->time_ms, b = ((const struct time_bound *)right)->time_ms;
    return (a > b) - (a < b);
}

static void sort_and_total(struct time_bound *bounds, size_t count)
{
    mem_sort(bounds, count, sizeof *bounds, compare_bounds);
    for (size_t i = 1; i < count; i++)
        bounds[i].row_count += bounds[i - 1].row_count;
}

static void list_bounds(struct time_plan *plan)
{
    size_t most = plan->merger->input_count * plan->stretches_of_each;
    plan->leasts = mem_resize(NULL, most, sizeof *plan->leasts);
    plan->greatests = mem_resize(NULL, most, sizeof *plan->greatests);
    for (const struct timed_input *input = plan->inputs; input < plan->inputs + plan->merger->input_count; input++) {
        for (size_t i = 0; i < input->count; i++) {
            struct stretch stretch = input->stretches[i];
            plan->leasts[plan->bound_count] = (struct time_bound){stretch.least_ms, (int64_t)stretch.rows.count};
            plan->greatests[plan->bound_count++] =
                (struct time_bound){stretch.greatest_ms, (int64_t)stretch.rows.count};
        }
    }
    sort_and_total(plan->leasts, plan->bound_count);
    sort_and_total(plan->greatests, plan->bound_count);
}

/* The row at that place of the merged order is no earlier than this of `leasts`, and no later than that of `greatests`.
 */
static int64_t bound_at(const struct time_plan *plan, const struct time_bound *bounds, int64_t place)
{
    return bounds[SEARCH_FIRST_ABOVE(bounds, plan->bound_count, row_count, place)].time_ms;
}

/* What a step sorts of one input. */
struct step_rows {
    struct row_span sorted;
    size_t earlier_count; /* of its other rows, those that come before the step's */
};

static struct step_rows find_rows(const struct time_plan *plan, const struct time_step *step, size_t number)
{
    const struct timed_input *input = &plan->inputs[number];
    struct step_rows rows = {0};
    size_t earlier_since = 0; /* the last stretch that is sorted: they are sorted too if another follows */
    for (size_t i = 0; i < input->count; i++) {
        struct stretch stretch = input->stretches[i];
        if (stretch.greatest_ms < step->least_ms) {
            earlier_since += stretch.rows.count;
        } else if (stretch.least_ms <= step->greatest_ms) {
            if (rows.sorted.count == 0)
                rows = (struct step_rows){stretch.rows, earlier_since};
            rows.sorted.count = stretch.rows.first + stretch.rows.count - rows.sorted.first;
            earlier_since = 0;
        }
    }
    rows.earlier_count += earlier_since;
    return rows;
}

static int64_t count_rows(const struct time_plan *plan)
{
    return plan->leasts[plan->bound_count - 1].row_count;
}

static bool takes_all_rows(const struct time_plan *plan, const struct time_step *step, const struct timed_input *input)
{
    return (step->first == 0 || input->least_ms > bound_at(plan, plan->greatests, step->first - 1)) &&
           (step->end == count_rows(plan) || input->greatest_ms < bound_at(plan, plan->leasts, step->end));
}

/* Adds the rows of the inputs that it reads to `*read_rows`. False if it does not fit into memory or scratch space. */
static bool step_fits(const struct time_plan *plan, const struct time_step *step, double *read_rows)
{
    const struct merger *merger = plan->merger;
    struct step_load load = {.bytes = (double)plan->bound_count * STRETCH_BYTES};
    for (size_t i = 0; i < merger->input_count; i++) {
        const struct input *input = &merger->inputs[i];
        size_t count = find_rows(plan, step, i).sorted.count;
        if (count == 0)
            continue;
        step_load_add(&load, input, count, count == input->row_count && takes_all_rows(plan, step, &plan->inputs[i]));
        *read_rows += (double)input->row_count;
    }
    return step_load_fits(merger, load);
}

static void list_segments(struct time_plan *plan)
{
    int64_t most_rows = merger_segment_rows(plan->merger);
    for (uint32_t shard = 0; shard < plan->routing->shard_count; shard++)
        for (int64_t left = plan->routing->shards[shard].row_count; left > 0; left -= MIN_OF(left, most_rows))
            *LIST_PUSH(&plan->segments) = (struct planned_segment){shard, MIN_OF(left, most_rows)};
}

/* A step has one segment, or as many as fit with ease. False if the rows must spill. */
static bool cut_steps(struct time_plan *plan)
{
    const struct merger *merger = plan->merger;
    double easy_rows = piece_easy_rows(merger), all_rows = 0, read_rows = 0;
    for (size_t i = 0; i < merger->input_count; i++)
        all_rows += plan->inputs[i].count > 0 ? (double)merger->inputs[i].row_count : 0;
    for (struct time_step step = {0}; step.end_segment < plan->segments.count; *LIST_PUSH(&plan->steps) = step) {
        step = (struct time_step){step.end, step.end, step.end_segment, step.end_segment,
                                  .least_ms = bound_at(plan, plan->leasts, step.end)};
        do
            step.end += plan->segments.items[step.end_segment++].row_count;
        while (step.end_segment < MIN_OF(plan->segments.count, step.first_segment + batch_max_outputs(merger)) &&
               (double)(step.end + plan->segments.items[step.end_segment].row_count - step.first) <= easy_rows);
        step.greatest_ms = bound_at(plan, plan->greatests, step.end - 1);
        if (!step_fits(plan, &step, &read_rows) || read_rows > MOST_READS * all_rows)
            return false;
    }
    return true;
}

static bool may_go_by_time(const struct merger *merger)
{
    const struct output_schema *schema = &merger->schema;
    return schema->partitions.kind == PARTITIONING_DYNAMIC && !schema->rollup &&
           output_column_is_time(schema->keys.items) && piece_allows_steps(merger);
}

/* Of the inputs that are fetched. Free the plan either way. */
static bool begin_plan(struct merger *merger, const struct routing *routing, size_t stretches_of_each, size_t stride,
                       struct time_plan **plan, struct error *err)
{
    *plan = mem_alloc(1, sizeof **plan);
    **plan = (struct time_plan){merger, routing, mem_alloc(merger->input_count, sizeof(struct timed_input)),
                                .stretches_of_each = stretches_of_each, .stride = stride};
    const struct pool_stage stage = {.run = read_times, .stats = &merger->stats[MERGE_STAGE_DECODE]};
    struct pipeline pipeline = {&stage, 1, *plan, .item_count = (merger->fetched_count + stride - 1) / stride,
                                .window = routing->survey_window};
    return merger_run(merger, MERGE_STAGE_DECODE, &pipeline, err);
}

/* How often the steps would read the median input, by the times of some. If the rows are spread evenly over the chunks,
 * that is the share of those that its times cover, of all steps. */
static bool foresee_reads(struct merger *merger, const struct routing *routing, double *reads, struct error *err)
{
    struct time_plan *plan;
    bool ok = begin_plan(merger, routing, 1, merger->fetched_count / SAMPLED_INPUTS + 1, &plan, err);
    struct time_bound *lengths = mem_alloc(merger->fetched_count + 1, sizeof *lengths);
    size_t count = 0;
    double row_count = 0, all_ms = 0;
    for (size_t i = 0; ok && i < merger->fetched_count; i++) {
        row_count += (double)routing->routes[i].row_count;
        if (plan->inputs[i].count > 0)
            lengths[count++].time_ms = plan->inputs[i].greatest_ms - plan->inputs[i].least_ms;
    }
    mem_sort(lengths, count, sizeof *lengths, compare_bounds);
    double covered_ms = (double)lengths[count > 0 ? (count - 1) / 2 : 0].time_ms;
    mem_free(lengths);
    time_plan_free(plan);
    for (size_t i = 0; i < routing->chunks.count; i++)
        all_ms += (double)routing->chunks.items[i].interval.end_ms - (double)routing->chunks.items[i].interval.start_ms;
    double segment_count = row_count / merger->fetched_share / (double)merger_segment_rows(merger);
    double step_count = MIN_OF(segment_count, (double)piece_count_batches(merger, routing));
    *reads = step_count * covered_ms / MAX_OF(all_ms, 1);
    return ok;
}

bool by_time_is_likely(struct merger *merger, const struct routing *routing, bool *is_likely, struct error *err)
{
    double reads = INFINITY;
    bool ok = !may_go_by_time(merger) || foresee_reads(merger, routing, &reads, err);
    *is_likely = reads <= MOST_READS;
    return ok;
}

bool by_time_plan(struct merger *merger, const struct routing *routing, struct time_plan **plan, struct error *err)
{
    *plan = NULL;
    double reads = 0;
    if (!may_go_by_time(merger))
        return true;
    /* Where many inputs plainly interleave, that spares reading the times of all. */
    if (merger->input_count >= MANY_INPUTS && !foresee_reads(merger, routing, &reads, err))
        return false;
    if (reads > 4 * MOST_READS)
        return true;
    double stretch_count = MIN_OF(merger_room_bytes(merger) * STRETCH_SHARE / STRETCH_BYTES, STRETCHES_IN_ALL);
    double of_each = MAX_OF(MIN_OF(stretch_count / (double)merger->input_count, STRETCHES_OF_EACH), 1);
    struct time_plan *made;
    bool ok = begin_plan(merger, routing, (size_t)of_each, 1, &made, err);
    if (ok) {
        list_bounds(made);
        list_segments(made);
    }
    if (ok && cut_steps(made))
        *plan = made;
    else
        time_plan_free(made);
    return ok;
}

/* Sorts the rows that may be the step's, and sets where those begin in the order. */
static bool sort_step(const struct time_plan *plan, const struct time_step *step, struct selection *selection,
                      struct row_order *order, size_t *first, struct error *err)
{
    struct merger *merger = plan->merger;
    struct input_spans spans = {0};
    *first = (size_t)step->first;
    for (size_t i = 0; i < merger->input_count; i++) {
        struct step_rows rows = find_rows(plan, step, i);
        *LIST_PUSH(&spans) = rows.sorted;
        *first -= rows.earlier_count;
    }
    uint32_t *shards;
    bool ok = piece_select(merger, plan->routing, spans, selection, &shards, err);
    if (ok)
        *order = row_order_of_shards(shards, selection->row_count);
    mem_free(shards);
    mem_free(spans.items);
    return ok && row_order_sort_alone(order, merger, selection, "sorting the rows of a segment", err);
}

static uint64_t sum_marks(const struct merger *merger, const struct selection *selection)
{
    uint64_t sum = 0;
    for (const struct selection_part *part = selection->items; part < selection->items + selection->count; part++)
        for (size_t i = 0; i < part->row_count; i++)
            sum += mark_of_row((size_t)(part->input - merger->inputs), selection_part_row(part, i));
    return sum;
}

/* Releases those that no later step needs. */
static bool leave_inputs(const struct time_plan *plan, const struct time_step *step, struct error *err)
{
    struct merger *merger = plan->merger;
    int64_t next_ms = step->end < count_rows(plan) ? bound_at(plan, plan->leasts, step->end) : INT64_MAX;
    for (size_t i = 0; i < merger->input_count; i++) {
        bool is_done = plan->inputs[i].count == 0 || plan->inputs[i].greatest_ms < next_ms;
        if (!(is_done ? merger_release_input : fetch_leave_input)(merger, &merger->inputs[i], err))
            return false;
    }
    return true;
}

static bool write_step(struct time_plan *plan, const struct time_step *step, struct pusher *pusher, struct error *err)
{
    struct merger *merger = plan->merger;
    size_t first, count = (size_t)(step->end - step->first);
    struct batch batch = {merger, plan->routing, BATCH_SEGMENTS, .first_number = step->first_segment,
                          .share = SHARE_OF_REWRITE * merger_share_of_rows(merger, count)};
    struct selection selection = {0};
    struct row_order order = {0};
    bool ok = sort_step(plan, step, &selection, &order, &first, err);
    if (ok) {
        batch.order = row_order_new(count);
        memcpy(batch.order.rows, order.rows + first, count * sizeof *order.rows);
        batch.selection = selection_narrow(&selection, batch.order.rows, count);
    }
    row_order_free(&order);
    selection_free(&selection);
    ok = ok && batch_begin(&batch, err);
    plan->taken_row_sum += sum_marks(merger, &batch.selection);
    for (size_t i = step->first_segment; ok && i < step->end_segment; i++)
        ok = batch_add_output(&batch, plan->segments.items[i].shard, (size_t)plan->segments.items[i].row_count, err);
    ok = ok && batch_write(&batch, err) && leave_inputs(plan, step, err) && batch_verify(&batch, err) &&
         pusher_add(pusher, &batch.outputs, step->end < count_rows(plan), err);
    batch_free(&batch);
    return ok;
}

bool by_time_merge(struct time_plan *plan, struct pusher *pusher, struct error *err)
{
    for (size_t i = 0; i < plan->steps.count; i++)
        if (!write_step(plan, &plan->steps.items[i], pusher, err))
            return false;
    /* Each segment was compared with the rows that its step took. This compares those with the inputs. */
    uint64_t row_sum = 0;
    for (size_t i = 0; i < plan->merger->input_count; i++)
        row_sum += plan->inputs[i].row_sum;
    return row_sum == plan->taken_row_sum ||
           error_set(err, ERROR_FAILED, "verification failed: some row was written twice, or not at all");
}

void time_plan_free(struct time_plan *plan)
{
    if (plan == NULL)
        return;
    for (size_t i = 0; i < plan->merger->input_count; i++)
        mem_free(plan->inputs[i].stretches);
    mem_free(plan->inputs);
    mem_free(plan->leasts);
    mem_free(plan->greatests);
    mem_free(plan->segments.items);
    mem_free(plan->steps.items);
    mem_free(plan);
}
