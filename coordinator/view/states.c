/* states.c: each datasource's interned compaction states, and whether they match its config. */
#include "coordinator/view/document.h"
#include "segment/timeline.h"

#include <string.h>

struct state_use {
    const struct compaction_state *state;
    int64_t segments; /* visible ones */
    int64_t bytes;
    int64_t overshadowed;
};

static int compare_uses(const void *left, const void *right)
{
    const struct state_use *a = left, *b = right;
    if (a->segments != b->segments)
        return a->segments > b->segments ? -1 : 1;
    return strcmp(a->state->fingerprint.hex, b->state->fingerprint.hex);
}

/* Fills `view->state_uses`, the most used first. Entry 0, which stands for no state, stays where it is. */
static void count_uses(struct view *view, const struct snapshot *snapshot)
{
    struct state_use *uses = mem_alloc(snapshot->state_count, sizeof *uses);
    for (size_t i = 0; i < snapshot->state_count; i++)
        uses[i].state = snapshot->states[i];
    for (size_t i = 0; i < snapshot->segment_count; i++)
        uses[snapshot->segments[i].state_index].overshadowed++;

    struct timeline timeline = timeline_build(&view->scratch, snapshot->segments, snapshot->segment_count);
    for (size_t i = 0; i < timeline.chunk_count; i++) {
        const struct chunk *chunk = &timeline.chunks[i];
        for (size_t j = 0; chunk->visible && j < chunk->segment_count; j++) {
            struct state_use *use = &uses[chunk->segments[j].state_index];
            use->segments++;
            use->overshadowed--;
            if (__builtin_add_overflow(use->bytes, chunk->segments[j].size_bytes, &use->bytes))
                use->bytes = INT64_MAX;
        }
    }
    mem_sort(uses + 1, snapshot->state_count - 1, sizeof *uses, compare_uses);
    mem_free(view->state_uses);
    view->state_uses = uses;
}

/* A state matches if the config wants it for data of some age. Otherwise it is compared with the youngest age rule. */
static void write_match(struct view *view, const struct policy *policy, const struct compaction_state *state)
{
    struct json_writer *json = &view->json;
    bool judged = policy != NULL && policy->problem == NULL;
    const struct age_rule *matching = NULL;
    struct difference_list differences = {0};
    for (size_t i = judged ? policy->age_rule_count : 0; i > 0; i--) {
        differences = wanted_state_compare(policy->age_rules[i - 1].wanted, state, &view->scratch);
        if (differences.count == 0)
            matching = &policy->age_rules[i - 1];
    }

    if (judged)
        json_write_bool(json, "matches", matching != NULL);
    else
        json_write_null(json, "matches");
    if (matching != NULL && matching != policy->age_rules)
        json_write_string(json, "olderThan", period_format(&matching->older_than).text);
    else
        json_write_null(json, "olderThan");
    json_open_array(json, "differences");
    for (size_t i = 0; matching == NULL && i < differences.count; i++) {
        json_open_object(json, NULL);
        view_write_difference(json, &differences.items[i]);
        json_close_object(json);
    }
    json_close_array(json);
}

static void write_state(struct view *view, const struct datasource_plan *datasource, const struct state_use *use)
{
    struct json_writer *json = &view->json;
    json_open_object(json, NULL);
    json_write_string(json, "dataSource", datasource->name);
    json_write_string(json, "fingerprint", use->state->fingerprint.hex);
    json_write_string(json, "druidFingerprint", use->state->druid_fingerprint);
    json_write_raw(json, "specs", use->state->json);
    json_write_int64(json, "segments", use->segments);
    json_write_int64(json, "bytes", use->bytes);
    json_write_int64(json, "overshadowedSegments", use->overshadowed);
    write_match(view, datasource->policy, use->state);
    json_close_object(json);
}

static bool advance(struct view *view)
{
    if (view->cursor.datasource == view->datasource_count)
        return false;
    const struct datasource_plan *datasource = view->datasources[view->cursor.datasource];
    size_t index = ++view->cursor.index;
    if (datasource->snapshot == NULL || index >= datasource->snapshot->state_count) {
        view->cursor.datasource++;
        view->cursor.index = 0;
        return true;
    }
    if (view_takes_item(view)) {
        if (index == 1 || view->state_uses == NULL)
            count_uses(view, datasource->snapshot);
        write_state(view, datasource, &view->state_uses[index]);
    }
    return true;
}

const struct document states_document = {.list_key = "states", .advance = advance};
