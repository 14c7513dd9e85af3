#include "coordinator/advice/trial.h"

#include <math.h>
#include <string.h>

enum {
    MAX_PARTITION_KEYS = 3,
    MAX_SORT_KEYS = 2,
};

/* Less than this share of the bytes is not worth a setting that is slower to read. */
#define LEAST_SAVING 0.02
#define ROUND_ROWS 100000

enum needed_column {
    NEEDS_NOTHING,
    NEEDS_JSON,
    NEEDS_COMPLEX,
};

/* Each is tried on top of those before it that paid. */
static const struct {
    const char *key; /* in the indexSpec */
    const char *value;
    enum needed_column needs;
    const char *what, *price;
} encodings[] = {
    {"stringDictionaryEncoding", "{\"type\": \"frontCoded\", \"bucketSize\": 4, \"formatVersion\": 1}", NEEDS_NOTHING,
     "Front coding of strings", "Looking a value up takes a little longer."},
    {"longEncoding", "\"auto\"", NEEDS_NOTHING, "Packing whole numbers", "It costs queries nothing."},
    {"dimensionCompression", "\"zstd\"", NEEDS_NOTHING, "zstd for string columns",
     "Scans decompress more slowly than with lz4."},
    {"metricCompression", "\"zstd\"", NEEDS_NOTHING, "zstd for numbers", "Scans decompress more slowly than with lz4."},
    {"jsonCompression", "\"zstd\"", NEEDS_JSON, "zstd for whole json values",
     "Only queries that read a whole value, and not a path, are slower."},
    {"complexMetricCompression", "\"zstd\"", NEEDS_COMPLEX, "zstd for sketches",
     "It needs Druid 31, and queries on them decompress."},
};

struct trial {
    struct advice *advice;
    struct sample sample;
    struct json *settings;      /* the best so far */
    struct merge_progress best; /* their result */
};

static double saving(const struct merge_progress *before, const struct merge_progress *after)
{
    return 1 - (double)after->bytes_out / (double)MAX_OF(before->bytes_out, 1);
}

/* False if the merge declines the settings, or there is no time left. */
static bool measure(struct trial *trial, const char *step, const struct json *settings, struct merge_progress *totals)
{
    return !trial->sample.is_out_of_time && sample_merge(&trial->sample, step, settings, totals, &(struct error){0});
}

static void try_encodings(struct trial *trial)
{
    for (size_t i = 0; i < COUNT_OF(encodings); i++) {
        if ((encodings[i].needs == NEEDS_JSON && !trial->sample.has_json) ||
            (encodings[i].needs == NEEDS_COMPLEX && !trial->sample.has_complex))
            continue;
        struct json *settings = json_copy(trial->settings);
        json_set(advice_section(settings, "tuningConfig.indexSpec"), encodings[i].key,
                 json_parse_or_null(encodings[i].value));
        struct merge_progress totals;
        if (json_equal(settings, trial->settings) || !measure(trial, encodings[i].key, settings, &totals) ||
            saving(&trial->best, &totals) < LEAST_SAVING) {
            json_free(settings);
            continue;
        }
        json_set(advice_section(trial->advice->config, "tuningConfig.indexSpec"), encodings[i].key,
                 json_parse_or_null(encodings[i].value));
        advice_add_finding(trial->advice, "encoding", "tuningConfig.indexSpec", "%s saves %.0f%% (%s). %s",
                           encodings[i].what, 100 * saving(&trial->best, &totals), encodings[i].key,
                           encodings[i].price);
        json_free(trial->settings);
        trial->settings = settings;
        trial->best = totals;
    }
}

static int64_t choose_rows_per_segment(const struct trial *trial)
{
    double row_bytes = (double)trial->best.bytes_out / (double)MAX_OF(trial->best.rows_out, 1);
    if (row_bytes * GOOD_SEGMENT_ROWS <= 2 * GOOD_SEGMENT_BYTES)
        return GOOD_SEGMENT_ROWS;
    return (int64_t)fmax(round(GOOD_SEGMENT_BYTES / row_bytes / ROUND_ROWS), 1) * ROUND_ROWS;
}

/* The columns of the fewest values, which compress best in runs. One that nearly always has the same value divides
 * nothing, and is passed over. Enough are taken that no combination should outgrow one of so many segments. */
