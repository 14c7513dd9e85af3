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

int64_t report_sum(int64_t a, int64_t b)
{
    if (a < 0 || b < 0)
        return MAX_OF(MAX_OF(a, b), REPORT_UNKNOWN);
    return a > INT64_MAX - b ? INT64_MAX : a + b;
}

void spread_add(struct spread *spread, int64_t value)
{
    if (value < 0)
        return;
    spread->min = spread->samples == 0 ? value : MIN_OF(spread->min, value);
    spread->max = MAX_OF(spread->max, value);
    spread->total = report_sum(spread->total, value);
    spread->samples++;
}

void report_init(struct report *report)
{
    *report = (struct report){.progress = -1, .rows_per_second = -1};
    for (size_t i = 0; i < FIGURE_COUNT; i++)
        report->totals[i] = REPORT_UNKNOWN;
}

struct report_phase *report_add_phase(struct report *report, const char *name)
{
    if (report->phase_count == REPORT_MAX_PHASES)
        return &report->phases[REPORT_MAX_PHASES - 1];
    struct report_phase *phase = &report->phases[report->phase_count++];
    *phase = (struct report_phase){
        .name = name,
        .start_ms = REPORT_UNKNOWN,
        .duration_ms = REPORT_UNKNOWN,
        .succeeded = REPORT_UNKNOWN,
        .failed = REPORT_UNKNOWN,
        .expected = REPORT_UNKNOWN,
        .cpu_ms = REPORT_UNKNOWN,
        .wait_ms = REPORT_UNKNOWN,
    };
    return phase;
}

void report_phase_add_error(struct report_phase *phase, const char *error)
{
    size_t at = 0;
    while (at < REPORT_MAX_ERRORS && phase->errors[at] != NULL) {
        if (strcmp(phase->errors[at++], error) == 0)
            return;
    }
    if (at == REPORT_MAX_ERRORS)
        memmove(phase->errors, phase->errors + 1, --at * sizeof *phase->errors);
    phase->errors[at] = error;
}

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

static struct json *report_to_json(const struct report *report)
{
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
    json_set(json, "published", NULL);
    json_set_string(json, "note", report->note);
    json_set_string(json, "error", report->error);
    json_set(json, "finding", NULL);
    return json;
}

char *report_print(const struct report *report)
{
    struct json *json = report_to_json(report);
    char *text = json_print(json);
    json_free(json);
    return text;
}

/* The rows are unknown unless every segment's are known. Returns their spread. */
static struct spread set_sums(struct json *object, const struct published_segment *segments, size_t count)
{
    struct spread bytes = {0};
    struct spread rows = {0};
    for (size_t i = 0; i < count; i++) {
        spread_add(&bytes, segments[i].size_bytes);
        spread_add(&rows, segments[i].rows);
    }
    bool all_known = rows.samples == (int64_t)count;
    set_figure(object, "segments", (int64_t)count);
    set_figure(object, "bytes", bytes.total);
    set_figure(object, "rows", all_known ? rows.total : REPORT_UNKNOWN);
    return all_known ? rows : (struct spread){0};
}

static struct json *published_to_json(const struct published_segment *segments, size_t count)
{
    struct json *published = json_new_object();
    struct spread rows = set_sums(published, segments, count);
    set_spread(published, "rowsPerSegment", &rows);
    struct json *intervals = json_set(published, "intervals", json_new_array());
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && interval_equal(segments[end].interval, segments[first].interval))
            end++;
        struct json *entry = json_new_object();
        json_set_string(entry, "interval", interval_format(segments[first].interval).text);
        set_sums(entry, segments + first, end - first);
        json_append(intervals, entry);
    }
    return published;
}

static void fill_total(struct json *totals, enum report_figure figure, const struct json *published, const char *key)
{
    if (json_get(totals, report_figure_names[figure]) == NULL)
        json_set(totals, report_figure_names[figure], json_copy(json_get(published, key)));
}

/* A report that is missing or can't be read starts afresh. */
static struct json *reopen(const char *printed)
{
    struct json *json = json_parse_or_null(printed);
    if (json_is_object(json_get(json, "totals")))
        return json;
    json_free(json);
    struct report empty;
    report_init(&empty);
    return report_to_json(&empty);
}

char *report_conclude(const char *printed, const struct published_segment *segments, size_t count, const char *error,
                      const char *finding)
{
    struct json *json = reopen(printed);
    json_set_bool(json, "complete", true);
    json_set(json, "phase", NULL);
    json_set(json, "phasesLeft", json_new_array());
    const struct json *published = json_set(json, "published", published_to_json(segments, count));
    struct json *totals = json_member(json, "totals");
    fill_total(totals, FIGURE_SEGMENTS, published, "segments");
    fill_total(totals, FIGURE_BYTES_OUT, published, "bytes");
    fill_total(totals, FIGURE_ROWS_OUT, published, "rows");
    if (error != NULL)
        json_set_string(json, "error", error);
    json_set_string(json, "finding", finding);
    char *text = json_print(json);
    json_free(json);
    return text;
}
