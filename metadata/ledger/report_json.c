/* report_json.c: a report to JSON and back. */
#include "metadata/ledger/report.h"

#include <string.h>

const char *const report_figure_names[FIGURE_COUNT] = {
    [FIGURE_BYTES_IN] = "bytesIn",
    [FIGURE_BYTES_OUT] = "bytesOut",
    [FIGURE_ROWS_IN] = "rowsIn",
    [FIGURE_ROWS_FILTERED] = "rowsFiltered",
    [FIGURE_ROWS_UNPARSEABLE] = "rowsUnparseable",
    [FIGURE_ROWS_OUT] = "rowsOut",
    [FIGURE_SPILLS] = "spills",
    [FIGURE_FETCH_MS] = "fetchMs",
    [FIGURE_SEGMENTS] = "segments",
};

static void set_figure(struct json *object, const char *key, int64_t value)
{
    json_set(object, key, value < 0 ? NULL : json_new_int64(value));
}

static void set_measure(struct json *object, const char *key, double value)
{
    json_set(object, key, value < 0 ? NULL : json_new_double(value));
}

static void set_time(struct json *object, const char *key, int64_t instant_ms)
{
    json_set(object, key, instant_ms <= 0 ? NULL : json_new_string(instant_format(instant_ms).text));
}

static void set_spread(struct json *object, const char *key, const struct spread *spread)
{
    struct json *json = json_set(object, key, spread->samples == 0 ? NULL : json_new_object());
    if (spread->samples == 0)
        return;
    set_figure(json, "total", spread->total);
    set_figure(json, "min", spread->min);
    set_measure(json, "mean", (double)spread->total / (double)spread->samples);
    set_figure(json, "max", spread->max);
}

static struct json *phase_to_json(const struct report_phase *phase)
{
    struct json *json = json_new_object();
    json_set_string(json, "name", phase->name);
    set_time(json, "start", phase->start_ms);
    set_figure(json, "durationMs", phase->duration_ms);
    struct json *subtasks = json_set(json, "subtasks", json_new_object());
    set_figure(subtasks, "succeeded", phase->succeeded);
    set_figure(subtasks, "failed", phase->failed);
    set_figure(subtasks, "expected", phase->expected);
    set_spread(subtasks, "durationMs", &phase->subtask_ms);
    struct json *figures = json_set(json, "figures", json_new_object());
    for (size_t i = 0; i < FIGURE_COUNT; i++)
        set_spread(figures, report_figure_names[i], &phase->figures[i]);
    set_figure(json, "cpuMs", phase->cpu_ms);
    set_figure(json, "waitMs", phase->wait_ms);
    struct json *errors = json_set(json, "errors", json_new_array());
    for (size_t i = 0; i < REPORT_MAX_ERRORS; i++) {
        if (phase->errors[i] != NULL)
            json_append(errors, json_new_string(phase->errors[i]));
    }
    return json;
}

static struct json *sums_to_json(struct json *json, const struct published_sums *sums)
{
    set_figure(json, "segments", sums->segments);
    set_figure(json, "bytes", sums->bytes);
    set_figure(json, "rows", sums->rows);
    return json;
}

static struct json *published_to_json(const struct report *report)
{
    struct json *json = sums_to_json(json_new_object(), &report->published);
    set_spread(json, "rowsPerSegment", &report->rows_per_segment);
    struct json *chunks = json_set(json, "intervals", json_new_array());
    struct json *versions = json_set(json, "versions", json_new_array());
    for (size_t i = 0; i < report->chunk_count; i++) {
        struct json *chunk = json_new_object();
        json_set_string(chunk, "interval", interval_format(report->chunks[i].interval).text);
        json_append(versions, json_new_string(report->chunks[i].version));
        json_append(chunks, sums_to_json(chunk, &report->chunks[i]));
    }
    return json;
}

static void set_inputs(struct json *json, const struct report_inputs *inputs)
{
    struct json *ids = json_set(json, "inputs", inputs->ids != NULL ? json_new_array() : NULL);
    for (size_t i = 0; inputs->ids != NULL && i < inputs->count; i++)
        json_append(ids, json_new_string(inputs->ids[i]));
    json_set(json, "replaced", inputs->ids != NULL ? sums_to_json(json_new_object(), &inputs->sums) : NULL);
}

struct json *report_to_json(const struct report *report)
{
    if (report == NULL)
        return NULL;
    struct json *json = json_new_object();
    json_set_bool(json, "complete", report->complete);
    set_time(json, "updated", report->updated_ms);
    json_set_string(json, "phase", report->complete ? NULL : report->phase);
    struct json *left = json_set(json, "phasesLeft", json_new_array());
    set_measure(json, "progress", report->progress);
    set_measure(json, "rowsPerSecond", report->rows_per_second);
    struct json *phases = json_set(json, "phases", json_new_array());
    for (size_t i = 0; i < report->phase_count; i++) {
        const struct report_phase *phase = &report->phases[i];
        json_append(phases, phase_to_json(phase));
        if (!report->complete && phase->start_ms == REPORT_UNKNOWN)
            json_append(left, json_new_string(phase->name));
    }
    struct json *totals = json_set(json, "totals", json_new_object());
    for (size_t i = 0; i < FIGURE_COUNT; i++)
        set_figure(totals, report_figure_names[i], report->totals[i]);
    set_inputs(json, &report->inputs);
    json_set(json, "published", report->concluded ? published_to_json(report) : NULL);
    json_set_string(json, "note", report->note);
    json_set_string(json, "error", report->error);
    json_set_string(json, "finding", report->finding);
    return json;
}

