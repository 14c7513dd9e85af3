#include "coordinator/plan/verdict/datasource_context.h"

#include "common/search.h"

#include <inttypes.h>
#include <string.h>

enum {
    WANTED_DIGITS = 32
};

/* The first half tells what a task makes, so that a change there makes the task pointless. The second half covers all
 * else that an operator may change to get a failing task through, so that a change there lifts a quarantine. */
static struct digest hash_config(const struct datasource_context *context, const struct age_rule *age_rule)
{
    const struct policy *policy = context->policy;
    const struct config *config = context->input->config;
    struct digest hash =
        digest_printf("%s %s %" PRId32 " %" PRId32 " %" PRId64 " %d %" PRId64 " %" PRId64, age_rule->hash.hex,
                      policy->runner != NULL ? policy->runner : "", policy->minor_below_percent, policy->max_attempts,
                      policy->timeout_ms, (int)config->deep_storage.type, config->embedded.memory_bytes,
                      config->embedded.scratch_bytes);
    /* Only where it is set, so that the hashes which a ledger has from before this key still hold. */
    if (policy->max_dropped_percent < 100)
        hash = digest_printf("%s %.17g", hash.hex, policy->max_dropped_percent);
    memcpy(hash.hex, age_rule->wanted->fingerprint.hex, WANTED_DIGITS);
    return hash;
}

struct digest datasource_context_config_hash(const struct datasource_context *context,
                                             const struct task_interval *task_interval)
{
    return hash_config(context, task_interval_age_rule(context, task_interval));
}

struct digest datasource_context_storage_hash(const struct datasource_context *context)
{
    const struct storage_options *storage = &context->input->config->deep_storage;
    const char *const texts[] = {context->policy->runner, storage->directory, storage->bucket,        storage->base_key,
                                 storage->endpoint,       storage->sse,       storage->sse_kms_key_id};
    struct digest hash =
        digest_printf("%d %d %d", (int)storage->type, storage->allow_other_location, storage->allow_weaker_encryption);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        hash = digest_printf("%s %s", hash.hex, texts[i] != NULL ? texts[i] : "");
    return hash;
}

bool datasource_context_is_current(const struct datasource_context *context, struct digest config_hash)
{
    for (size_t i = 0; i < context->policy->age_rule_count; i++) {
        if (digest_equal(config_hash, hash_config(context, &context->policy->age_rules[i])))
            return true;
    }
    return false;
}

