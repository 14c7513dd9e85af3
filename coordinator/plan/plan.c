#include "coordinator/plan/plan.h"

#include "common/pool.h"
#include "coordinator/plan/forecast.h"
#include "coordinator/plan/schedule/fair_queue.h"

#include <string.h>

enum {
    /* With fewer segments than this to lay out anew, starting threads costs more than it saves. */
    PARALLEL_SEGMENTS = 20000,
    /* So many datasources may be under way, and one large datasource then holds up no other. */
    WINDOW_SOURCES = 256,
};

struct build {
    struct whole_plan *plan;
    const struct plan *previous;
    struct claim_list tasks;
    struct claim_list locks;
};

/* NULL, for a list that has ended, comes last. */
static int compare_names(const char *a, const char *b)
{
    return a == NULL ? 1 : b == NULL ? -1 : strcmp(a, b);
}

/* Every datasource that has used rows, a config, or both. */
static void list_sources(struct whole_plan *plan)
{
    const struct catalog *catalog = plan->summary.input.catalog;
    const struct config *config = plan->summary.input.config;
    size_t most = catalog->snapshot_count + config->policy_count;
    const struct datasource_plan **summaries =
        (const struct datasource_plan **)arena_alloc(&plan->arena, most, sizeof *summaries);
    plan->sources = arena_alloc(&plan->arena, most, sizeof *plan->sources);
    size_t count = 0;
    for (size_t s = 0, p = 0; s < catalog->snapshot_count || p < config->policy_count; count++) {
        int order = compare_names(s < catalog->snapshot_count ? catalog->snapshots[s]->datasource : NULL,
                                  p < config->policy_count ? config->policies[p].datasource : NULL);
        struct datasource_plan *summary = &plan->sources[count].summary;
        if (order <= 0) {
            summary->name = catalog->snapshots[s]->datasource;
            summary->snapshot = catalog->snapshots[s++];
        }
        if (order >= 0) {
            summary->name = config->policies[p].datasource;
            summary->policy = &config->policies[p++];
        }
        summaries[count] = summary;
    }
    plan->summary.datasources = summaries;
    plan->summary.datasource_count = count;
}

static const struct planned_datasource *previous_source(const struct build *build,
                                                        const struct planned_datasource *source)
{
    return build->previous != NULL ? plan_source(plan_find(build->previous, source->summary.name)) : NULL;
}

static void summarise(struct planned_datasource *source)
{
    struct datasource_plan *summary = &source->summary;
    summary->oldest_due_ms = source->backlog->oldest_due_ms;
    for (size_t i = 0; i < VERDICT_COUNT; i++) {
        summary->by_verdict[i] = source->backlog->by_verdict[i];
        summary->total.intervals += summary->by_verdict[i].intervals;
        summary->total.segments += summary->by_verdict[i].segments;
        summary->total.bytes = bytes_sum(summary->total.bytes, summary->by_verdict[i].bytes);
    }
    summary->interval_count = (size_t)summary->total.intervals;
}

static bool plan_one_source(void *argument, struct pool_item *item, struct error *err)
{
    (void)err;
    const struct build *build = argument;
    const struct plan_input *input = &build->plan->summary.input;
    struct planned_datasource *source = &build->plan->sources[item->index];
    const struct planned_datasource *before = previous_source(build, source);
    struct datasource_context *context = &source->context;
    *context = datasource_context_gather(input, source->summary.name, build->tasks, build->locks);
    if (source->summary.snapshot != NULL)
        context->layout = layout_build(source->summary.snapshot, context->policy, input->now_ms,
                                       before != NULL ? before->context.layout : NULL);
    bool same_ground =
        before != NULL && before->context.layout == context->layout && build->previous->input.config == input->config;
    source->backlog = backlog_build(context, same_ground ? before->backlog : NULL);
    summarise(source);
    return true;
}

static bool is_worth_threads(const struct build *build)
{
    const struct plan *plan = &build->plan->summary;
    size_t segments = 0;
    size_t changed = 0;
    for (size_t i = 0; i < plan->datasource_count; i++) {
        const struct snapshot *snapshot = plan->datasources[i]->snapshot;
        const struct planned_datasource *before = previous_source(build, &build->plan->sources[i]);
        if (snapshot != NULL && (before == NULL || before->summary.snapshot != snapshot ||
                                 build->previous->input.config != plan->input.config)) {
            segments += snapshot->segment_count;
            changed++;
        }
    }
    return changed > 1 && segments >= PARALLEL_SEGMENTS;
}

