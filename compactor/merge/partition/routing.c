#include "compactor/merge/partition/routing.h"

#include "compactor/merge/fetch.h"
#include "compactor/merge/leading.h"
#include "compactor/merge/partition/partition.h"
#include "compactor/merge/transform.h"
#include "compactor/merge/weight.h"

enum {
    SURVEY_ROW_BYTES = 14, /* a time, a route and a truth */
    HASH_ROW_BYTES = 30,   /* the state of a hash */
};

static int compare_intervals(const void *left, const void *right)
{
    return interval_compare(*(const struct interval *)left, *(const struct interval *)right);
}

static bool add_chunks(struct routing *routing, const struct merger *merger, struct interval covered, struct error *err)
{
    for (int64_t at_ms = covered.start_ms;;) {
        if (routing->chunks.count > 0)
            at_ms = MAX_OF(at_ms, routing->chunks.items[routing->chunks.count - 1].interval.end_ms);
        if (at_ms >= covered.end_ms)
            return true;
        struct interval bucket = granularity_bucket(&merger->schema.segment_granularity, at_ms);
        if (!interval_contains(merger->request->interval, bucket))
            return error_set(err, ERROR_UNSUPPORTED, "the time chunk %s crosses the edge of the task's interval",
                             interval_format(bucket).text);
        if (routing->chunks.count == ROUTING_MAX_SHARDS)
            return error_set(err, ERROR_LIMIT, "the task would write more than %d time chunks", ROUTING_MAX_SHARDS);
        LIST_PUSH(&routing->chunks)->interval = bucket;
    }
}

bool routing_find_chunks(struct routing *routing, const struct merger *merger, struct error *err)
{
    struct {
        struct interval *items;
        size_t count;
        size_t capacity;
    } visible = {0};
    for (size_t i = 0; i < merger->request->input_count; i++) {
        const struct merge_input *input = &merger->request->inputs[i];
        for (size_t v = 0; v < input->visible_count; v++)
            *LIST_PUSH(&visible) =
                (struct interval){MAX_OF(input->visible[v].start_ms, merger->request->interval.start_ms),
                                  MIN_OF(input->visible[v].end_ms, merger->request->interval.end_ms)};
    }
    mem_sort(visible.items, visible.count, sizeof *visible.items, compare_intervals);
    bool ok = true;
    for (size_t i = 0; ok && i < visible.count; i++)
        ok = add_chunks(routing, merger, visible.items[i], err);
    mem_free(visible.items);
    return ok;
}

/* A pass over the inputs from `first` on. */
struct survey {
    struct routing *routing;
    struct merger *merger;
    bool (*route)(struct survey *survey, size_t number, uint32_t *routes, struct error *err);
    size_t first;
    struct buffer by_rows;
    atomic_int_fast64_t visible_row_count;
};

static int locate_time(const void *time_ms, const void *interval)
{
    int64_t at_ms = *(const int64_t *)time_ms;
    const struct interval *span = interval;
    return (at_ms >= span->end_ms) - (at_ms < span->start_ms);
}

/* The chunk of a time, if the input is visible there. Sets `same` to times around it that have the same route. */
static uint32_t route_time(const struct routing *routing, const struct input *input, int64_t time_ms,
                           struct interval *same)
{
    _Static_assert(offsetof(struct target_chunk, interval) == 0, "a chunk is searched as an interval");
    *same = (struct interval){0, 0};
    if (input->visible_count == 0 || routing->chunks.count == 0)
        return ROUTE_NOWHERE;
    const struct interval *visible =
        bsearch(&time_ms, input->visible, input->visible_count, sizeof *visible, locate_time);
    const struct target_chunk *chunk =
        bsearch(&time_ms, routing->chunks.items, routing->chunks.count, sizeof *chunk, locate_time);
    if (visible == NULL || chunk == NULL)
        return ROUTE_NOWHERE;
    *same = (struct interval){MAX_OF(visible->start_ms, chunk->interval.start_ms),
                              MIN_OF(visible->end_ms, chunk->interval.end_ms)};
    return (uint32_t)(chunk - routing->chunks.items);
}