char *report_print(const struct report *report)
{
    if (report == NULL)
        return NULL;
    struct json *json = report_to_json(report);
    char *text = json_print(json);
    json_free(json);
    return text;
}

static int64_t get_figure(const struct json *object, const char *key)
{
    return json_get_int64(object, key, REPORT_UNKNOWN);
}

static int64_t get_time(const struct json *object, const char *key)
{
    const char *text = json_get_string(object, key, "");
    int64_t instant_ms;
    struct error ignored;
    return instant_parse(text, strlen(text), &instant_ms, &ignored) ? instant_ms : REPORT_UNKNOWN;
}

/* The number of samples is not printed, but follows from the mean. */
static struct spread get_spread(const struct json *object, const char *key)
{
    const struct json *json = json_get(object, key);
    if (json == NULL)
        return (struct spread){0};
    struct spread spread = {1, get_figure(json, "total"), get_figure(json, "min"), get_figure(json, "max")};
    double mean = json_get_double(json, "mean", 0);
    double samples = mean > 0 ? (double)spread.total / mean + 0.5 : 0;
    if (samples >= 1 && samples < INT32_MAX)
        spread.samples = (int64_t)samples;
    return spread;
}

static void read_phase(struct report *report, const struct json *json)
{
    struct report_phase *phase = report_add_phase(report, json_get_string(json, "name", ""));
    phase->start_ms = get_time(json, "start");
    phase->duration_ms = get_figure(json, "durationMs");
    const struct json *subtasks = json_get(json, "subtasks");
    phase->succeeded = get_figure(subtasks, "succeeded");
    phase->failed = get_figure(subtasks, "failed");
    phase->expected = get_figure(subtasks, "expected");
    phase->subtask_ms = get_spread(subtasks, "durationMs");
    for (size_t i = 0; i < FIGURE_COUNT; i++)
        phase->figures[i] = get_spread(json_get(json, "figures"), report_figure_names[i]);
    phase->cpu_ms = get_figure(json, "cpuMs");
    phase->wait_ms = get_figure(json, "waitMs");
    JSON_EACH(error, json_get(json, "errors")) {
        if (json_is_string(error))
            report_phase_add_error(phase, json_string(error));
    }
}

static struct published_sums read_sums(const struct json *json)
{
    struct published_sums sums = {
        .segments = get_figure(json, "segments"),
        .bytes = get_figure(json, "bytes"),
        .rows = get_figure(json, "rows"),
    };
    const char *text = json_get_string(json, "interval", "");
    struct error ignored;
    if (!interval_parse(text, strlen(text), &sums.interval, &ignored))
        sums.interval = (struct interval){0};
    return sums;
}

static void read_published(struct report *report, const struct json *json, struct arena *arena)
{
    report->concluded = json != NULL;
    report->published = read_sums(json);
    report->rows_per_segment = get_spread(json, "rowsPerSegment");
    const struct json *listed = json_get(json, "intervals");
    struct published_sums *chunks = arena_alloc(arena, json_count(listed), sizeof *chunks);
    const struct json *version = json_first(json_get(json, "versions"));
    JSON_EACH(chunk, listed) {
        chunks[report->chunk_count] = read_sums(chunk);
        chunks[report->chunk_count++].version = json_string(version);
        version = version != NULL ? json_next(version) : NULL;
    }
    report->chunks = chunks;
}

static struct report_inputs read_inputs(const struct json *json, struct arena *arena)
{
    const struct json *listed = json_get(json, "inputs");
    if (!json_is_array(listed))
        return (struct report_inputs){0};
    const char **ids = arena_alloc(arena, json_count(listed), sizeof *ids);
    struct report_inputs inputs = {ids, .sums = read_sums(json_get(json, "replaced"))};
    JSON_EACH(id, listed)
        ids[inputs.count++] = json_string(id);
    return inputs;
}

struct report *report_parse(const char *text)
{
    struct json *json = json_parse_or_null(text);
    if (!json_is_object(json)) {
        json_free(json);
        return NULL;
    }
    struct arena scratch = {0};
    struct report report;
    report_init(&report);
    report.complete = json_get_bool(json, "complete", false);
    report.updated_ms = get_time(json, "updated");
    report.phase = json_get_string(json, "phase", NULL);
    report.progress = json_get_double(json, "progress", -1);
    report.rows_per_second = json_get_double(json, "rowsPerSecond", -1);
    JSON_EACH(phase, json_get(json, "phases"))
        read_phase(&report, phase);
    for (size_t i = 0; i < FIGURE_COUNT; i++)
        report.totals[i] = get_figure(json_get(json, "totals"), report_figure_names[i]);
    report.note = json_get_string(json, "note", NULL);
    report.error = json_get_string(json, "error", NULL);
    report.finding = json_get_string(json, "finding", NULL);
    read_published(&report, json_get(json, "published"), &scratch);
    report.inputs = read_inputs(json, &scratch);

    struct report *copy = report_copy(&report);
    arena_free(&scratch);
    json_free(json);
    return copy;
}
