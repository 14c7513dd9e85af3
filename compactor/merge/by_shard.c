#include "compactor/merge/by_shard.h"

#include "compactor/merge/fetch.h"
#include "compactor/merge/piece.h"

enum {
    /* Each step that takes rows of an input decodes all of it. Past so many on average, a spill is quicker. */
    MOST_READS = 2,
};

struct shard_step {
    struct shard_range shards;
    struct step_load load;
};

/* The steps [first, end), of which the outer two take rows of an input. */
struct step_range {
    size_t first, end;
};

struct shard_plan {
    struct merger *merger;
    const struct routing *routing;
    struct {
        struct shard_step *items;
        size_t count, capacity;
    } steps;
    struct step_range *inputs;
};

static bool may_go_by_shard(const struct merger *merger, const struct routing *routing)
{
    return routing->shard_count > 1 && piece_allows_steps(merger);
}

/* Most rows so far come from inputs that go to one shard, and no shard looks too large for a step. */
bool by_shard_is_likely(const struct merger *merger, const struct routing *routing)
{
    if (!may_go_by_shard(merger, routing))
        return false;
    double row_count = 0, whole_count = 0, row_bytes = 1;
    for (size_t i = 0; i < routing->routed_count; i++) {
        row_count += (double)routing->routes[i].row_count;
        whole_count += routing->routes[i].by_row == NULL ? (double)routing->routes[i].row_count : 0;
        row_bytes = MAX_OF(row_bytes, merger->inputs[i].weight.least_bytes);
    }
    double shard_rows = row_count / merger->fetched_share / (double)routing->shard_count;
    for (size_t i = 0; i < routing->shard_count; i++)
        shard_rows = MAX_OF(shard_rows, (double)routing->shards[i].row_count);
    return 2 * whole_count > row_count && shard_rows <= (double)merger_piece_rows(merger) &&
           shard_rows * row_bytes <= merger_room_bytes(merger) * UTMOST_SHARE;
}

/* A step has one shard with rows, or as many as fit with ease. False if one has more segments than a batch may write.
 */
static bool cut_steps(struct shard_plan *plan, uint32_t *step_of_shard)
{
    const struct merger *merger = plan->merger;
    double easy_rows = piece_easy_rows(merger);
    int64_t row_count = 0, segment_count = 0, most_segments = (int64_t)batch_max_outputs(merger);
    for (uint32_t shard = 0; shard < plan->routing->shard_count; shard++) {
        int64_t own_rows = plan->routing->shards[shard].row_count;
        if (own_rows == 0)
            continue;
        int64_t own_segments = merger_count_segments(merger, own_rows);
        if (own_segments > most_segments)
            return false;
        if (row_count == 0 || (double)(row_count + own_rows) > easy_rows ||
            segment_count + own_segments > most_segments) {
            LIST_PUSH(&plan->steps)->shards.first = shard;
            row_count = segment_count = 0;
        }
        row_count += own_rows;
        segment_count += own_segments;
        step_of_shard[shard] = (uint32_t)plan->steps.count - 1;
        plan->steps.items[plan->steps.count - 1].shards.end = shard + 1;
    }
    return true;
}

/* Adds the input to the steps that take its rows, and returns their number. `row_counts` has a 0 for each step. */
static size_t load_steps(const struct shard_plan *plan, size_t number, const uint32_t *step_of_shard,
                         size_t *row_counts)
{
    const struct input *input = &plan->merger->inputs[number];
    const struct routes *routes = &plan->routing->routes[number];
    struct step_range range = {plan->steps.count, 0};
    for (size_t row = 0, count = routes->by_row != NULL ? 1 : input->row_count; row < input->row_count; row += count) {
        if (routes_get(routes, row) == ROUTE_NOWHERE)
            continue;
        size_t step = step_of_shard[routes_get(routes, row)];
        row_counts[step] += count;
        range = (struct step_range){MIN_OF(range.first, step), MAX_OF(range.end, step + 1)};
    }
    plan->inputs[number] = range;
    size_t step_count = 0;
    for (size_t step = range.first; step < range.end; row_counts[step++] = 0) {
        if (row_counts[step] == 0)
            continue;
        step_load_add(&plan->steps.items[step].load, input, row_counts[step], row_counts[step] == input->row_count);
        step_count++;
    }
    return step_count;
}