static void route_times(struct survey *survey, const struct input *input, const struct vector *times, uint32_t *routes)
{
    struct interval same = {0, 0};
    uint32_t route = ROUTE_NOWHERE;
    int64_t visible_count = 0;
    for (size_t row = 0; row < input->row_count; row++) {
        int64_t time_ms = times->values.numbers[row].as_long;
        if (locate_time(&time_ms, &same) != 0)
            route = route_time(survey->routing, input, time_ms, &same);
        routes[row] = route;
        visible_count += route != ROUTE_NOWHERE;
    }
    survey->visible_row_count += visible_count;
}

static int64_t count_retimed(const struct output_schema *schema, const struct vector *times, const uint32_t *routes)
{
    if (schema->query_granularity.kind == GRANULARITY_NONE)
        return 0;
    struct floor_buckets last = {0};
    int64_t count = 0;
    for (size_t row = 0; row < times->values.row_count; row++) {
        int64_t time_ms = times->values.numbers[row].as_long;
        count += routes[row] != ROUTE_NOWHERE && transform_floor_time(schema, time_ms, &last) != time_ms;
    }
    return count;
}

static bool route_filtered(const struct row_filter *filter, const struct input *input, uint32_t *routes,
                           struct error *err)
{
    uint8_t *truths = mem_alloc(input->row_count, sizeof *truths);
    struct input_rows rows = {input, input_all_rows(input)};
    struct column_source source = column_source_of_input(&rows);
    bool ok = row_filter_apply(filter, &source, truths, err);
    for (size_t row = 0; row < input->row_count; row++)
        if (truths[row] != TRUTH_TRUE)
            routes[row] = ROUTE_NOWHERE;
    mem_free(truths);
    return ok;
}

/* The usual input, whose interval tells where all its rows go. Their times are checked as the sort reads them. */
static bool route_whole(struct survey *survey, struct input *input, uint32_t *routes)
{
    const struct output_schema *schema = &survey->merger->schema;
    struct interval same;
    uint32_t route = route_time(survey->routing, input, input->interval.start_ms, &same);
    if (route == ROUTE_NOWHERE || !interval_contains(same, input->interval) || schema->filter != NULL)
        return false;
    input->retimed_rows = &survey->merger->retimed_rows;
    for (size_t row = 0; row < input->row_count; row++)
        routes[row] = route;
    survey->visible_row_count += (int64_t)input->row_count;
    return true;
}

static bool route_to_chunks(struct survey *survey, size_t number, uint32_t *routes, struct error *err)
{
    const struct merger *merger = survey->merger;
    struct input *input = &merger->inputs[number];
    weigh_input(merger, input);
    weigh_stored_columns(merger, input, survey->routing->column_bytes);
    if (!leading_note_first_block(input, err))
        return false;
    if (route_whole(survey, input, routes))
        return true;
    struct vector times;
    bool ok =
        input_read(input, TIME_COLUMN, input_all_rows(input), &times, err) && input_check_times(input, 0, &times, err);
    if (ok) {
        route_times(survey, input, &times, routes);
        survey->merger->retimed_rows += count_retimed(&merger->schema, &times, routes);
    }
    vector_free(&times);
    input_release(input, TIME_COLUMN);
    return ok && (merger->schema.filter == NULL || route_filtered(merger->schema.filter, input, routes, err));
}

static bool route_to_buckets(struct survey *survey, size_t number, uint32_t *routes, struct error *err)
{
    const struct merger *merger = survey->merger;
    return route_to_chunks(survey, number, routes, err) &&
           partition_by_hash(survey->routing, &merger->schema, &merger->inputs[number], routes, err);
}

static bool route_to_shards(struct survey *survey, size_t number, uint32_t *routes, struct error *err)
{
    const struct output_schema *schema = &survey->merger->schema;
    const struct input *input = &survey->merger->inputs[number];
    for (size_t row = 0; row < input->row_count; row++)
        routes[row] = routes_get(&survey->routing->routes[number], row);
    return schema->partitions.kind == PARTITIONING_HASHED
               ? partition_by_hash(survey->routing, schema, input, routes, err)
               : partition_by_range(survey->routing, schema, input, routes, err);
}

static bool route_input(void *context, struct pool_item *item, struct error *err)
{
    struct survey *survey = context;
    size_t number = survey->first + item->index;
    struct input *input = &survey->merger->inputs[number];
    item->value = mem_resize(NULL, input->row_count, sizeof(uint32_t));
    return fetch_open_input(survey->merger, input, err) && survey->route(survey, number, item->value, err) &&
           fetch_leave_input(survey->merger, input, err);
}

static void discard_routes(void *context, void *routes)
{
    (void)context;
    mem_free(routes);
}