static struct json *choose_keys(const struct sample *sample, size_t max_count, int64_t segments, double *top_share)
{
    struct json *keys = json_new_array();
    *top_share = 1;
    for (size_t i = 0; i < sample->keys.count && json_count(keys) < max_count && *top_share * (double)segments > 0.5;
         i++) {
        if (sample->keys.items[i].top_share > 0.5)
            continue;
        json_append(keys, json_new_string(sample->keys.items[i].name));
        *top_share *= sample->keys.items[i].top_share;
    }
    return keys;
}

static struct json *set_partitions(struct json *settings, const struct json *keys, int64_t rows)
{
    struct json *spec = json_set(advice_section(settings, "tuningConfig"), "partitionsSpec", json_new_object());
    json_set_string(spec, "type", keys != NULL ? "range" : "dynamic");
    json_set_int64(spec, keys != NULL ? "targetRowsPerSegment" : "maxRowsPerSegment", rows);
    if (keys != NULL)
        json_set(spec, "partitionDimensions", json_copy(keys));
    return settings;
}

/* The sample is cut into as many segments as a chunk will have, both by time and by the keys. Gives the saving. */
static double try_partitions(struct trial *trial, int64_t segments, int64_t rows_per_segment)
{
    double top_share, saved = 0;
    struct json *keys = choose_keys(&trial->sample, MAX_PARTITION_KEYS, segments, &top_share);
    int64_t rows = trial->best.rows_out / segments + 1;
    struct json *by_time = set_partitions(json_copy(trial->settings), NULL, rows);
    struct json *by_keys = set_partitions(json_copy(trial->settings), keys, rows);
    struct merge_progress dynamic, range;
    if (top_share * (double)segments <= 1 && measure(trial, "dynamic partitions", by_time, &dynamic) &&
        measure(trial, "range partitions", by_keys, &range) && saving(&dynamic, &range) >= LEAST_SAVING) {
        struct advice *advice = trial->advice;
        saved = saving(&dynamic, &range);
        set_partitions(advice_final_settings(advice), keys, rows_per_segment);
        advice_add_finding(
            advice, "range_partitions", advice->has_age_rule ? "tamp.rules" : "tuningConfig.partitionsSpec",
            "A chunk will have about %s segments. Cutting it by these keys, which have few values and no "
            "dominant one, saves %.0f%%. Put first a column that queries filter on, if there is one. "
            "Under range partitions every task is major.",
            text_count(segments).text, 100 * saved);
    }
    json_free(by_keys);
    json_free(by_time);
    json_free(keys);
    return saved;
}

static bool is_among(const struct json *names, const char *name)
{
    JSON_EACH(item, names) {
        if (text_equal(json_string(item), name))
            return true;
    }
    return false;
}

/* It takes a list of the dimensions, which drops any that is added later. So it is measured, and never advised. */
static void try_sort_order(struct trial *trial)
{
    if (trial->sample.dimensions == NULL)
        return;
    double top_share;
    struct json *keys = choose_keys(&trial->sample, MAX_SORT_KEYS, INT32_MAX, &top_share);
    struct json *settings = json_copy(trial->settings);
    struct json *spec = advice_section(settings, "dimensionsSpec");
    json_set_bool(spec, "forceSegmentSortByTime", false);
    struct json *order = json_set(spec, "dimensions", json_new_array());
    struct buffer names = {0};
    JSON_EACH(key, keys) {
        JSON_EACH(dimension, trial->sample.dimensions) {
            if (text_equal(json_get_string(dimension, "name", NULL), json_string(key)))
                json_append(order, json_copy(dimension));
        }
        buffer_printf(&names, "%s\"%s\"", names.size > 0 ? " and " : "", json_string(key));
    }
    json_append(order, json_parse_or_null("{\"type\": \"long\", \"name\": \"__time\"}"));
    JSON_EACH(dimension, trial->sample.dimensions) {
        if (!is_among(keys, json_get_string(dimension, "name", NULL)))
            json_append(order, json_copy(dimension));
    }
    struct merge_progress totals;
    if (names.size > 0 && measure(trial, "sort order", settings, &totals) &&
        saving(&trial->best, &totals) >= LEAST_SAVING)
        advice_add_finding(
            trial->advice, "sort_order", NULL,
            "Sorting by %s before the time would save %.0f%% more. It is not in the file: it takes a list "
            "of all dimensions, which drops any that is added later, and forceSegmentSortByTime: false.",
            names.data, 100 * saving(&trial->best, &totals));
    buffer_free(&names);
    json_free(settings);
    json_free(keys);
}

