#include "coordinator/advice/advice.h"

#include "coordinator/advice/lateness.h"

#include <math.h>
#include <string.h>

enum {
    /* A chunk is large enough from this part of a good segment on. The next granularity is some 25 times coarser. */
    ENOUGH_DIVISOR = 10
};

void advice_add_finding(struct advice *advice, const char *code, const char *setting, const char *format, ...)
{
    struct buffer message = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);
    *LIST_PUSH(&advice->findings) =
        (struct finding){code, setting, arena_strdup(&advice->arena, buffer_text(&message))};
    buffer_free(&message);
}

struct json *advice_section(struct json *root, const char *path)
{
    for (size_t length; (length = strcspn(path, ".")) > 0; path += length + (path[length] == '.')) {
        char *key = mem_strndup(path, length);
        root = json_get(root, key) != NULL ? json_member(root, key) : json_set(root, key, json_new_object());
        mem_free(key);
    }
    return root;
}

struct json *advice_final_settings(const struct advice *advice)
{
    return advice->has_age_rule ? json_first(json_get(json_get(advice->config, "tamp"), "rules")) : advice->config;
}

static void add_segment(struct advised_chunk *sums, const struct segment *segment)
{
    int64_t bytes = MIN_OF(MAX_OF(segment->size_bytes, 0), INT64_MAX / 4 - sums->bytes);
    sums->segments++;
    sums->bytes += bytes;
    sums->fresh_bytes += segment->state_index == 0 ? bytes : 0;
    sums->rows = sums->rows < 0 || segment->rows < 0 ? -1 : sums->rows + segment->rows;
}

/* Sets the advice's chunks: those of the granularity, or with NULL the present ones. False if a present one does not
 * lie within one bucket. */
static bool cut_chunks(struct advice *advice, const struct timeline *timeline, const struct granularity *granularity)
{
    advice->chunks.count = 0;
    struct advised_chunk *last = NULL;
    for (const struct chunk *chunk = timeline->chunks; chunk < timeline->chunks + timeline->chunk_count; chunk++) {
        if (!chunk->visible || chunk->segments[0].shard_type == SHARD_TOMBSTONE)
            continue;
        struct interval interval = chunk->interval;
        if (granularity != NULL)
            interval = granularity_bucket(granularity, interval.start_ms);
        if (!interval_contains(interval, chunk->interval))
            return false;
        if (last == NULL || !interval_overlaps(last->interval, interval))
            *(last = LIST_PUSH(&advice->chunks)) = (struct advised_chunk){.interval = interval};
        last->interval = interval_umbrella(last->interval, interval);
        for (size_t i = 0; i < chunk->segment_count; i++)
            add_segment(last, &chunk->segments[i]);
    }
    return true;
}

static bool chunks_are_large_enough(const struct advice *advice)
{
    int64_t count = MAX_OF((int64_t)advice->chunks.count, (int64_t)1);
    return advice->now.bytes / count >= GOOD_SEGMENT_BYTES / ENOUGH_DIVISOR ||
           advice->now.rows / count >= GOOD_SEGMENT_ROWS / ENOUGH_DIVISOR;
}

/* The finest standard granularity whose chunks are large enough, or NULL if none is better than the present chunks. It
 * goes no further than a month, since retention drops whole chunks. Sets the advice's chunks. */
static const char *choose_granularity(struct advice *advice, const struct timeline *timeline)
{
    static const char *const names[] = {"HOUR", "DAY", "MONTH"};
    const char *chosen = NULL;
    struct granularity best, granularity;
    size_t count = advice->chunks.count;
    for (size_t i = 0; i < COUNT_OF(names) && !chunks_are_large_enough(advice); i++) {
        struct json *name = json_new_string(names[i]);
        bool fits =
            granularity_parse(name, &granularity, &(struct error){0}) && cut_chunks(advice, timeline, &granularity);
        json_free(name);
        if (fits && advice->chunks.count < count) {
            chosen = names[i];
            best = granularity;
            count = advice->chunks.count;
        } else {
            cut_chunks(advice, timeline, chosen != NULL ? &best : NULL);
        }
    }
    return chosen;
}

