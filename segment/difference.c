/* difference.c: judges a stored state by a wanted one, with Druid's checks in Druid's order. */
#include "segment/wanted.h"

#include "segment/criteria.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

struct state_comparison {
    const struct criteria *criteria;
    const struct json *wanted;
    const struct json *actual;
    struct arena *arena;
    struct difference *items;
    size_t count, capacity;
};

static const char *print(struct arena *arena, const struct json *json)
{
    char *text = json_print(json);
    const char *copy = arena_strdup(arena, text);
    mem_free(text);
    return copy;
}

static void add(struct state_comparison *comparison, const char *field, const struct json *actual,
                const struct json *wanted)
{
    *LIST_PUSH(comparison) =
        (struct difference){field, print(comparison->arena, actual), print(comparison->arena, wanted)};
}

static bool same_text(const struct json *a, const struct json *b, const char *key)
{
    return text_equal(json_get_string(a, key, NULL), json_get_string(b, key, NULL));
}

/* Adds the innermost values that differ. Specs of two types have nothing in common, so only the type is named. */
static void descend(struct state_comparison *comparison, const char *field, const struct json *actual,
                    const struct json *wanted)
{
    if (spec_matches(wanted, actual))
        return;
    if (!json_is_object(actual) || !json_is_object(wanted)) {
        add(comparison, field, actual, wanted);
        return;
    }
    struct json *keys = json_copy(wanted);
    spec_fill(keys, actual);
    JSON_EACH(key, keys) {
        bool counts = same_text(actual, wanted, "type") || strcmp(json_key(key), "type") == 0;
        if (counts && !spec_member_matches(wanted, actual, json_key(key)))
            descend(comparison, arena_printf(comparison->arena, "%s.%s", field, json_key(key)),
                    json_get(actual, json_key(key)), json_get(wanted, json_key(key)));
    }
    json_free(keys);
}

/* Restates a difference in the maximum of rows as one in the target, if the config speaks of that. */
static void speak_of_target(struct state_comparison *comparison, struct difference *difference,
                            const struct json *actual)
{
    int64_t rows = json_get_int64(actual, "maxRowsPerSegment", 0);
    int64_t target = rows;
    if (text_equal(json_get_string(actual, "type", NULL), "range")) {
        target = (2 * rows + 2) / 3;
        if (target + target / 2 != rows)
            return;
    }
    difference->field = "partitionsSpec.targetRowsPerSegment";
    difference->wanted = arena_printf(comparison->arena, "%lld", (long long)comparison->criteria->target_rows);
    if (rows > 0)
        difference->actual = arena_printf(comparison->arena, "%lld", (long long)target);
}

static void compare_partitions(struct state_comparison *comparison)
{
    const struct json *actual = json_get(comparison->actual, "partitionsSpec");
    const struct json *wanted = json_get(comparison->wanted, "partitionsSpec");
    if (wanted == NULL)
        return;
    size_t first = comparison->count;
    descend(comparison, "partitionsSpec", actual, wanted);
    for (size_t i = first; i < comparison->count && comparison->criteria->target_rows > 0; i++) {
        if (strcmp(comparison->items[i].field, "partitionsSpec.maxRowsPerSegment") == 0)
            speak_of_target(comparison, &comparison->items[i], actual);
    }
}

static bool is_granularity_column(const struct json *column)
{
    return text_equal(json_get_string(column, "name", NULL), "__virtualGranularity");
}

/* A base table keeps its query granularity as a virtual column: timestamp_floor(__time,'PT1H',null,'UTC'). */
static struct json *base_table_granularity(const struct json *base_table)
{
    const struct json *columns = json_get(base_table, "virtualColumns");
    const struct json *column = json_is_array(columns) ? json_first(columns) : NULL;
    while (column != NULL && !is_granularity_column(column))
        column = json_next(column);
    char period[40] = "";
    char origin[40] = "";
    char zone[80] = "UTC";
    struct granularity granularity = {.kind = GRANULARITY_NONE};
    if (sscanf(json_get_string(column, "expression", ""), "timestamp_floor(%*[^,], '%39[^']', %39[^,], '%79[^']",
               period, origin, zone) > 0) {
        struct error ignored;
        granularity.kind = GRANULARITY_PERIOD;
        period_parse(period, strlen(period), &granularity.period, &ignored);
        zone_find(zone, &granularity.zone, &ignored);
        granularity.has_origin = origin[0] == '\'' && strlen(origin) > 2 &&
                                 instant_parse(origin + 1, strlen(origin) - 2, &granularity.origin_ms, &ignored);
    }
    return granularity_to_json(&granularity);
}

