#include "compactor/runner/druid/druid_report.h"

#include <inttypes.h>
#include <string.h>

static const char *const phase_names[PHASE_COUNT] = {
    [PHASE_DETERMINE] = "determinePartitions",
    [PHASE_BUILD] = "buildSegments",
    [PHASE_MERGE] = "mergeSegments",
};

enum druid_phase druid_phase_of_type(const char *task_type)
{
    static const struct {
        const char *type;
        enum druid_phase phase;
    } types[] = {
        {"partial_dimension_cardinality", PHASE_DETERMINE},
        {"partial_dimension_distribution", PHASE_DETERMINE},
        {"single_phase_sub_task", PHASE_BUILD},
        {"partial_index_generate", PHASE_BUILD},
        {"partial_range_index_generate", PHASE_BUILD},
        {"partial_index_generic_merge", PHASE_MERGE},
    };
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (text_equal(task_type, types[i].type))
            return types[i].phase;
    }
    return PHASE_COUNT;
}

static int64_t figure_of(const struct json *object, const char *key)
{
    return json_get_int64(object, key, REPORT_UNKNOWN);
}

static void add_to(int64_t *sum, int64_t value)
{
    *sum = report_sum(*sum, value);
}

static int64_t metered_rows(const struct json *meter)
{
    static const char *const fates[] = {"processed", "processedWithError", "thrownAway", "unparseable"};
    int64_t rows = REPORT_UNKNOWN;
    for (size_t i = 0; i < COUNT_OF(fates); i++)
        add_to(&rows, figure_of(meter, fates[i]));
    return rows;
}

static void add_native_stats(struct druid_stats *stats, const struct json *payload)
{
    const struct json *meters = json_get(payload, "rowStats");
    if (json_get(meters, "totals") != NULL)
        meters = json_get(meters, "totals");
    const struct json *built = json_get(meters, "buildSegments");
    stats->present = true;
    stats->building = text_equal(json_get_string(payload, "ingestionState", NULL), "BUILD_SEGMENTS");
    stats->error = json_get_string(payload, "errorMsg", stats->error);
    add_to(&stats->rows_scanned, metered_rows(json_get(meters, "determinePartitions")));
    add_to(&stats->figures[FIGURE_ROWS_IN], metered_rows(built));
    add_to(&stats->figures[FIGURE_BYTES_IN], figure_of(built, "processedBytes"));
    add_to(&stats->figures[FIGURE_ROWS_FILTERED], figure_of(built, "thrownAway"));
    add_to(&stats->figures[FIGURE_ROWS_UNPARSEABLE], figure_of(built, "unparseable"));
}

static const struct json *msq_payload(const struct json *reports)
{
    return json_get(json_get(reports, "multiStageQuery"), "payload");
}

struct druid_stats druid_stats_read(const struct json *reports)
{
    const struct json *msq_fault = json_get(json_get(json_get(msq_payload(reports), "status"), "errorReport"), "error");
    struct druid_stats stats = {
        .present = msq_payload(reports) != NULL,
        .rows_scanned = REPORT_UNKNOWN,
        .error = json_get_string(msq_fault, "errorMessage", NULL),
    };
    for (size_t i = 0; i < FIGURE_COUNT; i++)
        stats.figures[i] = REPORT_UNKNOWN;
    /* A complete report has one such key for each inner spec, with a suffix. */
    for (const struct json *part = json_is_object(reports) ? json_first(reports) : NULL; part != NULL;
         part = json_next(part)) {
        if (text_starts_with(json_key(part), "ingestionStatsAndErrors") && json_get(part, "payload") != NULL)
            add_native_stats(&stats, json_get(part, "payload"));
    }
    return stats;
}

static bool has_ended(enum druid_status status)
{
    return status != DRUID_QUEUED && status != DRUID_RUNNING;
}

static bool has_phase(const struct task_shape *shape, enum druid_phase phase)
{
    if (phase == PHASE_BUILD)
        return true;
    if (shape->partitioning == PARTITIONING_DYNAMIC)
        return false;
    return phase == PHASE_DETERMINE ? !shape->fixed_shards : shape->slots > 1;
}

