#include "metadata/ledger/report.h"

#include <string.h>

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

void report_set_inputs(struct report *report, struct report_inputs inputs)
{
    report->inputs = inputs;
    if (inputs.ids == NULL)
        return;
    const char **ids = arena_alloc(&report->arena, inputs.count, sizeof *ids);
    for (size_t i = 0; i < inputs.count; i++)
        ids[i] = arena_strdup(&report->arena, inputs.ids[i]);
    report->inputs.ids = ids;
}

struct report *report_copy(const struct report *report)
{
    if (report == NULL)
        return NULL;
    struct report *copy = mem_alloc(1, sizeof *copy);
    /* From `complete` on: other threads may be changing the count of references. */
    size_t start = offsetof(struct report, complete);
    memcpy((char *)copy + start, (const char *)report + start, sizeof *copy - start);
    struct arena *arena = &copy->arena;
    const char **strings[] = {&copy->phase, &copy->note, &copy->error, &copy->finding};
    for (size_t i = 0; i < COUNT_OF(strings); i++)
        *strings[i] = arena_strdup(arena, *strings[i]);
    for (struct report_phase *phase = copy->phases; phase < copy->phases + copy->phase_count; phase++) {
        phase->name = arena_strdup(arena, phase->name);
        for (size_t i = 0; i < REPORT_MAX_ERRORS; i++)
            phase->errors[i] = arena_strdup(arena, phase->errors[i]);
    }
    if (report->chunk_count > 0) {
        struct published_sums *chunks = arena_copy(arena, report->chunks, report->chunk_count, sizeof *chunks);
        for (size_t i = 0; i < report->chunk_count; i++)
            chunks[i].version = arena_strdup(arena, chunks[i].version);
        copy->chunks = chunks;
    }
    report_set_inputs(copy, report->inputs);
    return copy;
}

const struct report *report_retain(const struct report *report)
{
    if (report != NULL)
        refcount_retain(&report->refs);
    return report;
}

void report_release(const struct report *report)
{
    if (report == NULL || !refcount_release(&report->refs))
        return;
    struct report *owned = (struct report *)report;
    arena_free(&owned->arena);
    mem_free(owned);
}

void published_sums_add(struct published_sums *sums, int64_t size_bytes, int64_t rows)
{
    sums->segments++;
    sums->bytes = report_sum(sums->bytes, size_bytes);
    sums->rows = sums->rows < 0 || rows < 0 ? REPORT_UNKNOWN : report_sum(sums->rows, rows);
}

static struct published_sums sum_up(const struct published_segment *segments, size_t count)
{
    struct published_sums sums = {0};
    for (size_t i = 0; i < count; i++)
        published_sums_add(&sums, segments[i].size_bytes, segments[i].rows);
    return sums;
}

static void set_published(struct report *report, const struct published_segment *segments, size_t count)
{
    report->published = sum_up(segments, count);
    report->rows_per_segment = (struct spread){0};
    for (size_t i = 0; i < count && report->published.rows >= 0; i++)
        spread_add(&report->rows_per_segment, segments[i].rows);

    struct published_sums *chunks = arena_alloc(&report->arena, count, sizeof *chunks);
    report->chunks = chunks;
    report->chunk_count = 0;
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && interval_equal(segments[end].interval, segments[first].interval))
            end++;
        chunks[report->chunk_count] = sum_up(segments + first, end - first);
        chunks[report->chunk_count].version = arena_strdup(&report->arena, segments[first].version);
        chunks[report->chunk_count++].interval = segments[first].interval;
    }
}

static void fill_total(struct report *report, enum report_figure figure, int64_t value)
{
    if (report->totals[figure] < 0)
        report->totals[figure] = value;
}

struct report *report_conclude(const struct report *report, const struct published_segment *segments, size_t count,
                               const char *error, const char *finding)
{
    struct report empty;
    report_init(&empty);
    struct report *result = report_copy(report != NULL ? report : &empty);
    result->complete = result->concluded = true;
    result->phase = NULL;
    set_published(result, segments, count);
    fill_total(result, FIGURE_SEGMENTS, result->published.segments);
    fill_total(result, FIGURE_BYTES_OUT, result->published.bytes);
    fill_total(result, FIGURE_ROWS_OUT, result->published.rows);
    if (error != NULL)
        result->error = arena_strdup(&result->arena, error);
    result->finding = arena_strdup(&result->arena, finding);
    return result;
}