static void advise_on_lateness(struct advice *advice, const struct lateness *lateness)
{
    json_set_string(advice->config, "skipOffsetFromLatest", "PT0S");
    advice_add_finding(
        advice, "newest_data", "skipOffsetFromLatest",
        "The clock, by tamp.minAge, holds young data back. An offset from the newest data would hold that "
        "back for ever once ingestion stops.");
    struct json *own = advice_section(advice->config, "tamp");
    json_set_string(own, "minAge", lateness->segments > 0 ? lateness->usual : "P1D");
    if (lateness->segments == 0) {
        advice_add_finding(advice, "lateness_unknown", "tamp.minAge",
                           "No segment that was ingested while its chunk was current is left, so how late rows arrive "
                           "can't be told. A day is a cautious guess.");
        return;
    }
    advice_add_finding(advice, "lateness", "tamp.minAge",
                       "%s of %s segments were created within %s of their chunk's end.",
                       text_count(lateness->segments - lateness->late_segments).text,
                       text_count(lateness->segments).text, lateness->usual);
    if (lateness->late_segments == 0)
        return;
    json_set_bool(advice_section(advice->config, "taskContext"), "useConcurrentLocks", true);
    advice_add_finding(
        advice, "late_data", "taskContext.useConcurrentLocks",
        "%s came later than tamp.minAge, the last by %s after its chunk's end. With concurrent locks such "
        "rows neither wait for a task nor stop it. Ingestion must set useConcurrentLocks too.",
        text_count(lateness->late_segments).text, text_duration(lateness->latest_ms).text);
}

static void add_age_rule(struct advice *advice, const struct lateness *lateness)
{
    struct json *rule = json_new_object();
    json_set_string(rule, "olderThan", lateness->utmost);
    json_append(json_set(advice_section(advice->config, "tamp"), "rules", json_new_array()), rule);
    advice->has_age_rule = true;
}

/* A config that names neither would undo what earlier compactions have chosen. */
static void keep_earlier_choices(struct advice *advice, const struct snapshot *snapshot,
                                 const struct timeline *timeline)
{
    const struct segment *newest = NULL;
    for (const struct chunk *chunk = timeline->chunks; chunk < timeline->chunks + timeline->chunk_count; chunk++) {
        const struct segment *first = chunk->segments;
        if (chunk->visible && first->state_index > 0 && (newest == NULL || first->created_ms > newest->created_ms))
            newest = first;
    }
    struct json *state = json_parse_or_null(newest != NULL ? snapshot->states[newest->state_index]->json : NULL);
    const struct json *partitions = json_get(state, "partitionsSpec");
    const char *kind = json_get_string(partitions, "type", "dynamic");
    advice->keeps_partitions = strcmp(kind, "dynamic") != 0;
    if (advice->keeps_partitions) {
        json_set(advice_section(advice->config, "tuningConfig"), "partitionsSpec", json_copy(partitions));
        advice_add_finding(advice, "partitions_kept", "tuningConfig.partitionsSpec",
                           "The last compaction chose %s partitions. They stay, since queries may rely on them.", kind);
    }
    if (json_first(json_get(state, "indexSpec")) != NULL) {
        json_set(advice_section(advice->config, "tuningConfig"), "indexSpec", json_copy(json_get(state, "indexSpec")));
        advice_add_finding(advice, "encodings_kept", "tuningConfig.indexSpec",
                           "It starts from the encodings of the last compaction.");
    }
    json_free(state);
}

int64_t advice_chunk_segments(const struct advised_chunk *chunk, const struct compaction_yield *yield)
{
    double rows = chunk->rows >= 0 ? (double)chunk->rows : (double)chunk->bytes * yield->rows_per_byte;
    double segments = rows > 0 ? rows * yield->rows_per_row / (double)yield->rows_per_segment
                               : (double)chunk->bytes / (double)GOOD_SEGMENT_BYTES;
    return (int64_t)fmax(ceil(segments), 1);
}

void advice_predict(struct advice *advice, const struct compaction_yield *yield)
{
    advice->predicted_segments = 0;
    for (size_t i = 0; i < advice->chunks.count; i++)
        advice->predicted_segments += advice_chunk_segments(&advice->chunks.items[i], yield);
    advice->predicted_bytes = llround((double)advice->now.fresh_bytes * yield->fresh_bytes +
                                      (double)(advice->now.bytes - advice->now.fresh_bytes) * yield->compacted_bytes);
}

