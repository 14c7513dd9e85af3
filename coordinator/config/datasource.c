#include "coordinator/config/datasource.h"

#include "common/json_writer.h"
#include "compactor/merge/merge.h"
#include "coordinator/config/combination.h"
#include "coordinator/config/lossy_keys.h"
#include "coordinator/config/suggest.h"
#include "coordinator/config/tables.h"
#include "segment/lock.h"

#include <string.h>

enum {
    EVERY_DAY = 0x7f
};

/* One datasource on its way from a document to a policy. */
struct policy_draft {
    struct option_reader reader; /* gives no warnings, because it reads keys that were checked before they merged */
    const struct option_reader *reporter; /* takes the warnings about `own` */
    const struct datasource_base *base;
    struct arena scratch;
    bool is_partial;        /* only the defaults: a datasource may yet add what a combination lacks */
    const struct node *own; /* the map as it was written */
    const struct node *map; /* the same over the defaults */
    struct policy policy;
};

struct rule {
    struct period older_than;
    const struct node *map;
};

/* Druid's API wraps the config of a compaction supervisor in `spec`. */
static const struct node *unwrap(const struct node *root)
{
    const struct node *spec = node_get(root, "spec");
    return node_is_set(spec) && text_equal(node_get_text(root, "type"), "autocompact") ? spec : root;
}

const char *datasource_name(const struct node *root)
{
    const char *name = node_get_text(unwrap(root), "dataSource");
    return name != NULL && name[0] != '\0' ? name : NULL;
}

static bool merges(const char *key)
{
    const struct option *option = option_find(&datasource_table, key, NULL);
    return option != NULL && (option->flags & OPTION_MERGES);
}

/* For a map whose values are wanted only in `*target`. */
static bool store(const struct option_reader *reader, const struct option_table *table, const struct node *map,
                  void *target, struct error *err)
{
    struct json *json = option_read(reader, table, map, target, err);
    bool ok = json != NULL;
    json_free(json);
    return ok;
}

/* Leaves out what the wanted state covers, so that another spelling of the same segments is no new config.
 * The ledger keeps a hash of this one: a release that changed it would lift every quarantine. */
static struct digest hash_age_rule(const struct age_rule *age_rule)
{
    struct json *task = json_new_object();
    json_set_int64(task, "engine", age_rule->task.engine);
    json_set_int64(task, "priority", age_rule->task.priority);
    json_set_bool(task, "dropExisting", age_rule->task.drop_existing);
    json_set(task, "context", json_count(age_rule->task.context) > 0 ? json_copy(age_rule->task.context) : NULL);
    JSON_EACH(setting, age_rule->task.tuning) {
        if (strcmp(json_key(setting), "partitionsSpec") != 0 && strcmp(json_key(setting), "indexSpec") != 0)
            json_set(task, json_key(setting), json_copy(setting));
    }
    char *text = json_print(task);
    struct digest hash = digest_printf("%s %s", age_rule->wanted->fingerprint.hex, text);
    mem_free(text);
    json_free(task);
    return hash;
}

/* Asked once here, as planning would have to ask in every cycle. The caller frees the result. */
/* `lender` is NULL, or the age rule whose filter it has. */
static char *why_merge_declines(const struct wanted_state *wanted, const struct age_rule *lender)
{
    struct compaction_spec spec = wanted->spec;
    if (lender != NULL && lender->merge_declines == NULL)
        spec.transform_spec = NULL;
    struct error why;
    return merge_accepts_spec(&spec, &why) || why.kind != ERROR_UNSUPPORTED ? NULL : mem_strdup(why.message);
}

/* Druid gives a string dimension the cluster's handling of lists, unless it names its own. */
static void fill_list_handling(struct json *config, const char *handling)
{
    struct json *dimensions = json_member(json_member(config, "dimensionsSpec"), "dimensions");
    for (struct json *entry = json_is_array(dimensions) ? json_first(dimensions) : NULL; entry != NULL;
         entry = json_next(entry)) {
        if (json_text(entry) != NULL) {
            struct json *named = json_new_object();
            json_set(named, "name", json_copy(entry));
            json_replace(dimensions, entry, named);
            entry = named;
        }
        if (json_is_object(entry) && strcasecmp(json_get_string(entry, "type", "string"), "string") == 0 &&
            json_get(entry, "multiValueHandling") == NULL)
            json_set_string(entry, "multiValueHandling", handling);
    }
}