static bool steps_pay_and_fit(const struct shard_plan *plan, const uint32_t *step_of_shard)
{
    const struct merger *merger = plan->merger;
    double left_rows = 0; /* that may yet be read */
    for (size_t i = 0; i < merger->input_count; i++)
        left_rows += plan->routing->routes[i].row_count > 0 ? MOST_READS * (double)merger->inputs[i].row_count : 0;
    size_t *row_counts = mem_alloc(plan->steps.count, sizeof *row_counts);
    for (size_t i = 0; left_rows >= 0 && i < merger->input_count; i++)
        left_rows -= (double)(load_steps(plan, i, step_of_shard, row_counts) * merger->inputs[i].row_count);
    mem_free(row_counts);
    bool ok = left_rows >= 0;
    for (size_t i = 0; ok && i < plan->steps.count; i++)
        ok = step_load_fits(merger, plan->steps.items[i].load);
    return ok;
}

struct shard_plan *by_shard_plan(struct merger *merger, const struct routing *routing)
{
    if (!may_go_by_shard(merger, routing))
        return NULL;
    struct shard_plan *plan = mem_alloc(1, sizeof *plan);
    *plan = (struct shard_plan){merger, routing, .inputs = mem_alloc(merger->input_count, sizeof *plan->inputs)};
    uint32_t *step_of_shard = mem_alloc(routing->shard_count, sizeof *step_of_shard);
    bool ok = cut_steps(plan, step_of_shard) && steps_pay_and_fit(plan, step_of_shard);
    mem_free(step_of_shard);
    if (ok)
        return plan;
    shard_plan_free(plan);
    return NULL;
}

static size_t count_rows(const struct routes *routes, size_t row_count, struct shard_range shards)
{
    if (routes->by_row == NULL)
        return shard_range_has(shards, routes->common) ? row_count : 0;
    size_t count = 0;
    for (size_t row = 0; row < row_count; row++)
        count += shard_range_has(shards, routes->by_row[row]);
    return count;
}

/* The caller frees the items. */
static struct input_spans find_spans(const struct shard_plan *plan, size_t step)
{
    struct input_spans spans = {.shards = &plan->steps.items[step].shards};
    for (size_t i = 0; i < plan->merger->input_count; i++) {
        bool may_have_rows = plan->inputs[i].first <= step && step < plan->inputs[i].end;
        LIST_PUSH(&spans)->count =
            may_have_rows ? count_rows(&plan->routing->routes[i], plan->merger->inputs[i].row_count, *spans.shards) : 0;
    }
    return spans;
}

/* Releases those that no later step needs. */
static bool leave_inputs(const struct shard_plan *plan, size_t step, struct error *err)
{
    struct merger *merger = plan->merger;
    for (size_t i = 0; i < merger->input_count; i++)
        if (!(plan->inputs[i].end <= step + 1 ? merger_release_input : fetch_leave_input)(merger, &merger->inputs[i],
                                                                                          err))
            return false;
    return true;
}

static bool write_step(const struct shard_plan *plan, size_t step, struct pusher *pusher, struct error *err)
{
    struct merger *merger = plan->merger;
    struct input_spans spans = find_spans(plan, step);
    struct batch batch;
    bool ok = piece_sort_spans(&batch, merger, plan->routing, BATCH_SEGMENTS, spans, err);
    mem_free(spans.items);
    batch.first_number = pusher->outputs.count;
    batch.share = SHARE_OF_REWRITE * merger_share_of_rows(merger, batch.selection.row_count);
    ok = ok && batch_cut_segments(&batch, err) && batch_write(&batch, err) && leave_inputs(plan, step, err) &&
         batch_verify(&batch, err) && pusher_add(pusher, &batch.outputs, step + 1 < plan->steps.count, err);
    batch_free(&batch);
    return ok;
}

bool by_shard_merge(const struct shard_plan *plan, struct pusher *pusher, struct error *err)
{
    for (size_t step = 0; step < plan->steps.count; step++)
        if (!write_step(plan, step, pusher, err))
            return false;
    return true;
}

void shard_plan_free(struct shard_plan *plan)
{
    if (plan == NULL)
        return;
    mem_free(plan->steps.items);
    mem_free(plan->inputs);
    mem_free(plan);
}