static void judge_sizes(struct advice *advice)
{
    const struct advised_chunk *now = &advice->now;
    if (advice->predicted_segments * 2 <= now->segments)
        advice_add_finding(advice, "small_segments", NULL,
                           "Its %s segments hold %s on average, where about %s is good.",
                           text_count(now->segments).text, text_bytes(now->bytes / now->segments).text,
                           text_bytes(GOOD_SEGMENT_BYTES).text);
    else if (now->bytes / now->segments > 2 * GOOD_SEGMENT_BYTES)
        advice_add_finding(advice, "large_segments", NULL, "Its segments hold %s on average, where about %s is good.",
                           text_bytes(now->bytes / now->segments).text, text_bytes(GOOD_SEGMENT_BYTES).text);
    else
        advice_add_finding(advice, "sizes_fit", NULL, "Compaction would not much change how many segments it has.");
}

static void advise_on_chunks(struct advice *advice, const struct timeline *timeline, const struct lateness *lateness)
{
    int64_t count = (int64_t)advice->chunks.count;
    const char *granularity = choose_granularity(advice, timeline);
    if (granularity == NULL)
        return;
    if (lateness->segments > 0) {
        add_age_rule(advice, lateness);
        advice_add_finding(advice, "rule_by_age", "tamp.rules",
                           "Younger data keeps its chunks, since rows have arrived up to %s after a chunk's end, and a "
                           "coarser chunk would be locked and rewritten for each.",
                           text_duration(lateness->latest_ms).text);
    }
    json_set_string(advice_section(advice_final_settings(advice), "granularitySpec"), "segmentGranularity",
                    granularity);
    advice_add_finding(
        advice, "coarser_granularity", advice->has_age_rule ? "tamp.rules" : "granularitySpec.segmentGranularity",
        "Its %s chunks hold %s on average; chunks of a %s will hold %s. Retention rules drop whole chunks.",
        text_count(count).text, text_bytes(advice->now.bytes / count).text, granularity,
        text_bytes(advice->now.bytes / (int64_t)advice->chunks.count).text);
}

struct advice advice_from_metadata(const struct snapshot *snapshot)
{
    struct advice advice = {.config = json_new_object()};
    advice.datasource = arena_strdup(&advice.arena, snapshot->datasource);
    json_set_string(advice.config, "dataSource", advice.datasource);
    struct arena scratch = {0};
    struct timeline timeline = timeline_build(&scratch, snapshot->segments, snapshot->segment_count);
    for (const struct chunk *chunk = timeline.chunks; chunk < timeline.chunks + timeline.chunk_count; chunk++) {
        for (size_t i = 0; chunk->visible && i < chunk->segment_count; i++) {
            if (chunk->segments[i].shard_type != SHARD_TOMBSTONE)
                add_segment(&advice.now, &chunk->segments[i]);
        }
    }
    if (advice.now.segments == 0) {
        advice_add_finding(&advice, "no_data", NULL, "It has no visible segment with rows.");
        arena_free(&scratch);
        return advice;
    }

    struct lateness lateness = lateness_measure(&timeline);
    cut_chunks(&advice, &timeline, NULL);
    advise_on_lateness(&advice, &lateness);
    advise_on_chunks(&advice, &timeline, &lateness);
    keep_earlier_choices(&advice, snapshot, &timeline);
    advice_predict(&advice, &(struct compaction_yield){1, 1, 1, .rows_per_segment = GOOD_SEGMENT_ROWS});
    judge_sizes(&advice);
    advice_add_finding(&advice, "queries_unknown", NULL,
                       "The data does not tell which columns queries filter on. Range partitions on those let a Broker "
                       "skip segments, wherever a chunk has several.");
    arena_free(&scratch);
    return advice;
}

void advice_free(struct advice *advice)
{
    json_free(advice->config);
    mem_free(advice->findings.items);
    mem_free(advice->chunks.items);
    arena_free(&advice->arena);
}

int advice_compare(const void *left, const void *right)
{
    const struct advice *a = left, *b = right;
    int64_t a_saves = a->now.segments - a->predicted_segments, b_saves = b->now.segments - b->predicted_segments;
    if (a_saves != b_saves)
        return a_saves > b_saves ? -1 : 1;
    return strcmp(a->datasource, b->datasource);
}