static const struct node *without_transform_spec(struct policy_draft *draft, const struct node *map)
{
    struct node *over = node_add(&draft->scratch, NULL, map);
    node_add(&draft->scratch, over,
             &(struct node){.kind = NODE_NULL, .text = "null", .file = map->file, .line = map->line})
        ->key = "transformSpec";
    return node_merge(&draft->scratch, map, over, merges);
}

/* `lender` is NULL, or a younger age rule from which this one inherits a transformSpec that is just a filter. */
static bool read_age_rule(struct policy_draft *draft, const struct node *map, const struct age_rule *lender,
                          struct age_rule *age_rule, struct error *err)
{
    if (lender != NULL)
        map = without_transform_spec(draft, map);
    struct datasource_settings settings = {0};
    struct json *json = option_read(&draft->reader, &age_rule_table, map, &settings, err);
    if (json == NULL)
        return false;
    age_rule->task = settings.task;
    age_rule->task.tuning = json_copy(json_get(json, "tuningConfig"));
    age_rule->task.context = json_copy(json_get(json, "taskContext"));

    if (draft->base->list_handling != NULL)
        fill_list_handling(json, draft->base->list_handling);
    struct key_path where = {0};
    age_rule->wanted = wanted_state_borrowing(lender != NULL ? lender->wanted : NULL, draft->policy.datasource, json,
                                              draft->base->cluster_index_spec, &where, err);
    bool ok = age_rule->wanted != NULL || node_wrap(map, where.text, err);
    ok = ok && (draft->is_partial || combination_check(map, json, age_rule, err));
    if (ok) {
        age_rule->hash = hash_age_rule(age_rule);
        age_rule->merge_declines = why_merge_declines(age_rule->wanted, lender);
    }
    json_free(json);
    return ok;
}

/* Compares the granularity `key` of the last of `count` age rules with that of the nearest younger one that has it. */
static bool check_not_finer(const struct age_rule *age_rules, size_t count, const char *key, const struct node *rule,
                            struct error *err)
{
    struct granularity older, younger;
    if (!combination_granularity(age_rules[count - 1].wanted, key, &older))
        return true;
    for (size_t i = count - 1; i-- > 0;) {
        if (!combination_granularity(age_rules[i].wanted, key, &younger))
            continue;
        if (granularity_nominal_ms(&older) >= granularity_nominal_ms(&younger))
            return true;
        const struct node *spec = node_get(rule, "granularitySpec");
        node_error(spec != NULL ? spec : rule, key, err, "finer than that of younger data");
        return error_hint(err, "rules never get finer with age: make it coarser, or check olderThan");
    }
    return true;
}

static int compare_rules(const void *left, const void *right)
{
    const struct rule *a = left, *b = right;
    int64_t a_ms = period_nominal_ms(&a->older_than), b_ms = period_nominal_ms(&b->older_than);
    if (a_ms != b_ms)
        return a_ms < b_ms ? -1 : 1;
    return a->map->index < b->map->index ? -1 : 1;
}

/* Fills `rules`, youngest first. */
static bool read_rules(struct policy_draft *draft, const struct node *list, struct rule *rules, struct error *err)
{
    size_t count = 0;
    NODE_EACH(map, list)
    {
        struct age_rule age_rule = {0};
        if (count == DATASOURCE_MAX_RULES)
            return node_error(map, "", err, "more than the limit of %d rules", DATASOURCE_MAX_RULES);
        if (!store(&draft->reader, &age_table, map, &age_rule, err))
            return false;
        rules[count++] = (struct rule){age_rule.older_than, map};
    }
    mem_sort(rules, count, sizeof *rules, compare_rules);

    for (size_t i = 1; i < count; i++) {
        if (period_nominal_ms(&rules[i].older_than) == period_nominal_ms(&rules[i - 1].older_than)) {
            node_error(rules[i].map, "olderThan", err, "duplicate age: the rule on line %zu has the same",
                       rules[i - 1].map->line);
            return error_hint(err, "join the two rules into one");
        }
    }
    return true;
}