static void plan_sources(struct whole_plan *plan, const struct plan *previous, unsigned threads)
{
    const struct plan_input *input = &plan->summary.input;
    struct build build = {plan, previous, claims_of_tasks(input, &plan->arena), claims_of_locks(input, &plan->arena)};
    size_t count = plan->summary.datasource_count;
    struct error unused;
    if (threads == 1 || !is_worth_threads(&build)) {
        for (size_t i = 0; i < count; i++)
            plan_one_source(&build, &(struct pool_item){.index = i}, &unused);
        return;
    }
    struct pool_stage stage = {.run = plan_one_source};
    struct pipeline pipeline = {.stages = &stage,
                                .stage_count = 1,
                                .context = &build,
                                .item_count = count,
                                .window = MIN_OF(count, WINDOW_SOURCES)};
    struct pool *pool = pool_new(threads);
    pool_run(pool, &pipeline, &unused);
    pool_free(pool);
}

/* What is in shadow never starts, so it ranks last. */
static void fill_ranks(struct whole_plan *plan)
{
    for (size_t i = 0; i < plan->summary.datasource_count; i++) {
        struct planned_datasource *source = &plan->sources[i];
        if (source->backlog->due_count > 0)
            source->ranks = arena_alloc(&plan->arena, source->summary.interval_count, sizeof *source->ranks);
    }
    plan->ranking = arena_alloc(&plan->arena, plan->summary.due_count, sizeof *plan->ranking);
    uint32_t ranked_count = 0;
    for (int shadow = 0; shadow <= 1; shadow++) {
        struct fair_queue queue = fair_queue_begin(plan, shadow);
        for (const struct fair_queue_entry *entry; (entry = fair_queue_peek(&queue)) != NULL;) {
            const struct due_interval *due = &entry->cursor.due;
            plan->ranking[ranked_count++] =
                (struct ranked){(uint32_t)(entry->source - plan->sources), due->task_interval};
            entry->source->ranks[due->task_interval] = ranked_count;
            fair_queue_take(&queue, due->slots);
        }
        fair_queue_free(&queue);
    }
}

void plan_rank(const struct whole_plan *shared)
{
    struct whole_plan *plan = (struct whole_plan *)shared;
    pthread_mutex_lock(&plan->ranking_mutex);
    if (plan->ranking == NULL)
        fill_ranks(plan);
    pthread_mutex_unlock(&plan->ranking_mutex);
}

static int64_t next_pause_end_ms(const struct plan_input *input)
{
    struct valid_until valid_until = valid_until_at(input->now_ms);
    for (size_t i = 0; i < input->history->accounts.count; i++)
        valid_until_note(&valid_until, input->history->accounts.items[i].pause.until_ms);
    return valid_until.valid_until_ms;
}

static void list_runners(struct whole_plan *plan)
{
    struct runner_status *runners = arena_alloc(&plan->arena, RUNNER_COUNT, sizeof *runners);
    for (size_t i = 0; i < RUNNER_COUNT; i++) {
        if (!runner_is_listed(&plan->summary.input, &runner_table[i]))
            continue;
        const char *why_not = runner_table[i].why_not(&plan->summary.input);
        runners[plan->summary.runner_count++] = (struct runner_status){runner_table[i].name, why_not == NULL, why_not};
    }
    plan->summary.runners = runners;
}

const struct plan *plan_build(const struct plan_input *input, const struct plan *previous, unsigned threads)
{
    struct whole_plan *plan = mem_alloc(1, sizeof *plan);
    struct plan *summary = &plan->summary;
    summary->input = (struct plan_input){config_retain(input->config), catalog_retain(input->catalog),
                                         history_retain(input->history),
                                         input->cluster != NULL ? cluster_retain(input->cluster) : NULL, input->now_ms};
    pthread_mutex_init(&plan->ranking_mutex, NULL);
    list_runners(plan);
    plan->slots = slots_count(input);
    summary->slots_total = plan->slots.total;
    summary->slots_used = slots_used(&plan->slots);

    list_sources(plan);
    plan_sources(plan, previous, threads);
    summary->valid_until_ms = next_pause_end_ms(input);
    for (size_t i = 0; i < summary->datasource_count; i++) {
        summary->valid_until_ms = MIN_OF(summary->valid_until_ms, plan->sources[i].backlog->valid_until.valid_until_ms);
        summary->due_count += plan->sources[i].backlog->due_count;
        source_add_notes(plan, &plan->sources[i]);
    }
    forecast_fill(plan);
    return summary;
}

const struct plan *plan_retain(const struct plan *plan)
{
    refcount_retain(&plan_whole(plan)->refs);
    return plan;
}

void plan_release(const struct plan *summary)
{
    if (summary == NULL || !refcount_release(&plan_whole(summary)->refs))
        return;
    struct whole_plan *plan = (struct whole_plan *)summary;
    for (size_t i = 0; i < summary->datasource_count; i++) {
        backlog_release(plan->sources[i].backlog);
        layout_release(plan->sources[i].context.layout);
        datasource_context_free(&plan->sources[i].context);
    }
    config_release(summary->input.config);
    catalog_release(summary->input.catalog);
    history_release(summary->input.history);
    cluster_release(summary->input.cluster);
    pthread_mutex_destroy(&plan->ranking_mutex);
    arena_free(&plan->arena);
    mem_free(plan);
}
