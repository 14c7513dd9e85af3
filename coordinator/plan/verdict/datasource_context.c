#include "coordinator/plan/verdict/datasource_context.h"

#include "common/search.h"

#include <inttypes.h>
#include <string.h>

enum {
    WANTED_DIGITS = 32
};

/* The first half tells what a task makes, so that a change there makes the task pointless. The second half covers all
 * else that an operator may change to get a failing task through, so that a change there lifts a quarantine. */
struct digest situation_config_hash(const struct situation *situation, const struct unit *unit)
{
    const struct tier *tier = unit_tier(situation, unit);
    const struct policy *policy = situation->policy;
    const struct config *config = situation->input->config;
    struct digest hash =
        digest_printf("%s %s %" PRId32 " %" PRId32 " %" PRId64 " %d %" PRId64 " %" PRId64, tier->hash.hex,
                      policy->runner != NULL ? policy->runner : "", policy->minor_below_percent, policy->max_attempts,
                      policy->timeout_ms, (int)config->deep_storage.type, config->embedded.memory_bytes,
                      config->embedded.scratch_bytes);
    memcpy(hash.hex, tier->wanted->fingerprint.hex, WANTED_DIGITS);
    return hash;
}

bool situation_wants(const struct situation *situation, const struct digest *config_hash)
{
    for (size_t i = 0; i < situation->policy->tier_count; i++) {
        if (strncmp(situation->policy->tiers[i].wanted->fingerprint.hex, config_hash->hex, WANTED_DIGITS) == 0)
            return true;
    }
    return false;
}

static int compare_with_stored(const void *datasource, const void *config)
{
    return strcmp(datasource, ((const struct stored_config *)config)->datasource);
}

static const struct stored_config *find_rival(const struct catalog *catalog, const char *datasource)
{
    const struct stored_config *configs = catalog->stored_configs;
    size_t count = catalog->stored_config_count;
    for (size_t i = search_lower_bound(datasource, configs, count, sizeof *configs, compare_with_stored);
         i < count && strcmp(configs[i].datasource, datasource) == 0; i++) {
        if (configs[i].active)
            return &configs[i];
    }
    return NULL;
}

static int64_t count_tasks_begun(const struct situation *situation)
{
    int64_t count = (int64_t)situation->tasks.count;
    for (size_t i = 0; i < RUNNER_COUNT; i++) {
        const struct speed *speed =
            history_find_speed(situation->input->history, situation->datasource, runner_table[i].name);
        count += speed != NULL ? speed->samples : 0;
    }
    return count;
}

struct situation situation_gather(const struct plan_input *input, const char *datasource, struct claim_list tasks,
                                  struct claim_list locks)
{
    struct situation situation = {.input = input, .datasource = datasource};
    situation.tasks = claims_on(tasks, datasource);
    situation.locks = claims_on(locks, datasource);
    situation.marks = history_find_marks(input->history, datasource, INTERVAL_ETERNITY, &situation.mark_count);
    const struct policy *policy = config_find_policy(input->config, datasource);
    situation.config_problem = policy != NULL ? policy->problem : NULL;
    if (policy == NULL || policy->problem != NULL)
        return situation;

    situation.policy = policy;
    situation.runner = runner_choose(input, policy);
    situation.retention = retention_read(input->catalog, datasource);
    situation.window = windows_at(policy, input->now_ms);
    situation.paused = history_account(input->history, datasource).paused;
    situation.all_paused = history_account(input->history, "").paused;
    situation.rival = find_rival(input->catalog, datasource);
    situation.tasks_begun = count_tasks_begun(&situation);
    return situation;
}

void situation_free(struct situation *situation)
{
    free(situation->retention.items);
}

/* Takes a list of integers. */
#define ADD_NUMBERS(out, ...) buffer_add(out, (const int64_t[]){__VA_ARGS__}, sizeof((const int64_t[]){__VA_ARGS__}))

static void add_claims(struct buffer *out, struct claim_list claims)
{
    ADD_NUMBERS(out, (int64_t)claims.count);
    for (size_t i = 0; i < claims.count; i++) {
        const struct claim *claim = &claims.items[i];
        ADD_NUMBERS(out, claim->interval.start_ms, claim->interval.end_ms);
        if (claim->lock != NULL)
            ADD_NUMBERS(out, claim->lock->type, claim->lock->has_priority, claim->lock->priority);
        else
            ADD_NUMBERS(out, claim->task != NULL && claim->task->state == TASK_FINISHED);
    }
}

static void add_mark(struct buffer *out, const struct mark *mark)
{
    ADD_NUMBERS(out, mark->interval.start_ms, mark->interval.end_ms, mark->failures, mark->not_before_ms,
                mark->quarantined, mark->outcome, mark->minor_touched, mark->finding != NULL);
    const char *const texts[] = {mark->config_hash.hex, mark->inputs_hash.hex,
                                 mark->declined_by != NULL ? mark->declined_by : ""};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        buffer_add(out, texts[i], strlen(texts[i]) + 1);
}

void situation_add_signature(const struct situation *situation, struct buffer *out)
{
    add_claims(out, situation->tasks);
    add_claims(out, situation->locks);
    ADD_NUMBERS(out, (int64_t)situation->mark_count, (int64_t)situation->retention.count);
    for (size_t i = 0; i < situation->mark_count; i++)
        add_mark(out, &situation->marks[i]);
    for (size_t i = 0; i < situation->retention.count; i++) {
        const struct retention_rule *rule = &situation->retention.items[i];
        ADD_NUMBERS(out, (intptr_t)rule->type, rule->interval.start_ms, rule->interval.end_ms, rule->include_future);
        buffer_add(out, &rule->period, sizeof rule->period);
    }
    if (situation->policy == NULL)
        return;
    ADD_NUMBERS(out, situation->runner - runner_table, runner_in_sandbox(situation->input), situation->paused,
                situation->all_paused, situation->rival != NULL, situation->tasks_begun);
    for (size_t i = 0; i < RUNNER_COUNT; i++)
        ADD_NUMBERS(out, runner_can_minor(situation->input, &runner_table[i]));
}
