#include "coordinator/plan/schedule/fair_queue.h"

#include <math.h>

/* The account of all datasources keeps a floor under the others. Without it, one that had been idle for a month would
 * be owed a month of every slot. */
static double floor_ms(const struct history *history)
{
    return history_account(history, "").slot_ms;
}

static double account_ms(const struct history *history, const struct source *source)
{
    return fmax(history_account(history, source->summary.name).slot_ms, floor_ms(history));
}

static bool has_turns(const struct source *source, bool shadow)
{
    return source->backlog->due_count > 0 && source->situation.policy->shadow == shadow;
}

static bool goes_before(const struct turn *a, const struct turn *b)
{
    if (a->slot_ms != b->slot_ms)
        return a->slot_ms < b->slot_ms;
    float a_score = a->source->backlog->due[a->position].score;
    float b_score = b->source->backlog->due[b->position].score;
    return a_score != b_score ? a_score > b_score : a->source < b->source;
}

static void sift_down(struct turns *turns, size_t at)
{
    struct turn moving = turns->heap[at];
    for (size_t child = 2 * at + 1; child < turns->count; at = child, child = 2 * at + 1) {
        if (child + 1 < turns->count && goes_before(&turns->heap[child + 1], &turns->heap[child]))
            child++;
        if (!goes_before(&turns->heap[child], &moving))
            break;
        turns->heap[at] = turns->heap[child];
    }
    turns->heap[at] = moving;
}

/* The same for every datasource, so that slots are shared evenly from moment to moment, not only in the long run. */
static double choose_quantum_ms(const struct history *history)
{
    double quantum_ms = (double)MINUTE_MS;
    for (size_t i = 0; i < history->speeds.count; i++)
        quantum_ms = MAX_OF(quantum_ms, history->speeds.items[i].mean_ms);
    return quantum_ms;
}

static void charge_turn(const struct turns *turns, struct turn *turn, int32_t slots)
{
    turn->slot_ms += slots * turns->quantum_ms / turn->source->situation.policy->weight;
}

struct turns turns_begin(const struct whole_plan *plan, bool shadow)
{
    const struct history *history = plan->summary.input.history;
    struct turns turns = {.heap = mem_alloc(plan->summary.datasource_count, sizeof *turns.heap),
                          .quantum_ms = choose_quantum_ms(history)};
    for (size_t i = 0; i < plan->summary.datasource_count; i++) {
        const struct source *source = &plan->sources[i];
        if (!has_turns(source, shadow))
            continue;
        struct turn *turn = &turns.heap[turns.count++];
        *turn = (struct turn){.source = source, .slot_ms = account_ms(history, source)};
        charge_turn(&turns, turn, source_slots_used(source));
        /* A task that has ended holds no slot, but its time is not in the account until it is settled. */
        for (size_t k = 0; k < source->situation.tasks.count; k++) {
            const struct task_record *task = source->situation.tasks.items[k].task;
            if (task != NULL && task->state == TASK_FINISHED)
                turn->slot_ms += task_slot_ms(task) / source->situation.policy->weight;
        }
    }
    for (size_t i = turns.count / 2; i-- > 0;)
        sift_down(&turns, i);
    return turns;
}

const struct turn *turns_peek(const struct turns *turns)
{
    return turns->count > 0 ? &turns->heap[0] : NULL;
}

void turns_take(struct turns *turns, int32_t slots)
{
    struct turn *turn = &turns->heap[0];
    charge_turn(turns, turn, slots);
    if (++turn->position == turn->source->backlog->due_count)
        turns_drop(turns);
    else
        sift_down(turns, 0);
}

void turns_drop(struct turns *turns)
{
    turns->heap[0] = turns->heap[--turns->count];
    sift_down(turns, 0);
}

void turns_free(struct turns *turns)
{
    free(turns->heap);
}

static void put_slot_ms(struct history *history, const char *datasource, double slot_ms)
{
    struct account account = history_account(history, datasource);
    account.slot_ms = slot_ms;
    history_put_account(history, &account);
}

void turns_charge(const struct whole_plan *plan, const struct source *source, double slot_ms, struct history *history)
{
    const char *name = source->summary.name;
    double charged_ms = history_account(history, name).slot_ms + slot_ms / source->situation.policy->weight;
    double least_ms = fmax(charged_ms, floor_ms(history));
    put_slot_ms(history, name, least_ms);
    for (size_t i = 0; i < plan->summary.datasource_count; i++) {
        if (source_wants_slots(plan, &plan->sources[i]))
            least_ms = fmin(least_ms, account_ms(history, &plan->sources[i]));
    }
    put_slot_ms(history, "", least_ms);
}
