/* cascade.c: Druid keeps a list of rules for each kind of setting. The oldest rule of a kind that applies wins, but
 * deletions add up. Each age at which any of them begins becomes one rule of ours, which says what changes there. */
#include "coordinator/config/cascade.h"

#include "common/time/period.h"

#include <string.h>

enum {
    MAX_STEPS = 256
};

enum kind {
    PARTITIONING,
    INDEX_SPEC,
    DATA_SCHEMA,
    DELETION,
    KIND_COUNT,
};

static const char *const list_keys[KIND_COUNT] = {"partitioningRules", "indexSpecRules", "dataSchemaRules",
                                                  "deletionRules"};

struct step {
    enum kind kind;
    const struct json *rule;
    int64_t age_ms;
    size_t position; /* in Druid's lists */
};

struct translation {
    const struct json *cascade;
    struct stored_notes *notes;
    struct {
        struct step *items;
        size_t count, capacity;
    } steps; /* youngest first */
};

static bool parse_age(const char *text, int64_t *age_ms, struct error *err)
{
    struct period period;
    if (!period_parse(text, strlen(text), &period, err))
        return error_set(err, ERROR_CONFIG, "the age \"%.80s\" is no period that looks back", text);
    *age_ms = period_nominal_ms(&period);
    return true;
}

static bool add_steps(struct translation *work, const struct json *provider, enum kind kind, struct error *err);

/* Adds the rules of one kind from the first of the providers that has any. */
static bool add_composed_steps(struct translation *work, const struct json *providers, enum kind kind,
                               struct error *err)
{
    size_t before = work->steps.count;
    size_t kept = before;
    JSON_EACH(provider, providers) {
        if (!add_steps(work, provider, kind, err))
            return false;
        if (kept == before)
            kept = work->steps.count;
    }
    if (work->steps.count > kept)
        stored_note(work->notes, "Several providers have %s; only those of the first were taken.", list_keys[kind]);
    work->steps.count = kept;
    return true;
}

static bool add_steps(struct translation *work, const struct json *provider, enum kind kind, struct error *err)
{
    const char *type = json_get_string(provider, "type", "inline");
    if (strcmp(type, "composing") == 0)
        return add_composed_steps(work, json_get(provider, "providers"), kind, err);
    if (strcmp(type, "inline") != 0)
        return error_set(err, ERROR_CONFIG, "the rule provider \"%.80s\" keeps its rules where tamp can't read them",
                         type);
    JSON_EACH(item, json_get(provider, list_keys[kind])) {
        struct step step = {.kind = kind, .rule = item, .position = work->steps.count};
        if (!parse_age(json_get_string(item, "olderThan", ""), &step.age_ms, err))
            return false;
        *LIST_PUSH(&work->steps) = step;
    }
    return true;
}

static int compare_steps(const void *left, const void *right)
{
    const struct step *a = left, *b = right;
    if (a->age_ms != b->age_ms)
        return a->age_ms < b->age_ms ? -1 : 1;
    return a->position < b->position ? -1 : 1;
}

static struct json *section(struct json *parent, const char *key)
{
    struct json *member = json_member(parent, key);
    return json_is_object(member) ? member : json_set(parent, key, json_new_object());
}

static void copy_if_set(struct json *to, const struct json *from, const char *key)
{
    if (json_get(from, key) != NULL)
        json_set(to, key, json_copy(json_get(from, key)));
}

static void append_all(struct json *list, const struct json *items)
{
    JSON_EACH(item, items)
        json_append(list, json_copy(item));
}

static void set_partitioning(struct json *out, const struct json *granularity, const struct json *partitions)
{
    json_set(section(out, "granularitySpec"), "segmentGranularity", json_copy(granularity));
    json_set(section(out, "tuningConfig"), "partitionsSpec", json_copy(partitions));
}

/* Druid's rule replaces the younger one whole, while ours add up: so it must unset what only `younger` sets. */
static void set_data_schema(struct json *out, const struct json *rule, const struct json *younger)
{
    static const struct {
        const char *key;
        const char *section; /* that holds it in our rules, or NULL */
    } settings[] = {
        {"queryGranularity", "granularitySpec"},
        {"rollup", "granularitySpec"},
        {"dimensionsSpec", NULL},
        {"metricsSpec", NULL},
        {"projections", NULL},
        {"baseTable", NULL},
    };
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        const char *key = settings[i].key;
        if (json_get(rule, key) == NULL && json_get(younger, key) == NULL)
            continue;
        struct json *parent = settings[i].section != NULL ? section(out, settings[i].section) : out;
        json_set(parent, key, json_copy(json_get(rule, key)));
    }
}

/* Keeps the rows that none of the conditions deletes. Takes `conditions`, a list of at least one. */
static struct json *keeping_filter(struct json *conditions)
{
    struct json *filter = json_new_object();
    json_set_string(filter, "type", "not");
    if (json_next(json_first(conditions)) == NULL) {
        json_set(filter, "field", json_copy(json_first(conditions)));
        json_free(conditions);
    } else {
        json_set_string(section(filter, "field"), "type", "or");
        json_set(section(filter, "field"), "fields", conditions);
    }
    return filter;
}