/* Counts an input's rows into the shards. Most inputs lie inside one chunk, and then need no memory for each row. */
static bool keep_routes(void *context, struct pool_item *item, struct error *err)
{
    struct survey *survey = context;
    struct routing *routing = survey->routing;
    const uint32_t *by_row = item->value;
    size_t number = survey->first + item->index, row_count = survey->merger->inputs[number].row_count;
    struct routes routes = {.common = row_count > 0 ? by_row[0] : ROUTE_NOWHERE};
    bool are_alike = row_count == 0 || memcmp(by_row, by_row + 1, (row_count - 1) * sizeof *by_row) == 0;
    for (size_t row = 0, step = are_alike ? row_count : 1; row < row_count; row += step) {
        if (by_row[row] != ROUTE_NOWHERE) {
            routing->shards[by_row[row]].row_count += (int64_t)step;
            routes.row_count += step;
        }
    }
    routing->routes[number] = routes;
    survey->merger->inputs[number].only_shard = are_alike ? routes.common : ROUTE_NOWHERE;
    routing->offsets[number] = are_alike ? SIZE_MAX : survey->by_rows.size;
    if (!are_alike)
        buffer_add(&survey->by_rows, by_row, row_count * sizeof *by_row);
    mem_free(item->value);
    item->value = NULL;
    return merger_use_scratch(survey->merger, 0, err);
}

static bool lay_out_shards(struct routing *routing, struct error *err)
{
    routing->shard_count = 0;
    for (size_t i = 0; i < routing->chunks.count; i++) {
        struct target_chunk *chunk = &routing->chunks.items[i];
        chunk->first_shard = (uint32_t)routing->shard_count;
        chunk->reciprocal = reciprocal_of_shard_count(chunk->shard_count);
        routing->shard_count += chunk->shard_count;
        if (routing->shard_count > ROUTING_MAX_SHARDS)
            return error_set(err, ERROR_LIMIT, "the task would write more than %d partitions", ROUTING_MAX_SHARDS);
    }
    routing->shards = arena_alloc(&routing->arena, routing->shard_count, sizeof *routing->shards);
    for (uint32_t i = 0; i < routing->chunks.count; i++)
        for (uint32_t shard = 0; shard < routing->chunks.items[i].shard_count; shard++)
            routing->shards[routing->chunks.items[i].first_shard + shard].chunk = i;
    return true;
}

/* What surveying one input takes at most: its rows' state, and its heaviest column for each that is held at once. */
static double survey_bytes(const struct merger *merger, const struct input *input)
{
    const struct partition_rule *rule = &merger->schema.partitions;
    size_t at_once = rule->kind == PARTITIONING_HASHED || merger->schema.filter != NULL ? 1 : 0;
    if (rule->kind == PARTITIONING_RANGE)
        at_once = rule->dimension_count + 1;
    size_t row_bytes = SURVEY_ROW_BYTES + (rule->kind != PARTITIONING_DYNAMIC ? HASH_ROW_BYTES : 0);
    return (double)(input->row_count * row_bytes) + (double)at_once * (double)input->column_bytes +
           (input->stays_open ? 0 : (double)input->header_bytes);
}

/* Surveys get half of the room, and leave the other to the sample of keys; a single one may go beyond. */
static bool choose_window(const struct merger *merger, size_t *window, struct error *err)
{
    const struct input *largest = merger->inputs;
    double most_bytes = 1;
    for (size_t i = 0; i < merger->fetched_count; i++) {
        if (survey_bytes(merger, &merger->inputs[i]) > most_bytes) {
            largest = &merger->inputs[i];
            most_bytes = survey_bytes(merger, largest);
        }
    }
    if (merger->fetched_count > 0 && !merger_check_memory(merger, most_bytes, "reading it", err))
        return error_wrap(err, "segment %s", largest->id);
    double fitting = merger_room_bytes(merger) / 2 / most_bytes;
    *window = fetch_window(merger, (size_t)MAX_OF(MIN_OF(fitting, 2 * pool_threads(merger->pool)), 1));
    return true;
}