static void try_rollup(struct trial *trial)
{
    struct json *settings = json_copy(trial->settings);
    const char *coarser = trial->sample.is_rolled_up ? "DAY" : "HOUR";
    json_set_string(advice_section(settings, "granularitySpec"), "queryGranularity", coarser);
    json_set_bool(advice_section(settings, "granularitySpec"), "rollup", true);
    struct merge_progress totals;
    if (measure(trial, "rollup", settings, &totals))
        advice_add_finding(
            trial->advice, "rollup", NULL,
            "Rollup by the %s on the same dimensions would leave %.0f%% of the rows and %.0f%% of the bytes. It "
            "is not in the file, since it loses single rows and their times.",
            coarser, 100 * (double)totals.rows_out / (double)MAX_OF(trial->best.rows_out, 1),
            100 * (1 - saving(&trial->best, &totals)));
    json_free(settings);
}

static void try_all(struct trial *trial)
{
    struct advice *advice = trial->advice;
    const struct merge_progress first = trial->best;
    try_encodings(trial);
    double input_bytes = (double)MAX_OF(trial->sample.input_bytes, 1);
    struct compaction_yield yield = {
        .fresh_bytes = (double)trial->best.bytes_out / input_bytes,
        .compacted_bytes =
            (double)trial->best.bytes_out / (trial->sample.is_fresh ? (double)first.bytes_out : input_bytes),
        .rows_per_row = (double)first.rows_out / (double)first.rows_in,
        .rows_per_byte = (double)first.rows_in / input_bytes,
        .rows_per_segment = choose_rows_per_segment(trial),
    };
    if (!advice->keeps_partitions && yield.rows_per_segment != GOOD_SEGMENT_ROWS) {
        set_partitions(advice->config, NULL, yield.rows_per_segment);
        advice_add_finding(
            advice, "wide_rows", "tuningConfig.partitionsSpec", "A row takes %s, so %s of them fill a segment.",
            text_bytes(trial->best.bytes_out / trial->best.rows_out).text, text_count(yield.rows_per_segment).text);
    }
    advice_predict(advice, &yield);
    int64_t segments = advice->predicted_segments / (int64_t)advice->chunks.count;
    if (!advice->keeps_partitions && segments > 1) {
        double kept = 1 - try_partitions(trial, segments, yield.rows_per_segment);
        advice->predicted_bytes = llround((double)advice->predicted_bytes * kept);
    }
    try_sort_order(trial);
    try_rollup(trial);
    advice_add_finding(advice, "sampled", NULL,
                       "The bytes were measured by tamp's merge on %s rows (%s) of %s. With Druid's own task they may "
                       "differ by a tenth.",
                       text_count(first.rows_in).text, text_bytes(trial->sample.input_bytes).text,
                       interval_format(trial->sample.request.interval).text);
    if (trial->sample.is_out_of_time)
        advice_add_finding(advice, "out_of_time", NULL, "Some settings were not tried; raise --budget.");
}

void trial_refine(const struct trial_setting *setting, struct advice *advice)
{
    if (advice->chunks.count == 0)
        return;
    struct trial trial = {advice, .settings = json_new_object()};
    const struct json *encodings_kept = json_get(json_get(advice->config, "tuningConfig"), "indexSpec");
    if (encodings_kept != NULL)
        json_set(advice_section(trial.settings, "tuningConfig"), "indexSpec", json_copy(encodings_kept));
    struct error err;
    bool ok = sample_open(&trial.sample, setting, advice, &err) &&
              sample_merge(&trial.sample, "as it is", trial.settings, &trial.best, &err) &&
              (trial.best.rows_out > 0 || error_set(&err, ERROR_NOT_FOUND, "the sample has no rows"));
    if (ok)
        try_all(&trial);
    else
        advice_add_finding(advice, "not_sampled", NULL,
                           "No sample was merged, so no encoding was tried, and the bytes are predicted to stay: %s.",
                           err.message);
    sample_close(&trial.sample);
    json_free(trial.settings);
}
