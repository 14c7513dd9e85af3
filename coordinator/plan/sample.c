#include "coordinator/plan/sample.h"

#include "coordinator/plan/plan_internal.h"
#include "coordinator/plan/schedule/order.h"

#include <string.h>

/* One datasource's intervals to choose from. */
struct candidates {
    const struct datasource_plan *datasource;
    size_t *items; /* ascending */
    size_t count, capacity;
    size_t largest; /* its place among the items */
    int64_t largest_bytes;
    size_t chosen_count;
};

static const struct task_interval *task_interval_at(struct plan_position position)
{
    return &plan_source(position.datasource)->context.layout->task_intervals[position.index];
}

static struct judgement judge_position(struct plan_position position)
{
    const struct datasource_context *context = &plan_source(position.datasource)->context;
    struct valid_until valid_until = valid_until_at(context->input->now_ms);
    return judge_task_interval(context, task_interval_at(position), &valid_until);
}

/* An unsafe interval has work only if a hold makes it so. Without those, a misspelt filter would pass a gate on losses.
 */
static bool awaits_task(enum verdict verdict, bool takes_recent)
{
    return verdict == VERDICT_UNSAFE || (verdict > VERDICT_EXCLUDED && (takes_recent || verdict != VERDICT_TOO_RECENT));
}

static struct candidates find_candidates(const struct datasource_plan *datasource, struct interval within,
                                         bool takes_recent)
{
    struct candidates found = {.datasource = datasource, .largest_bytes = -1};
    for (size_t i = plan_seek(datasource, within.start_ms);
         i < datasource->interval_count && plan_interval(datasource, i).start_ms < within.end_ms; i++) {
        if (!awaits_task(plan_verdict(datasource, i), takes_recent))
            continue;
        struct judgement judgement = judge_position((struct plan_position){datasource, i});
        if (!judgement.has_work)
            continue;
        if (judgement.work.rewrite_bytes > found.largest_bytes) {
            found.largest = found.count;
            found.largest_bytes = judgement.work.rewrite_bytes;
        }
        *LIST_PUSH(&found) = i;
    }
    return found;
}

static int compare_largest_first(const void *left, const void *right)
{
    const struct candidates *a = left, *b = right;
    if (a->largest_bytes != b->largest_bytes)
        return a->largest_bytes > b->largest_bytes ? -1 : 1;
    return strcmp(a->datasource->name, b->datasource->name);
}

/* After the largest come the newest and the oldest, whose columns are the likeliest to differ. */
static void add_chosen(struct plan_sample *sample, const struct candidates *from)
{
    *LIST_PUSH(sample) = (struct plan_position){from->datasource, from->items[from->largest]};
    size_t wanted = from->chosen_count - 1, others = from->count - 1;
    for (size_t i = 0; i < wanted; i++) {
        size_t place = wanted == 1 ? others - 1 : i * (others - 1) / (wanted - 1);
        *LIST_PUSH(sample) = (struct plan_position){from->datasource, from->items[place + (place >= from->largest)]};
    }
}

struct plan_sample plan_sample(const struct plan *plan, struct sample_query query)
{
    struct plan_sample sample = {0};
    struct candidates *all = mem_alloc(plan->datasource_count, sizeof *all);
    struct interval within = query.interval != NULL ? *query.interval : INTERVAL_ETERNITY;
    size_t count = 0;
    for (size_t i = 0; i < plan->datasource_count; i++) {
        const struct datasource_plan *datasource = plan->datasources[i];
        if (query.datasource != NULL && !text_equal(query.datasource, datasource->name))
            continue;
        all[count] = find_candidates(datasource, within, query.interval != NULL);
        if (all[count].count == 0)
            all[count] = find_candidates(datasource, within, true);
        sample.candidate_count += all[count].count;
        count += all[count].count > 0;
    }
    mem_sort(all, count, sizeof *all, compare_largest_first);

    for (size_t left = MIN_OF(query.size, sample.candidate_count), turn = 0; left > 0 && count > 0; turn++) {
        struct candidates *from = &all[turn % count];
        if (from->chosen_count < from->count) {
            from->chosen_count++;
            left--;
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (all[i].chosen_count > 0)
            add_chosen(&sample, &all[i]);
        else
            sample.skipped_datasources++;
        mem_free(all[i].items);
    }
    mem_free(all);
    return sample;
}

struct task_record *plan_sample_task(struct plan_position position, struct error *err)
{
    struct judgement judgement = judge_position(position);
    struct random random = {0};
    return order_task(&plan_source(position.datasource)->context, task_interval_at(position), &judgement, 1, &random,
                      err);
}