static bool run_survey(struct survey *survey, struct error *err)
{
    struct merger *merger = survey->merger;
    struct routing *routing = survey->routing;
    const struct pool_stage stages[] = {{.run = route_input, .stats = &merger->stats[MERGE_STAGE_DECODE]},
                                        {.run = keep_routes, .ordered = true}};
    struct pipeline pipeline = {
        .stages = stages,
        .stage_count = COUNT_OF(stages),
        .context = survey,
        .item_count = merger->fetched_count - survey->first,
        .window = routing->survey_window,
        .discard = discard_routes,
    };
    bool ok = merger_run(merger, MERGE_STAGE_DECODE, &pipeline, err);
    buffer_free(&routing->by_rows);
    routing->by_rows = survey->by_rows;
    for (size_t i = 0; ok && i < merger->fetched_count; i++)
        if (routing->offsets[i] != SIZE_MAX)
            routing->routes[i].by_row = (const void *)(routing->by_rows.data + routing->offsets[i]);
    return ok;
}

/* With many chunks, the shards may be within the limit only if the empty chunks get one each. */
bool routing_knows_shards(const struct routing *routing, const struct merger *merger)
{
    const struct partition_rule *rule = &merger->schema.partitions;
    return rule->kind == PARTITIONING_DYNAMIC ||
           (rule->bucket_count > 0 && (double)rule->bucket_count * (double)routing->chunks.count <= ROUTING_MAX_SHARDS);
}

/* Of each chunk, into which the first pass sends its rows. */
static uint32_t count_first_shards(const struct routing *routing, const struct merger *merger)
{
    return routing_knows_shards(routing, merger) ? (uint32_t)MAX_OF(merger->schema.partitions.bucket_count, 1) : 1;
}

static bool begin_routes(struct routing *routing, const struct merger *merger, struct error *err)
{
    routing->routes = arena_alloc(&routing->arena, merger->input_count, sizeof *routing->routes);
    routing->offsets = arena_alloc(&routing->arena, merger->input_count, sizeof *routing->offsets);
    routing->column_bytes =
        arena_alloc(&routing->arena, output_schema_column_count(&merger->schema), sizeof *routing->column_bytes);
    routing->by_rows = (struct buffer){.pager = merger->pager};
    for (size_t i = 0; i < routing->chunks.count; i++)
        routing->chunks.items[i].shard_count = count_first_shards(routing, merger);
    return lay_out_shards(routing, err);
}

bool routing_add_inputs(struct routing *routing, struct merger *merger, struct error *err)
{
    if ((routing->routes == NULL && !begin_routes(routing, merger, err)) ||
        !choose_window(merger, &routing->survey_window, err))
        return false;
    struct survey survey = {routing, merger,
                            count_first_shards(routing, merger) > 1 ? route_to_buckets : route_to_chunks,
                            routing->routed_count, .by_rows = routing->by_rows};
    routing->by_rows = (struct buffer){0};
    if (!run_survey(&survey, err))
        return false;
    routing->routed_count = merger->fetched_count;
    weigh_column_order(merger, routing->column_bytes);

    merger->progress.rows_filtered = merger->progress.rows_in += survey.visible_row_count;
    for (struct target_chunk *chunk = routing->chunks.items; chunk < routing->chunks.items + routing->chunks.count;
         chunk++) {
        chunk->row_count = 0;
        for (uint32_t i = 0; i < chunk->shard_count; i++)
            chunk->row_count += routing->shards[chunk->first_shard + i].row_count;
        merger->progress.rows_filtered -= chunk->row_count;
    }
    return true;
}

void routing_forget_inputs(struct routing *routing, struct merger *merger)
{
    routing_drop_routes(routing);
    routing->routed_count = 0;
    merger->progress.rows_in = merger->progress.rows_filtered = 0;
    merger->retimed_rows = 0;
}

bool routing_assign(struct routing *routing, struct merger *merger, struct error *err)
{
    routing->keeps_keys = partition_keeps_keys(merger);
    if (!routing_add_inputs(routing, merger, err))
        return false;
    struct survey survey = {routing, merger, route_to_shards, .by_rows.pager = merger->pager};
    if (!routing_knows_shards(routing, merger) &&
        (!partition_plan(routing, merger, err) || !lay_out_shards(routing, err) || !run_survey(&survey, err)))
        return false;
    merger_advance(merger, SHARE_OF_ROUTE);
    return true;
}

void routing_drop_routes(struct routing *routing)
{
    buffer_free(&routing->by_rows);
    routing->routes = NULL;
}

void routing_free(struct routing *routing)
{
    routing_drop_routes(routing);
    mem_free(routing->chunks.items);
    arena_free(&routing->arena);
}
