#include "coordinator/plan/schedule/fair_queue.h"

#include <math.h>

/* The account of all datasources keeps a floor under the others. Without it, one that had been idle for a month would
 * be owed a month of every slot. */
static double floor_ms(const struct history *history)
{
    return history_account(history, "").slot_ms;
}

static double account_ms(const struct history *history, const struct planned_datasource *source)
{
    return fmax(history_account(history, source->summary.name).slot_ms, floor_ms(history));
}

static bool has_queue(const struct planned_datasource *source, bool shadow)
{
    return source->backlog->due_count > 0 && source->context.policy->shadow == shadow;
}

static bool goes_before(const struct fair_queue_entry *a, const struct fair_queue_entry *b)
{
    if (a->slot_ms != b->slot_ms)
        return a->slot_ms < b->slot_ms;
    float a_score = a->cursor.due.score;
    float b_score = b->cursor.due.score;
    return a_score != b_score ? a_score > b_score : a->source < b->source;
}

static void sift_down(struct fair_queue *queue, size_t at)
{
    struct fair_queue_entry moving = queue->heap[at];
    for (size_t child = 2 * at + 1; child < queue->count; at = child, child = 2 * at + 1) {
        if (child + 1 < queue->count && goes_before(&queue->heap[child + 1], &queue->heap[child]))
            child++;
        if (!goes_before(&queue->heap[child], &moving))
            break;
        queue->heap[at] = queue->heap[child];
    }
    queue->heap[at] = moving;
}

/* The same for every datasource, so that slots are shared evenly from moment to moment, not only in the long run. */
static double choose_quantum_ms(const struct history *history)
{
    double quantum_ms = (double)MINUTE_MS;
    for (size_t i = 0; i < history->speeds.count; i++)
        quantum_ms = MAX_OF(quantum_ms, history->speeds.items[i].mean_ms);
    return quantum_ms;
}

static void charge_entry(const struct fair_queue *queue, struct fair_queue_entry *entry, int32_t slots)
{
    entry->slot_ms += slots * queue->quantum_ms / entry->source->context.policy->weight;
}

struct fair_queue fair_queue_begin(const struct whole_plan *plan, bool shadow)
{
    const struct history *history = plan->summary.input.history;
    struct fair_queue queue = {.heap = mem_alloc(plan->summary.datasource_count, sizeof *queue.heap),
                               .quantum_ms = choose_quantum_ms(history)};
    for (size_t i = 0; i < plan->summary.datasource_count; i++) {
        const struct planned_datasource *source = &plan->sources[i];
        if (!has_queue(source, shadow))
            continue;
        struct fair_queue_entry *entry = &queue.heap[queue.count++];
        *entry = (struct fair_queue_entry){source, source->backlog->first, account_ms(history, source)};
        charge_entry(&queue, entry, source_slots_used(source));
        /* A task that has ended holds no slot, but its time is not in the account until it is settled. */
        for (size_t k = 0; k < source->context.tasks.count; k++) {
            const struct task_record *task = source->context.tasks.items[k].task;
            if (task != NULL && task->state == TASK_FINISHED)
                entry->slot_ms += task_slot_ms(task) / source->context.policy->weight;
        }
    }
    for (size_t i = queue.count / 2; i-- > 0;)
        sift_down(&queue, i);
    return queue;
}

const struct fair_queue_entry *fair_queue_peek(const struct fair_queue *queue)
{
    return queue->count > 0 ? &queue->heap[0] : NULL;
}

void fair_queue_take(struct fair_queue *queue, int32_t slots)
{
    struct fair_queue_entry *entry = &queue->heap[0];
    charge_entry(queue, entry, slots);
    if (!backlog_advance(entry->source->backlog, &entry->cursor))
        fair_queue_drop(queue);
    else
        sift_down(queue, 0);
}

void fair_queue_drop(struct fair_queue *queue)
{
    queue->heap[0] = queue->heap[--queue->count];
    sift_down(queue, 0);
}

void fair_queue_free(struct fair_queue *queue)
{
    mem_free(queue->heap);
}

static void put_slot_ms(struct history *history, const char *datasource, double slot_ms)
{
    struct account account = history_account(history, datasource);
    account.slot_ms = slot_ms;
    history_put_account(history, &account);
}

void fair_queue_charge(const struct whole_plan *plan, const struct planned_datasource *source, double slot_ms,
                       struct history *history)
{
    const char *name = source->summary.name;
    double charged_ms = history_account(history, name).slot_ms + slot_ms / source->context.policy->weight;
    double least_ms = fmax(charged_ms, floor_ms(history));
    put_slot_ms(history, name, least_ms);
    for (size_t i = 0; i < plan->summary.datasource_count; i++) {
        if (source_wants_slots(plan, &plan->sources[i]))
            least_ms = fmin(least_ms, account_ms(history, &plan->sources[i]));
    }
    put_slot_ms(history, "", least_ms);
}