static void add_subtask(struct report_phase *phase, const struct druid_subtask *subtask)
{
    if (phase->start_ms == REPORT_UNKNOWN) {
        phase->start_ms = subtask->created_ms;
        phase->succeeded = phase->failed = 0;
    }
    phase->start_ms = MIN_OF(phase->start_ms, subtask->created_ms);
    phase->failed += subtask->status == DRUID_FAILED;
    if (subtask->cause != NULL)
        report_phase_add_error(phase, subtask->cause);
    if (subtask->status != DRUID_SUCCESS)
        return;
    phase->succeeded++;
    spread_add(&phase->subtask_ms, subtask->duration_ms);
    for (size_t i = 0; i < FIGURE_COUNT; i++)
        spread_add(&phase->figures[i], subtask->figures[i]);
}

/* For the figures that not every subtask has reported, the task's total is all that is known. */
static void fall_back_on_totals(struct report_phase *phase, const int64_t totals[FIGURE_COUNT])
{
    int64_t workers = MAX_OF(phase->succeeded, 1);
    for (size_t i = 0; i < FIGURE_COUNT; i++) {
        if (phase->figures[i].samples == workers || totals[i] < 0)
            continue;
        int64_t each = phase->succeeded == REPORT_UNKNOWN || phase->succeeded == 1 ? totals[i] : REPORT_UNKNOWN;
        phase->figures[i] = (struct spread){.samples = workers, .total = totals[i], .min = each, .max = each};
    }
}

/* Druid tells no times for a task without subtasks, so the change of phase is known only if a heartbeat saw it. */
static void time_sequential_phase(const struct druid_observation *seen, enum druid_phase which,
                                  struct report_phase *phase)
{
    bool is_first = which == PHASE_DETERMINE || !has_phase(&seen->shape, PHASE_DETERMINE);
    int64_t start_ms = is_first ? seen->started_ms : seen->build_began_ms;
    if (start_ms > 0)
        phase->start_ms = start_ms;
}

static void add_native_phases(const struct druid_observation *seen, struct report *report)
{
    struct druid_stats stats = druid_stats_read(seen->reports);
    memcpy(report->totals, stats.figures, sizeof report->totals);
    int64_t splits = REPORT_UNKNOWN;
    for (enum druid_phase which = 0; which < PHASE_COUNT; which++) {
        if (!has_phase(&seen->shape, which))
            continue;
        struct report_phase *phase = report_add_phase(report, phase_names[which]);
        for (size_t i = 0; i < seen->subtasks.count; i++) {
            if (seen->subtasks.items[i]->phase == which)
                add_subtask(phase, seen->subtasks.items[i]);
        }
        if (seen->shape.slots == 1)
            time_sequential_phase(seen, which, phase);
        if (which == PHASE_DETERMINE) {
            splits = phase->succeeded;
            spread_add(&phase->figures[FIGURE_ROWS_IN], stats.rows_scanned);
        } else if (which == PHASE_BUILD && phase->start_ms != REPORT_UNKNOWN) {
            phase->expected = splits; /* both phases read the input in the same pieces */
        }
        if (which == PHASE_BUILD && (phase->start_ms != REPORT_UNKNOWN || has_ended(seen->status)))
            fall_back_on_totals(phase, stats.figures);
    }
}

/* A phase lasts until the next begins, and by then has had all the subtasks that it needed. */
static void close_native_phases(const struct druid_observation *seen, struct report *report)
{
    for (size_t i = 1; i < report->phase_count; i++) {
        struct report_phase *phase = &report->phases[i];
        bool is_last = i + 1 == report->phase_count;
        int64_t next_ms = is_last ? REPORT_UNKNOWN : phase[1].start_ms;
        if (next_ms != REPORT_UNKNOWN || seen->status == DRUID_SUCCESS)
            phase->expected = phase->succeeded;
        bool end_unseen = !is_last && next_ms == REPORT_UNKNOWN && seen->status == DRUID_SUCCESS;
        if (phase->start_ms != REPORT_UNKNOWN && !end_unseen)
            phase->duration_ms = MAX_OF((next_ms != REPORT_UNKNOWN ? next_ms : seen->now_ms) - phase->start_ms, 0);
    }
}

/* MSQ keeps each counter as an array, with an entry for each partition. */
static int64_t sum_counter(const struct json *worker, const char *channel, const char *unit)
{
    const struct json *partitions = json_get(json_get(worker, channel), unit);
    int64_t sum = REPORT_UNKNOWN;
    JSON_EACH(partition, partitions) {
        int64_t value;
        if (json_to_int64(partition, &value))
            add_to(&sum, value);
    }
    return sum;
}

/* The stage that makes the segments has no output channel. */
static int64_t rows_written(const struct json *worker)
{
    const struct json *pushed = json_get(worker, "segmentGenerationProgress");
    return pushed != NULL ? figure_of(pushed, "rowsPushed") : sum_counter(worker, "output", "rows");
}