static void compare_granularities(struct state_comparison *comparison)
{
    const struct json *wanted = json_get(comparison->wanted, "granularitySpec");
    const struct json *base_table = json_get(comparison->actual, "baseTable");
    const struct json *actual =
        json_get(comparison->actual, base_table != NULL ? "segmentGranularitySpec" : "granularitySpec");

    /* With none stored, the segment's interval decides, and that is the caller's to check. */
    const struct json *want = json_get(wanted, "segmentGranularity");
    const struct json *have = json_get(actual, "segmentGranularity");
    if (want != NULL && have != NULL && !spec_matches(want, have))
        add(comparison, SEGMENT_GRANULARITY_FIELD, have, want);

    struct json *implied = base_table != NULL ? base_table_granularity(base_table) : NULL;
    want = json_get(wanted, "queryGranularity");
    have = implied != NULL ? implied : json_get(actual, "queryGranularity");
    if (want != NULL && !spec_matches(want, have))
        add(comparison, "granularitySpec.queryGranularity", have, want);
    json_free(implied);

    want = json_get(wanted, "rollup");
    have = json_get(actual, "rollup");
    if (want != NULL && base_table == NULL && !spec_matches(want, have))
        add(comparison, "granularitySpec.rollup", have, want);
}

static const struct json *find_named(const struct json *list, const char *name)
{
    const struct json *entry = json_first(list);
    while (entry != NULL &&
           !text_equal(json_is_string(entry) ? json_text(entry) : json_get_string(entry, "name", NULL), name))
        entry = json_next(entry);
    return entry;
}

static struct json *names_of(const struct json *list)
{
    struct json *names = list != NULL ? json_new_array() : NULL;
    JSON_EACH(entry, list)
        json_append(names, json_new_string(json_get_string(entry, "name", NULL)));
    return names;
}

/* Compares lists of named specs: by their names, and if those agree, entry by entry. */
static void compare_named(struct state_comparison *comparison, const char *field, const struct json *actual,
                          const struct json *wanted)
{
    struct json *actual_names = names_of(actual);
    struct json *wanted_names = names_of(wanted);
    if (actual == NULL || !spec_matches(wanted_names, actual_names)) {
        add(comparison, field, actual_names, wanted_names);
    } else {
        for (actual = json_first(actual), wanted = json_first(wanted); wanted != NULL;
             actual = json_next(actual), wanted = json_next(wanted))
            descend(comparison, arena_printf(comparison->arena, "%s.%s", field, json_get_string(wanted, "name", "")),
                    actual, wanted);
    }
    json_free(actual_names);
    json_free(wanted_names);
}

static const struct json *dimensions_of(const struct json *state)
{
    return json_get(json_get(state, "dimensionsSpec"), "dimensions");
}

/* A task moves its range dimensions to the front, so Druid leaves them out on both sides. */
static struct json *unpartitioned_dimensions(const struct json *state)
{
    const struct json *partitions = json_get(state, "partitionsSpec");
    bool is_range = text_equal(json_get_string(partitions, "type", NULL), "range");
    const struct json *keys = is_range ? json_get(partitions, "partitionDimensions") : NULL;
    const struct json *dimensions = dimensions_of(state);
    struct json *rest = dimensions != NULL ? json_new_array() : NULL;
    JSON_EACH(entry, dimensions) {
        if (find_named(keys, json_get_string(entry, "name", NULL)) == NULL)
            json_append(rest, json_copy(entry));
    }
    return rest;
}

static void compare_columns(struct state_comparison *comparison)
{
    if (dimensions_of(comparison->wanted) != NULL) {
        struct json *actual = unpartitioned_dimensions(comparison->actual);
        struct json *wanted = unpartitioned_dimensions(comparison->wanted);
        compare_named(comparison, "dimensionsSpec.dimensions", actual, wanted);
        json_free(actual);
        json_free(wanted);
    }
    const struct json *wanted = json_get(comparison->wanted, "metricsSpec");
    if (wanted != NULL)
        compare_named(comparison, "metricsSpec", json_get(comparison->actual, "metricsSpec"), wanted);
}