bool datasource_context_wants(const struct datasource_context *context, const struct digest *config_hash)
{
    for (size_t i = 0; i < context->policy->age_rule_count; i++) {
        if (strncmp(context->policy->age_rules[i].wanted->fingerprint.hex, config_hash->hex, WANTED_DIGITS) == 0)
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

/* A merge outlasts the reload that allows what it is held for, so the hash alone does not tell. */
static bool holds_storage(const struct datasource_context *context, const struct interval_status *status)
{
    const struct storage_options *storage = &context->input->config->deep_storage;
    bool is_allowed =
        status->hold == HOLD_OTHER_STORAGE ? storage->allow_other_location : storage->allow_weaker_encryption;
    return !is_allowed && digest_equal(status->config_hash, datasource_context_storage_hash(context));
}

static const struct interval_status *find_datasource_hold(const struct datasource_context *context)
{
    for (size_t i = 0; i < context->status_count; i++) {
        const struct interval_status *status = &context->statuses[i];
        if (hold_traits[status->hold].scope == HOLD_THE_STORAGE && holds_storage(context, status))
            return status;
        if (hold_traits[status->hold].scope != HOLD_THE_DATASOURCE)
            continue;
        for (size_t k = 0; k < context->policy->age_rule_count; k++) {
            if (digest_equal(status->config_hash, hash_config(context, &context->policy->age_rules[k])))
                return status;
        }
    }
    return NULL;
}

static const struct interval_status *find_runner_hold(const struct datasource_context *context)
{
    const struct interval_status *last = NULL;
    for (size_t i = 0; context->runner->needs_extension && i < context->status_count; i++) {
        const struct interval_status *status = &context->statuses[i];
        if (hold_traits[status->hold].scope == HOLD_THE_RUNNER &&
            (last == NULL || status->not_before_ms > last->not_before_ms))
            last = status;
    }
    return last;
}

static int64_t count_tasks_begun(const struct datasource_context *context)
{
    int64_t count = (int64_t)context->tasks.count;
    for (size_t i = 0; i < RUNNER_COUNT; i++) {
        const struct speed *speed =
            history_find_speed(context->input->history, context->datasource, runner_table[i].name);
        count += speed != NULL ? speed->samples : 0;
    }
    return count;
}

struct datasource_context datasource_context_gather(const struct plan_input *input, const char *datasource,
                                                    struct claim_list tasks, struct claim_list locks)
{
    struct datasource_context context = {.input = input, .datasource = datasource};
    context.tasks = claims_on(tasks, datasource);
    context.locks = claims_on(locks, datasource);
    context.statuses =
        history_find_interval_statuses(input->history, datasource, INTERVAL_ETERNITY, &context.status_count);
    const struct policy *policy = config_find_policy(input->config, datasource);
    context.config_problem = policy != NULL ? policy->problem : NULL;
    if (policy == NULL || policy->problem != NULL)
        return context;

    context.policy = policy;
    context.runner = runner_choose(input, policy);
    context.retention = retention_read(input->catalog, datasource);
    context.window = windows_at(policy, input->now_ms);
    context.pause = history_find_pause(input->history, datasource, input->now_ms);
    context.all_pause = history_find_pause(input->history, "", input->now_ms);
    for (size_t i = 0; i < input->history->requests.count; i++)
        context.has_runs = context.has_runs || request_is_run_of(&input->history->requests.items[i], datasource);
    context.rival = find_rival(input->catalog, datasource);
    context.held_by = find_datasource_hold(&context);
    context.runner_held_by = find_runner_hold(&context);
    context.tasks_begun = count_tasks_begun(&context);
    return context;
}

void datasource_context_free(struct datasource_context *context)
{
    mem_free(context->retention.items);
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

static void add_interval_status(struct buffer *out, const struct interval_status *status)
{
    ADD_NUMBERS(out, status->interval.start_ms, status->interval.end_ms, status->failures, status->not_before_ms,
                status->quarantined, status->outcome, status->minor_touched, status->finding != NULL, status->hold);
    const char *const texts[] = {status->config_hash.hex, status->inputs_hash.hex,
                                 status->declined_by != NULL ? status->declined_by : ""};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        buffer_add(out, texts[i], strlen(texts[i]) + 1);
}

static void add_requests(struct buffer *out, const struct datasource_context *context)
{
    ADD_NUMBERS(out, context->pause != NULL ? context->pause->request_id : -1,
                context->all_pause != NULL ? context->all_pause->request_id : -1);
    const struct history *history = context->input->history;
    for (size_t i = 0; context->has_runs && i < history->requests.count; i++) {
        if (request_is_run_of(&history->requests.items[i], context->datasource))
            ADD_NUMBERS(out, history->requests.items[i].id, history->requests.items[i].settled_tasks);
    }
    ADD_NUMBERS(out, 0); /* no request has this id */
}

void datasource_context_add_signature(const struct datasource_context *context, struct buffer *out)
{
    add_claims(out, context->tasks);
    add_claims(out, context->locks);
    ADD_NUMBERS(out, (int64_t)context->status_count, (int64_t)context->retention.count);
    for (size_t i = 0; i < context->status_count; i++)
        add_interval_status(out, &context->statuses[i]);
    for (size_t i = 0; i < context->retention.count; i++) {
        const struct retention_rule *rule = &context->retention.items[i];
        ADD_NUMBERS(out, (intptr_t)rule->type, rule->interval.start_ms, rule->interval.end_ms, rule->include_future);
        buffer_add(out, &rule->period, sizeof rule->period);
    }
    if (context->policy == NULL)
        return;
    add_requests(out, context);
    ADD_NUMBERS(out, context->runner - runner_table, runner_in_sandbox(context->input), context->rival != NULL,
                context->tasks_begun);
    ADD_NUMBERS(out, context->input->cluster != NULL ? context->input->cluster->release : 0);
    for (size_t i = 0; i < RUNNER_COUNT; i++)
        ADD_NUMBERS(out, runner_can_minor(context->input, &runner_table[i]));
}