static bool read_age_rules(struct policy_draft *draft, struct error *err)
{
    const struct node *list = node_get(node_get(draft->map, "tamp"), "rules");
    struct rule rules[DATASOURCE_MAX_RULES];
    if (!read_rules(draft, list, rules, err))
        return false;

    size_t count = 1 + (list != NULL ? list->count : 0);
    struct age_rule *age_rules = arena_alloc(draft->reader.arena, count, sizeof *age_rules);
    draft->policy.age_rules = age_rules;
    draft->policy.age_rule_count = count;
    const struct node *map = draft->map;
    if (!read_age_rule(draft, map, NULL, &age_rules[0], err) ||
        !suggest_for_specs(draft->reporter, age_rules[0].wanted, "", draft->own, err))
        return false;
    lossy_keys_warn_of_unsent(draft->reporter, draft->own, age_rules[0].wanted);
    bool are_own_rules = node_get(node_get(draft->own, "tamp"), "rules") != NULL;
    const struct age_rule *transforming = &age_rules[0]; /* the last that has set transformSpec */
    for (size_t i = 1; i < count; i++) {
        const struct rule *rule = &rules[i - 1];
        age_rules[i].older_than = rule->older_than;
        map = node_merge(&draft->scratch, map, rule->map, merges);
        if (node_get(rule->map, "transformSpec") != NULL)
            transforming = &age_rules[i];
        bool borrows = transforming != &age_rules[i] && wanted_state_can_lend(transforming->wanted) &&
                       node_get(map, "transformSpec")->count == 1;
        if (!read_age_rule(draft, map, borrows ? transforming : NULL, &age_rules[i], err))
            return false;
        if (are_own_rules && !suggest_for_specs(draft->reporter, age_rules[i].wanted, "", rule->map, err))
            return false;
        if (are_own_rules)
            lossy_keys_warn_of_unsent(draft->reporter, rule->map, age_rules[i].wanted);
        if (!draft->is_partial && (!check_not_finer(age_rules, i + 1, "segmentGranularity", rule->map, err) ||
                                   !check_not_finer(age_rules, i + 1, "queryGranularity", rule->map, err)))
            return false;
    }
    return true;
}

static bool read_windows(struct policy_draft *draft, struct error *err)
{
    const struct node *list = node_get(node_get(draft->map, "tamp"), "windows");
    if (list == NULL)
        return true;
    struct window *windows = arena_alloc(draft->reader.arena, list->count, sizeof *windows);
    draft->policy.windows = windows;
    NODE_EACH(map, list)
    {
        struct window *window = &windows[draft->policy.window_count++];
        struct json *json = option_read(&draft->reader, &window_table, map, window, err);
        if (json == NULL)
            return false;
        int64_t number;
        JSON_EACH(day, json_get(json, "days")) {
            if (json_to_int64(day, &number))
                window->days |= (uint8_t)(1 << number);
        }
        if (window->days == 0)
            window->days = EVERY_DAY;
        json_free(json);
    }
    return true;
}

static bool read_skip_intervals(struct policy_draft *draft, const struct json *list, struct error *err)
{
    struct interval *intervals = arena_alloc(draft->reader.arena, json_count(list), sizeof *intervals);
    draft->policy.skip_intervals = intervals;
    JSON_EACH(item, list) {
        struct interval *interval = &intervals[draft->policy.skip_interval_count++];
        if (!interval_parse(json_text(item), strlen(json_text(item)), interval, err))
            return node_wrap(draft->map, "skipIntervals", err);
    }
    return true;
}

static struct digest hash_policy(const struct policy *policy, const struct json *json)
{
    struct buffer text = {0};
    buffer_printf(&text, "%d", policy->has_major_after);
    for (size_t i = 0; i < policy->age_rule_count; i++)
        buffer_add_text(&text, policy->age_rules[i].hash.hex);
    json_write_tree(&(struct json_writer){.out = &text}, NULL, json);
    struct digest hash = text_sha256(text.data, text.size);
    buffer_free(&text);
    return hash;
}

/* Reads `draft->map` into `draft->policy`, which must be released whatever the result. */
static bool read_policy(struct policy_draft *draft, const char *name, struct error *err)
{
    struct datasource_settings settings = {.policy = {.datasource = name, .file = draft->map->file, .max_slots = -1}};
    struct json *json = option_read(&draft->reader, &datasource_table, draft->map, &settings, err);
    if (json == NULL)
        return false;
    draft->policy = settings.policy;
    const struct node *major_after = node_get(node_get(draft->map, "tamp"), "majorAfter");
    draft->policy.has_major_after = major_after == NULL || node_is_set(major_after);

    bool ok = read_skip_intervals(draft, json_get(json, "skipIntervals"), err) && read_windows(draft, err) &&
              read_age_rules(draft, err);
    if (ok)
        draft->policy.hash = hash_policy(&draft->policy, json);
    json_free(json);
    return ok;
}