static void compare_transform(struct state_comparison *comparison)
{
    const struct json *actual = json_get(comparison->actual, "transformSpec");
    const struct json *wanted = json_get(comparison->wanted, "transformSpec");
    if (wanted == NULL)
        return;
    const struct json *filter = json_get(wanted, "filter");
    if (!spec_member_matches(wanted, actual, "filter"))
        add(comparison, "transformSpec.filter", json_get(actual, "filter"), filter);
    descend(comparison, "transformSpec.virtualColumns", json_get(actual, "virtualColumns"),
            json_get(wanted, "virtualColumns"));
}

static struct json *base_table_without_granularity(const struct json *state)
{
    struct json *table = json_copy(json_get(state, "baseTable"));
    struct json *columns = json_member(table, "virtualColumns");
    for (struct json *column = json_is_array(columns) ? json_first(columns) : NULL; column != NULL;
         column = json_next(column)) {
        if (is_granularity_column(column)) {
            json_free(json_detach(columns, column));
            break;
        }
    }
    if (json_count(columns) == 0)
        json_remove(table, "virtualColumns");
    return table;
}

static void compare_tables(struct state_comparison *comparison)
{
    const struct json *projections = json_get(comparison->wanted, "projections");
    if (projections != NULL)
        compare_named(comparison, "projections", json_get(comparison->actual, "projections"), projections);
    struct json *actual = base_table_without_granularity(comparison->actual);
    struct json *wanted = base_table_without_granularity(comparison->wanted);
    if (wanted != NULL)
        descend(comparison, "baseTable", actual, wanted);
    json_free(actual);
    json_free(wanted);
}

static void compare_state(struct state_comparison *comparison, struct json *actual)
{
    spec_fill(json_member(actual, "indexSpec"), comparison->criteria->cluster_index);
    spec_fill_column_formats(actual);
    comparison->actual = actual;
    compare_partitions(comparison);
    descend(comparison, "indexSpec", json_get(actual, "indexSpec"), json_get(comparison->wanted, "indexSpec"));
    compare_granularities(comparison);
    compare_columns(comparison);
    compare_transform(comparison);
    compare_tables(comparison);
}

static void add_unknown_state(struct state_comparison *comparison, const struct compaction_state *state)
{
    struct digest wanted = comparison->criteria->druid_fingerprints[0];
    for (char *digit = wanted.hex; *digit != '\0'; digit++)
        *digit = (char)toupper((unsigned char)*digit);
    struct json *have = json_new_string(state->druid_fingerprint);
    struct json *want = json_new_string(wanted.hex);
    add(comparison, "indexingStateFingerprint", have, want);
    json_free(have);
    json_free(want);
}

struct difference_list wanted_state_compare(const struct wanted_state *wanted, const struct compaction_state *state,
                                            struct arena *arena)
{
    for (size_t i = 0; i < FINGERPRINTING_RELEASES && state->druid_fingerprint != NULL; i++) {
        if (strcasecmp(state->druid_fingerprint, wanted->criteria->druid_fingerprints[i].hex) == 0)
            return (struct difference_list){0};
    }
    struct state_comparison comparison = {
        .criteria = wanted->criteria, .wanted = wanted->criteria->normal, .arena = arena};
    struct error ignored;
    struct json *actual = state->json != NULL ? json_parse(state->json, strlen(state->json), &ignored) : NULL;
    if (actual != NULL)
        compare_state(&comparison, actual);
    else
        add_unknown_state(&comparison, state);
    struct difference_list list = {arena_copy(arena, comparison.items, comparison.count, sizeof *comparison.items),
                                   comparison.count};
    json_free(actual);
    mem_free(comparison.items);
    return list;
}

struct difference wanted_state_misfit(const struct wanted_state *wanted, struct interval interval, struct arena *arena)
{
    struct granularity granularity = granularity_of_interval(interval);
    struct json *have = granularity_to_json(&granularity);
    struct json *want = granularity_to_json(wanted->segment_granularity);
    struct difference difference = {SEGMENT_GRANULARITY_FIELD, print(arena, have), print(arena, want)};
    json_free(have);
    json_free(want);
    return difference;
}