static void add_msq_stage(const struct json *stage, const struct json *counters, struct arena *arena,
                          struct report *report)
{
    const char *number = arena_printf(arena, "%" PRId64, figure_of(stage, "stageNumber"));
    const char *kind = json_get_string(json_get(json_get(stage, "definition"), "processor"), "type", "stage");
    struct report_phase *phase = report_add_phase(report, arena_printf(arena, "%s%s", kind, number));
    const char *start = json_get_string(stage, "startTime", "");
    const char *state = json_get_string(stage, "phase", "");
    struct error ignored;
    if (!instant_parse(start, strlen(start), &phase->start_ms, &ignored))
        phase->start_ms = REPORT_UNKNOWN;
    phase->duration_ms = figure_of(stage, "duration");
    phase->expected = figure_of(stage, "workerCount");
    if (text_equal(state, "FINISHED") || text_equal(state, "RESULTS_READY"))
        phase->succeeded = phase->expected;
    const struct json *workers = json_get(counters, number);
    JSON_EACH(worker, workers) {
        spread_add(&phase->figures[FIGURE_ROWS_IN], sum_counter(worker, "input0", "rows"));
        spread_add(&phase->figures[FIGURE_BYTES_IN], sum_counter(worker, "input0", "bytes"));
        spread_add(&phase->figures[FIGURE_ROWS_OUT], rows_written(worker));
        spread_add(&phase->figures[FIGURE_BYTES_OUT], sum_counter(worker, "output", "bytes"));
        add_to(&report->totals[FIGURE_ROWS_OUT],
               figure_of(json_get(worker, "segmentGenerationProgress"), "rowsPushed"));
    }
}

static void add_msq_phases(const struct druid_observation *seen, struct arena *arena, struct report *report)
{
    const struct json *stages = json_get(msq_payload(seen->reports), "stages");
    JSON_EACH(stage, stages) {
        add_msq_stage(stage, json_get(msq_payload(seen->reports), "counters"), arena, report);
    }
    static const enum report_figure read[] = {FIGURE_ROWS_IN, FIGURE_BYTES_IN};
    for (size_t i = 0; i < COUNT_OF(read) && report->phase_count > 1; i++) {
        const struct spread *by_first_stage = &report->phases[1].figures[read[i]];
        if (by_first_stage->samples > 0)
            report->totals[read[i]] = by_first_stage->total;
    }
}

/* Only a phase that reads the task's input can be measured, against that input. */
static double share_done(const struct druid_observation *seen, const struct report_phase *phase)
{
    bool by_rows = seen->input_rows > 0;
    int64_t done = phase->figures[by_rows ? FIGURE_ROWS_IN : FIGURE_BYTES_IN].total;
    int64_t all = by_rows ? seen->input_rows : seen->input_bytes;
    return all > 0 ? MIN_OF((double)done / (double)all, 1.0) : 0;
}

/* Every phase after the wait counts the same. */
static void set_progress(const struct druid_observation *seen, struct report *report)
{
    static const double unconfirmed = 0.99;
    size_t current = 0;
    for (size_t i = 1; i < report->phase_count; i++) {
        if (report->phases[i].start_ms != REPORT_UNKNOWN)
            current = i;
    }
    const struct report_phase *phase = &report->phases[current];
    report->phase = current == 0 && seen->started_ms > 0 ? "starting" : phase->name;
    report->progress = seen->status == DRUID_SUCCESS ? 1 : 0;
    if (seen->status != DRUID_SUCCESS && current > 0) {
        double done = (double)(current - 1) + share_done(seen, phase);
        report->progress = MIN_OF(done / (double)(report->phase_count - 1), unconfirmed);
    }
}

void druid_report_assemble(const struct druid_observation *seen, struct arena *arena, struct report *report)
{
    report_init(report);
    report->complete = has_ended(seen->status);
    struct report_phase *queued = report_add_phase(report, "queued");
    queued->start_ms = seen->created_ms;
    queued->duration_ms = MAX_OF((seen->started_ms > 0 ? seen->started_ms : seen->now_ms) - seen->created_ms, 0);
    if (seen->shape.engine == ENGINE_MSQ) {
        add_msq_phases(seen, arena, report);
    } else {
        add_native_phases(seen, report);
        close_native_phases(seen, report);
    }
    set_progress(seen, report);
}