static bool check_type(const struct node *map, struct error *err)
{
    const char *type = node_get_text(map, "type");
    if (type == NULL || strcasecmp(type, "inline") == 0)
        return true;
    node_error(map, "type", err, "\"%.80s\" is not a kind of config that tamp reads", type);
    return error_hint(err, "write the settings out as an inline config; `tampctl import` does so for reindexCascade");
}

static void warn_of_pitfalls(const struct option_reader *reader, const struct policy_draft *draft)
{
    struct error warning;
    if (strpbrk(draft->policy.datasource, "*?") != NULL) {
        node_error(draft->map, "dataSource", &warning, "this is taken as a name, and not as a pattern");
        error_add_hint(&warning, "patterns go under `dataSources`");
        reader->warn(reader->context, &warning);
    }
    if (draft->policy.age_rules[0].task.priority >= LOCK_STREAMING_PRIORITY) {
        node_error(draft->map, "taskPriority", &warning, "a priority this high blocks streaming ingestion");
        error_add_hint(&warning, "keep it below %d", LOCK_STREAMING_PRIORITY);
        reader->warn(reader->context, &warning);
    }
    if (node_is_set(node_get(node_get(draft->map, "tuningConfig"), "maxRowsPerSegment"))) {
        node_error(draft->map, "tuningConfig.maxRowsPerSegment", &warning, "has no effect here, as in Druid");
        error_add_hint(&warning, "it belongs under `partitionsSpec`");
        reader->warn(reader->context, &warning);
    }
    for (size_t i = 0; i < draft->policy.skip_interval_count; i++) {
        struct interval interval = draft->policy.skip_intervals[i];
        if (interval.start_ms < interval.end_ms)
            continue;
        node_error(draft->map, "skipIntervals", &warning, "%s is empty", interval_format(interval).text);
        error_add_hint(&warning, "an interval does not include its end: one day is 2024-03-01/P1D");
        reader->warn(reader->context, &warning);
    }
}

bool datasource_read(const struct option_reader *reader, const struct datasource_base *base, const struct node *root,
                     struct policy *policy, struct error *err)
{
    const struct node *own = unwrap(root);
    struct datasource_settings as_written = {0};
    if (!check_type(own, err) ||
        !store(reader, own != root ? &supervisor_table : &datasource_table, root, &as_written, err))
        return false;
    const char *name = datasource_name(root);
    if (name == NULL) {
        node_error(own, "dataSource", err, "this key is required");
        return error_hint(err, "name the datasource, or give the file another ending, such as .off");
    }

    struct policy_draft draft = {.reader = {.arena = reader->arena}, .reporter = reader, .base = base, .own = own};
    draft.map = node_merge(&draft.scratch, base->defaults, own, merges);
    bool ok = read_policy(&draft, arena_strdup(reader->arena, name), err);
    if (ok) {
        warn_of_pitfalls(reader, &draft);
        draft.policy.shadow |= as_written.suspended;
        *policy = draft.policy;
    } else {
        datasource_release(&draft.policy);
    }
    arena_free(&draft.scratch);
    return ok;
}

bool datasource_check_defaults(const struct option_reader *reader, const struct datasource_base *base,
                               struct error *err)
{
    if (!node_is_set(base->defaults))
        return true;
    const char *key = node_is_set(node_get(base->defaults, "dataSources")) ? "dataSources" : "dataSource";
    if (node_is_set(node_get(base->defaults, key))) {
        node_error(base->defaults, key, err, "a datasource cannot be named in `defaults`");
        return error_hint(err, "give it a file of its own in datasourceDir");
    }
    struct policy_draft draft = {
        .reporter = reader, .base = base, .is_partial = true, .own = base->defaults, .map = base->defaults};
    draft.reader.arena = &draft.scratch;
    bool ok = check_type(draft.map, err) && lossy_keys_refuse(draft.map, err) && read_policy(&draft, "defaults", err) &&
              combination_check_locks(draft.map, &draft.policy.age_rules[0].task, err);
    datasource_release(&draft.policy);
    arena_free(&draft.scratch);
    return ok;
}

void datasource_release(const struct policy *policy)
{
    for (size_t i = 0; i < policy->age_rule_count; i++) {
        const struct age_rule *age_rule = &policy->age_rules[i];
        wanted_state_free((struct wanted_state *)age_rule->wanted);
        mem_free((char *)age_rule->merge_declines);
        json_free((struct json *)age_rule->task.tuning);
        json_free((struct json *)age_rule->task.context);
    }
}
