#include "coordinator/plan/runners.h"

#include "compactor/merge/merge.h"
#include "segment/release.h"

enum {
    RUNNER_DRUID,
    RUNNER_EMBEDDED,
    RUNNER_WORKER,
};

bool runner_in_sandbox(const struct plan_input *input)
{
    return input->catalog->sandbox && input->config->overlord.url_count == 0;
}

static int release_of(const struct plan_input *input)
{
    return input->cluster != NULL ? input->cluster->release : 0;
}

static const char *why_not_druid(const struct plan_input *input)
{
    return input->config->overlord.url_count == 0 ? "no Overlord is configured; set overlord.urls" : NULL;
}

static const char *why_not_publish(const struct plan_input *input)
{
    bool is_untested = input->cluster != NULL && !release_is_tested(input->cluster->release);
    if (is_untested && !input->config->embedded.allow_untested_druid)
        return "publishing has not been tested on this release of Druid; set embedded.allowUntestedDruid to try it";
    return NULL;
}

static const char *why_not_worker(const struct plan_input *input)
{
    const char *why = why_not_druid(input);
    return why != NULL ? why : why_not_publish(input);
}

static const char *why_not_embedded(const struct plan_input *input)
{
    const struct config *config = input->config;
    if (config->deep_storage.type == STORAGE_NONE)
        return "it has nowhere to write; set deepStorage";
    if (runner_in_sandbox(input))
        return NULL;
    if (config->overlord.url_count == 0)
        return "outside a sandbox it publishes through the Overlord; set overlord.urls";
    return why_not_publish(input);
}

static const char *why_merge_declines(const struct plan_input *input, const struct age_rule *age_rule, int64_t segments,
                                      int64_t fetched_bytes)
{
    if (age_rule->merge_declines != NULL)
        return age_rule->merge_declines;
    if (age_rule->wanted->has_filter && release_lacks(release_of(input), DRUID_THREE_VALUED_FILTERS))
        return "before Druid 32, filters may be two-valued, and keep nulls that its own would drop";
    if (segments > MERGE_MAX_INPUTS)
        return "it has more segments than one merge can open";
    if (fetched_bytes > input->config->embedded.scratch_bytes)
        return "its segments are larger than embedded.scratchSize";
    return NULL;
}

static const char *why_embedded_declines(const struct plan_input *input, const struct age_rule *age_rule,
                                         int64_t segments, int64_t bytes)
{
    /* Where the config drops enough, it needs no room for all the inputs. Only their headers can tell. */
    bool keeps_all_fetched =
        input->config->deep_storage.type == STORAGE_S3 && !compaction_spec_may_drop(&age_rule->wanted->spec);
    return why_merge_declines(input, age_rule, segments, keeps_all_fetched ? bytes : 0);
}

const struct runner_traits runner_table[RUNNER_COUNT] = {
    [RUNNER_DRUID] = {.name = "druid",
                      .is_druids = true,
                      .max_priority = INT32_MAX,
                      .assumed_fixed_ms = 30000,
                      .assumed_bytes_per_ms = 1000,
                      .why_not = why_not_druid},
    [RUNNER_EMBEDDED] = {.name = "embedded",
                         .is_local = true,
                         .max_priority = LOCK_STREAMING_PRIORITY - 1,
                         .assumed_fixed_ms = 2000,
                         .assumed_bytes_per_ms = 10000,
                         .why_not = why_not_embedded,
                         .why_declines = why_embedded_declines},
    [RUNNER_WORKER] = {.name = "worker",
                       .shares_slots = true,
                       .needs_extension = true,
                       .max_priority = LOCK_STREAMING_PRIORITY - 1,
                       .assumed_fixed_ms = 30000,
                       .assumed_bytes_per_ms = 10000,
                       .why_not = why_not_worker,
                       .why_declines = why_merge_declines},
};

const struct runner_traits *runner_find(const char *name)
{
    for (size_t i = 0; i < RUNNER_COUNT; i++) {
        if (text_equal(name, runner_table[i].name))
            return &runner_table[i];
    }
    return NULL;
}

const struct runner_traits *runner_fallback(const struct plan_input *input, const struct runner_traits *runner)
{
    return !runner->is_druids && !runner_in_sandbox(input) ? &runner_table[RUNNER_DRUID] : NULL;
}

const struct runner_traits *runner_choose(const struct plan_input *input, const struct policy *policy)
{
    const struct runner_traits *runner = runner_find(policy->runner);
    if (runner == NULL)
        return &runner_table[runner_in_sandbox(input) ? RUNNER_EMBEDDED : RUNNER_DRUID];
    const struct runner_traits *fallback = runner_fallback(input, runner);
    bool hands_over = fallback != NULL && runner->why_not(input) != NULL && fallback->why_not(input) == NULL;
    return hands_over ? fallback : runner;
}

bool runner_can_minor(const struct plan_input *input, const struct runner_traits *runner)
{
    int release = release_of(input);
    if (release == 0 && input->catalog->has_indexing_states)
        release = release_first_with(DRUID_INDEXING_STATES);
    return !runner->is_druids || release_has(release, DRUID_MINOR_TASKS);
}

bool runner_output_is_unloadable(const struct plan_input *input)
{
    const struct storage_options *storage = &input->config->deep_storage;
    if (storage->type != STORAGE_S3 || storage->zip || storage->allow_unzipped)
        return false;
    return input->cluster != NULL && release_lacks(input->cluster->release, DRUID_UNZIPPED_S3);
}

struct druid_limit runner_find_limit(const struct plan_input *input, const struct runner_traits *runner,
                                     const struct age_rule *age_rule)
{
    struct druid_limit limit = druid_limit_of_release(age_rule->wanted, release_of(input));
    if (limit.hold != HOLD_NONE || !runner->is_druids)
        return limit;
    return druid_limit_of_task(age_rule->wanted, &age_rule->task, release_of(input));
}

const char *runner_find_datasource(const struct config *config, const char *runner_name)
{
    for (size_t i = 0; i < config->policy_count; i++) {
        if (config->policies[i].problem == NULL && text_equal(config->policies[i].runner, runner_name))
            return config->policies[i].datasource;
    }
    return NULL;
}

bool runner_is_listed(const struct plan_input *input, const struct runner_traits *runner)
{
    return !runner->needs_extension || runner_find_datasource(input->config, runner->name) != NULL;
}

bool runner_is_ready(const struct plan_input *input, const struct runner_traits *runner)
{
    return runner->why_not(input) == NULL && (input->cluster != NULL || runner_in_sandbox(input));
}