/* The transformSpec of data that is `age_ms` old, or NULL. The order within it is Druid's, so that states match. */
static struct json *transform_at(const struct translation *work, int64_t age_ms,
                                 const struct json *partitioning_columns)
{
    struct json *conditions = json_new_array();
    struct json *columns = json_new_array();
    for (size_t position = 0; position < work->steps.count; position++) {
        const struct step *step = work->steps.items;
        while (step->position != position)
            step++;
        if (step->kind == DELETION && step->age_ms <= age_ms) {
            const struct json *condition = json_get(step->rule, "deleteWhere");
            json_append(conditions, condition != NULL ? json_copy(condition) : json_new_null());
            append_all(columns, json_get(step->rule, "virtualColumns"));
        }
    }
    append_all(columns, partitioning_columns);

    struct json *transform = json_first(conditions) != NULL || json_first(columns) != NULL ? json_new_object() : NULL;
    if (json_first(conditions) != NULL)
        json_set(transform, "filter", keeping_filter(conditions));
    else
        json_free(conditions);
    if (json_first(columns) != NULL)
        json_set(transform, "virtualColumns", columns);
    else
        json_free(columns);
    return transform;
}

static struct json *make_rules(const struct translation *work)
{
    struct json *rules = json_new_array();
    struct json *out = NULL; /* the rule for the age in hand */
    const struct json *schema = NULL;
    const struct json *columns = json_get(work->cascade, "defaultPartitioningVirtualColumns");
    for (size_t i = 0; i < work->steps.count; i++) {
        const struct step *step = &work->steps.items[i];
        if (i == 0 || step->age_ms != step[-1].age_ms) {
            out = json_new_object();
            json_append(rules, out);
            copy_if_set(out, step->rule, "olderThan");
        }
        bool transform_changes = step->kind == DELETION;
        if (step->kind == PARTITIONING) {
            set_partitioning(out, json_get(step->rule, "segmentGranularity"), json_get(step->rule, "partitionsSpec"));
            transform_changes = json_count(columns) > 0;
            columns = json_get(step->rule, "virtualColumns");
            transform_changes |= json_count(columns) > 0;
        } else if (step->kind == INDEX_SPEC) {
            copy_if_set(section(out, "tuningConfig"), step->rule, "indexSpec");
        } else if (step->kind == DATA_SCHEMA) {
            set_data_schema(out, step->rule, schema);
            schema = step->rule;
        }
        if (transform_changes)
            json_set(out, "transformSpec", transform_at(work, step->age_ms, columns));
    }
    return rules;
}

/* Druid leaves alone the data that is too young for any rule. */
static bool set_min_age(const struct translation *work, struct json *tamp, struct error *err)
{
    const struct step *youngest = &work->steps.items[0];
    const char *from_now = json_get_string(work->cascade, "skipOffsetFromNow", "PT0S");
    int64_t from_now_ms;
    if (!parse_age(from_now, &from_now_ms, err))
        return false;
    json_set_string(tamp, "minAge",
                    from_now_ms > youngest->age_ms ? from_now : json_get_string(youngest->rule, "olderThan", NULL));
    return true;
}

static struct json *make_base(const struct translation *work)
{
    static const char *const shared_keys[] = {"dataSource",   "skipOffsetFromLatest",  "skipIntervals", "taskPriority",
                                              "tuningConfig", "inputSegmentSizeBytes", "taskContext"};
    struct json *config = json_new_object();
    for (size_t i = 0; i < COUNT_OF(shared_keys); i++)
        copy_if_set(config, work->cascade, shared_keys[i]);
    if (json_get(config, "skipOffsetFromLatest") == NULL)
        json_set_string(config, "skipOffsetFromLatest", "PT0S");
    json_set_string(config, "engine", "msq");

    /* Where the youngest rule partitions, Druid never uses its default, which may then even be the coarser one. */
    const struct step *first = &work->steps.items[0];
    const struct json *granularity = first->kind == PARTITIONING ? json_get(first->rule, "segmentGranularity")
                                                                 : json_get(work->cascade, "defaultSegmentGranularity");
    set_partitioning(config, granularity, json_get(work->cascade, "defaultPartitionsSpec"));
    struct json *transform = transform_at(work, -1, json_get(work->cascade, "defaultPartitioningVirtualColumns"));
    if (transform != NULL)
        json_set(config, "transformSpec", transform);
    return config;
}

static bool gather_steps(struct translation *work, struct error *err)
{
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        if (!add_steps(work, json_get(work->cascade, "ruleProvider"), kind, err))
            return false;
    }
    if (work->steps.count == 0)
        return error_set(err, ERROR_CONFIG, "the cascade has no rule, so Druid compacts nothing");
    if (work->steps.count > MAX_STEPS)
        return error_set(err, ERROR_CONFIG, "the cascade has more than the limit of %d rules", MAX_STEPS);
    mem_sort(work->steps.items, work->steps.count, sizeof *work->steps.items, compare_steps);
    return true;
}

struct json *cascade_translate(const struct json *cascade, struct stored_notes *notes, struct error *err)
{
    struct translation work = {.cascade = cascade, .notes = notes};
    struct json *config = gather_steps(&work, err) ? make_base(&work) : NULL;
    if (config != NULL && set_min_age(&work, section(config, "tamp"), err)) {
        json_set(section(config, "tamp"), "rules", make_rules(&work));
    } else {
        json_free(config);
        config = NULL;
    }
    mem_free(work.steps.items);
    return config;
}
