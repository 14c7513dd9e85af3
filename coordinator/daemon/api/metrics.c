#include "coordinator/daemon/api/metrics.h"

#define NO_LABELS NULL

struct scrape {
    struct buffer *out;
    const struct metric *metric;
    const struct plan *plan;
    const struct health *health;
    int64_t now_ms;
};

/* A name that ends in _total is a counter, and any other a gauge. Of the last four, each metric sets one. */
struct metric {
    const char *name;
    const char *labels; /* for the manual */
    const char *help;
    void (*of_daemon)(const struct scrape *scrape);
    void (*of_plan)(const struct scrape *scrape);
    void (*of_datasource)(const struct scrape *scrape, const struct datasource_plan *datasource);
    int counter;
};

static void sample(const struct scrape *scrape, const char *const *labels, double value)
{
    buffer_add_text(scrape->out, scrape->metric->name);
    if (labels != NO_LABELS) {
        buffer_add_char(scrape->out, '{');
        labels_add(scrape->out, labels);
        buffer_add_char(scrape->out, '}');
    }
    buffer_printf(scrape->out, " %.15g\n", value);
}

static double seconds(int64_t duration_ms)
{
    return (double)duration_ms / SECOND_MS;
}

static void build_info(const struct scrape *scrape)
{
    sample(scrape, LABELS("version", PACKAGE_VERSION), 1);
}

static void start_time(const struct scrape *scrape)
{
    sample(scrape, NO_LABELS, seconds(scrape->health->started_ms));
}

static void leader(const struct scrape *scrape)
{
    sample(scrape, NO_LABELS, scrape->health->leader);
}

static void connection_up(const struct scrape *scrape)
{
    for (size_t i = 0; i < LINK_COUNT; i++)
        if (scrape->health->links[i].state != LINK_UNUSED)
            sample(scrape, LABELS("connection", link_names[i]), scrape->health->links[i].state == LINK_UP);
}

static void reload_failed(const struct scrape *scrape)
{
    sample(scrape, NO_LABELS, scrape->health->reload_error.kind != ERROR_NONE);
}

static void config_info(const struct scrape *scrape)
{
    sample(scrape, LABELS("hash", scrape->health->config_hash.hex), 1);
}

static void config_changed(const struct scrape *scrape)
{
    sample(scrape, NO_LABELS, scrape->health->files_differ);
}

static void polls(const struct scrape *scrape)
{
    sample(scrape, NO_LABELS, (double)scrape->health->polls);
}

static void config_errors(const struct scrape *scrape)
{
    const struct config *config = scrape->plan->input.config;
    size_t errors = 0;
    for (size_t i = 0; i < config->problem_count; i++)
        errors += !config->problems[i].is_warning;
    sample(scrape, NO_LABELS, (double)errors);
}

static void poll_duration(const struct scrape *scrape)
{
    sample(scrape, NO_LABELS, seconds(scrape->plan->input.catalog->load_ms));
}

static void poll_rows(const struct scrape *scrape)
{
    sample(scrape, NO_LABELS, (double)scrape->plan->input.catalog->rows_fetched);
}

static void plan_duration(const struct scrape *scrape)
{
    sample(scrape, NO_LABELS, seconds(scrape->health->plan_ms));
}

static void snapshot_age(const struct scrape *scrape)
{
    sample(scrape, NO_LABELS, seconds(scrape->now_ms - scrape->plan->input.catalog->began_ms));
}

static void interned_states(const struct scrape *scrape)
{
    sample(scrape, NO_LABELS, (double)scrape->plan->input.catalog->state_count);
}

static void slots(const struct scrape *scrape)
{
    sample(scrape, NO_LABELS, scrape->plan->slots_total);
}

static void slots_used(const struct scrape *scrape)
{
    sample(scrape, NO_LABELS, scrape->plan->slots_used);
}

static void outage(const struct scrape *scrape)
{
    sample(scrape, NO_LABELS, scrape->plan->input.history->outage.since_ms != 0);
}

static void runner_enabled(const struct scrape *scrape)
{
    for (size_t i = 0; i < scrape->plan->runner_count; i++)
        sample(scrape, LABELS("runner", scrape->plan->runners[i].name), scrape->plan->runners[i].enabled);
}

static void open_tasks(const struct scrape *scrape)
{
    const struct history *history = scrape->plan->input.history;
    for (size_t i = 0; i < scrape->plan->runner_count; i++) {
        const char *runner = scrape->plan->runners[i].name;
        double counts[TASK_MINOR + 1] = {0};
        for (size_t j = 0; j < history->tasks.count; j++) {
            const struct task_record *task = history->tasks.items[j];
            if (task->state != TASK_SETTLED && text_equal(task->runner, runner))
                counts[task->mode]++;
        }
        for (size_t mode = 0; mode < COUNT_OF(counts); mode++)
            sample(scrape, LABELS("mode", task_mode_names[mode], "runner", runner), counts[mode]);
    }
}

static void sample_verdict(const struct scrape *scrape, const struct datasource_plan *datasource, size_t verdict,
                           int64_t value)
{
    if (datasource->policy != NULL || datasource->by_verdict[verdict].intervals > 0)
        sample(scrape, LABELS("datasource", datasource->name, "verdict", verdict_names[verdict]), (double)value);
}

static void intervals(const struct scrape *scrape, const struct datasource_plan *datasource)
{
    for (size_t verdict = 0; verdict < VERDICT_COUNT; verdict++)
        sample_verdict(scrape, datasource, verdict, datasource->by_verdict[verdict].intervals);
}

static void segments(const struct scrape *scrape, const struct datasource_plan *datasource)
{
    for (size_t verdict = 0; verdict < VERDICT_COUNT; verdict++)
        sample_verdict(scrape, datasource, verdict, datasource->by_verdict[verdict].segments);
}

static void segment_bytes(const struct scrape *scrape, const struct datasource_plan *datasource)
{
    for (size_t verdict = 0; verdict < VERDICT_COUNT; verdict++)
        sample_verdict(scrape, datasource, verdict, datasource->by_verdict[verdict].bytes);
}

static void sample_managed(const struct scrape *scrape, const struct datasource_plan *datasource, double value)
{
    if (datasource->policy != NULL)
        sample(scrape, LABELS("datasource", datasource->name), value);
}

static void shadow(const struct scrape *scrape, const struct datasource_plan *datasource)
{
    const struct policy *policy = datasource->policy;
    sample_managed(scrape, datasource, policy != NULL && policy->problem == NULL && policy->shadow);
}

static void oldest_due_age(const struct scrape *scrape, const struct datasource_plan *datasource)
{
    int64_t age_ms = datasource->oldest_due_ms != 0 ? scrape->now_ms - datasource->oldest_due_ms : 0;
    sample_managed(scrape, datasource, seconds(MAX_OF(age_ms, 0)));
}

static void forecast_bytes(const struct scrape *scrape, const struct datasource_plan *datasource)
{
    sample_managed(scrape, datasource, (double)datasource->forecast.rewrite_bytes);
}

static void forecast_duration(const struct scrape *scrape, const struct datasource_plan *datasource)
{
    if (datasource->forecast.duration_ms >= 0)
        sample_managed(scrape, datasource, seconds(datasource->forecast.duration_ms));
}

static void sample_gain(const struct scrape *scrape, const struct datasource_plan *datasource, enum gain_figure before,
                        enum gain_figure after)
{
    struct gain gain = history_account(scrape->plan->input.history, datasource->name).gain;
    if (datasource->policy == NULL)
        return;
    sample(scrape, LABELS("datasource", datasource->name, "side", "before"), (double)gain.figures[before]);
    sample(scrape, LABELS("datasource", datasource->name, "side", "after"), (double)gain.figures[after]);
}

static void compacted_segments(const struct scrape *scrape, const struct datasource_plan *datasource)
{
    sample_gain(scrape, datasource, GAIN_SEGMENTS_BEFORE, GAIN_SEGMENTS_AFTER);
}

static void compacted_bytes(const struct scrape *scrape, const struct datasource_plan *datasource)
{
    sample_gain(scrape, datasource, GAIN_BYTES_BEFORE, GAIN_BYTES_AFTER);
}

static void compacted_rows(const struct scrape *scrape, const struct datasource_plan *datasource)
{
    sample_gain(scrape, datasource, GAIN_ROWS_BEFORE, GAIN_ROWS_AFTER);
}

static void rewritten_bytes(const struct scrape *scrape, const struct datasource_plan *datasource)
{
    const struct account *account = history_find_account(scrape->plan->input.history, datasource->name);
    sample_managed(scrape, datasource, account != NULL ? (double)account->bytes_rewritten : 0);
}

static void ingested_bytes(const struct scrape *scrape, const struct datasource_plan *datasource)
{
    const struct account *account = history_find_account(scrape->plan->input.history, datasource->name);
    sample_managed(scrape, datasource, account != NULL ? (double)account->bytes_ingested : 0);
}

static void read_rows(const struct scrape *scrape, const struct datasource_plan *datasource)
{
    sample_managed(scrape, datasource,
                   (double)history_account(scrape->plan->input.history, datasource->name).rows_read);
}

static void filtered_rows(const struct scrape *scrape, const struct datasource_plan *datasource)
{
    sample_managed(scrape, datasource,
                   (double)history_account(scrape->plan->input.history, datasource->name).rows_filtered);
}

static void audit_findings(const struct scrape *scrape, const struct datasource_plan *datasource)
{
    size_t count = 0, findings = 0;
    const struct interval_status *statuses =
        history_find_interval_statuses(scrape->plan->input.history, datasource->name, INTERVAL_ETERNITY, &count);
    for (size_t i = 0; i < count; i++)
        findings += statuses[i].finding != NULL;
    sample_managed(scrape, datasource, (double)findings);
}

// clang-format off
static const struct metric metrics[] = {
    {"tamp_build_info", "version", .of_daemon = build_info, .help = "Always 1."},
    {"tamp_start_time_seconds", "", .of_daemon = start_time, .help = "When the process started, in Unix time."},
    {"tamp_leader", "", .of_daemon = leader, .help = "1 on the leader, 0 on a standby."},
    {"tamp_connection_up", "connection", .of_daemon = connection_up,
     .help = "1 while the connection (catalog, ledger, overlord or storage) works. Absent for one that is not configured."},
    {"tamp_config_reload_failed", "", .of_daemon = reload_failed,
     .help = "1 if the last reload was refused, so that an older config is in force."},
    {"tamp_config_info", "hash", .of_daemon = config_info, .help = "Always 1. The hash is that of the config's files as they were loaded."},
    {"tamp_config_changed", "", .of_daemon = config_changed, .help = "1 while the files differ from the loaded config."},
    {"tamp_config_errors", "", .of_plan = config_errors, .help = "Errors in datasource files."},

    {"tamp_polls_total", "", .of_daemon = polls, .help = "Reads of the segments table that succeeded."},
    {"tamp_poll_duration_seconds", "", .of_plan = poll_duration, .help = "What the last read took."},
    {"tamp_poll_rows", "", .of_plan = poll_rows, .help = "Segment payloads that the last read fetched."},
    {"tamp_plan_duration_seconds", "", .of_plan = plan_duration, .help = "What the last plan took."},
    {"tamp_snapshot_age_seconds", "", .of_plan = snapshot_age,
     .help = "Time since the last successful read began. The verdicts are this old."},
    {"tamp_interned_states", "", .of_plan = interned_states, .help = "Distinct compaction states in memory."},

    {"tamp_intervals", "datasource, verdict", .of_datasource = intervals,
     .help = "Task intervals. Each counts under exactly one verdict."},
    {"tamp_segments", "datasource, verdict", .of_datasource = segments, .help = "Visible segments in those intervals."},
    {"tamp_segment_bytes", "datasource, verdict", .of_datasource = segment_bytes, .help = "Size of those segments."},
    {"tamp_oldest_due_age_seconds", "datasource", .of_datasource = oldest_due_age,
     .help = "Time since the data of the longest-waiting due interval arrived; 0 if none is due."},
    {"tamp_shadow", "datasource", .of_datasource = shadow, .help = "1 if it is judged but nothing is started."},
    {"tamp_forecast_rewrite_bytes", "datasource", .of_datasource = forecast_bytes,
     .help = "Bytes left to rewrite if nothing new arrives."},
    {"tamp_forecast_duration_seconds", "datasource", .of_datasource = forecast_duration,
     .help = "Time that this will take. Absent while nothing can run."},
    {"tamp_compacted_segments_total", "datasource, side", .of_datasource = compacted_segments,
     .help = "Segments that tasks have replaced (before) and written (after). Kept in the ledger."},
    {"tamp_compacted_bytes_total", "datasource, side", .of_datasource = compacted_bytes,
     .help = "Size of those segments. Kept in the ledger."},
    {"tamp_compacted_rows_total", "datasource, side", .of_datasource = compacted_rows,
     .help = "Their rows, for the tasks of which both sides are known. Kept in the ledger."},
    {"tamp_rewritten_bytes_total", "datasource", .of_datasource = rewritten_bytes,
     .help = "Bytes that tasks have rewritten. Kept in the ledger."},
    {"tamp_ingested_bytes_total", "datasource", .of_datasource = ingested_bytes,
     .help = "Those of them that were compacted for the first time. Kept in the ledger."},
    {"tamp_read_rows_total", "datasource", .of_datasource = read_rows,
     .help = "Rows that were read by tasks which published. Kept in the ledger."},
    {"tamp_filtered_rows_total", "datasource", .of_datasource = filtered_rows,
     .help = "Those of them that a filter dropped. Kept in the ledger."},
    {"tamp_audit_findings", "datasource", .of_datasource = audit_findings,
     .help = "Intervals in which the audit after a task found something wrong. tampctl retry clears them."},

    {"tamp_slots", "", .of_plan = slots, .help = "Slots that compaction may use."},
    {"tamp_slots_used", "", .of_plan = slots_used, .help = "Those in use."},
    {"tamp_runner_enabled", "runner", .of_plan = runner_enabled, .help = "1 if the runner can take tasks."},
    {"tamp_outage", "", .of_plan = outage, .help = "1 while failures are blamed on the cluster, and only probes start."},
    {"tamp_open_tasks", "mode, runner", .of_plan = open_tasks, .help = "Tasks that are not yet settled."},
    {"tamp_tasks_total", "mode, runner, outcome", .counter = COUNTER_TASKS, .help = "Tasks that were settled."},
    {"tamp_task_seconds_total", "mode, runner", .counter = COUNTER_TASK_SECONDS, .help = "Time that they ran."},

    {"tamp_task_read_bytes_total", "runner", .counter = COUNTER_FIGURES + FIGURE_BYTES_IN,
     .help = "Bytes that tasks read."},
    {"tamp_task_written_bytes_total", "runner", .counter = COUNTER_FIGURES + FIGURE_BYTES_OUT,
     .help = "Bytes that tasks wrote."},
    {"tamp_task_read_rows_total", "runner", .counter = COUNTER_FIGURES + FIGURE_ROWS_IN,
     .help = "Rows that tasks read."},
    {"tamp_task_filtered_rows_total", "runner", .counter = COUNTER_FIGURES + FIGURE_ROWS_FILTERED,
     .help = "Rows that a filter dropped."},
    {"tamp_task_unparseable_rows_total", "runner", .counter = COUNTER_FIGURES + FIGURE_ROWS_UNPARSEABLE,
     .help = "Rows that Druid could not parse."},
    {"tamp_task_written_rows_total", "runner", .counter = COUNTER_FIGURES + FIGURE_ROWS_OUT,
     .help = "Rows that tasks wrote."},
    {"tamp_task_spills_total", "runner", .counter = COUNTER_FIGURES + FIGURE_SPILLS,
     .help = "Times that tasks spilled to disk."},
    {"tamp_task_fetch_seconds_total", "runner", .counter = COUNTER_FIGURES + FIGURE_FETCH_MS,
     .help = "Time that tasks spent fetching segments."},
    {"tamp_task_segments_total", "runner", .counter = COUNTER_FIGURES + FIGURE_SEGMENTS,
     .help = "Segments that tasks made."},

    {"tamp_phase_seconds_total", "runner, phase", .counter = COUNTER_PHASE_SECONDS,
     .help = "Wall time in each phase of a Druid task, or stage of an embedded one."},
    {"tamp_phase_cpu_seconds_total", "runner, phase", .counter = COUNTER_PHASE_CPU_SECONDS,
     .help = "CPU time in each stage."},
    {"tamp_phase_wait_seconds_total", "runner, phase", .counter = COUNTER_PHASE_WAIT_SECONDS,
     .help = "Time that items waited to enter each stage."},
    {"tamp_phase_items_total", "runner, phase", .counter = COUNTER_PHASE_ITEMS,
     .help = "Subtasks or items that each phase or stage completed."},
    {"tamp_phase_read_bytes_total", "runner, phase", .counter = COUNTER_PHASE_BYTES_IN,
     .help = "Bytes that each phase or stage took in."},
    {"tamp_phase_written_bytes_total", "runner, phase", .counter = COUNTER_PHASE_BYTES_OUT,
     .help = "Bytes that each phase or stage put out."},
};
// clang-format on

static const char *metric_type(const struct metric *metric)
{
    return text_ends_with(metric->name, "_total") ? "counter" : "gauge";
}

static void write_samples(const struct scrape *scrape, const struct counters *counters)
{
    const struct metric *metric = scrape->metric;
    if (metric->of_daemon != NULL) {
        metric->of_daemon(scrape);
    } else if (metric->of_plan != NULL) {
        if (scrape->plan != NULL)
            metric->of_plan(scrape);
    } else if (metric->of_datasource != NULL) {
        for (size_t i = 0; scrape->plan != NULL && i < scrape->plan->datasource_count; i++)
            metric->of_datasource(scrape, scrape->plan->datasources[i]);
    } else {
        for (size_t i = 0; i < counters->count; i++) {
            const struct counter_series *series = &counters->items[i];
            if (series->counter == metric->counter)
                buffer_printf(scrape->out, "%s{%s} %.15g\n", metric->name, series->labels, series->value);
        }
    }
}

void metrics_write(struct buffer *out, const struct plan *plan, const struct health *health,
                   const struct counters *counters, int64_t now_ms)
{
    for (const struct metric *metric = metrics; metric < metrics + COUNT_OF(metrics); metric++) {
        buffer_printf(out, "# HELP %s %s\n# TYPE %s %s\n", metric->name, metric->help, metric->name,
                      metric_type(metric));
        write_samples(&(struct scrape){out, metric, plan, health, now_ms}, counters);
    }
}

void metrics_write_manual(struct buffer *out)
{
    buffer_add_text(out, "# Metrics\n\n"
                         "<!-- Written from the table in coordinator/daemon/api/metrics.c. -->\n\n"
                         "`tampd` serves these at `/metrics` (see [the API](api.md)). "
                         "[examples/alerts.yml](../examples/alerts.yml) has alert rules for them.\n\n"
                         "- A standby reports the same backlog as the leader, so join on `tamp_leader == 1` before "
                         "summing over instances.\n"
                         "- Counters of tasks and phases start at 0 with the process. A figure that a runner can't "
                         "give has no series.\n"
                         "- A datasource without a config has only the series by verdict, and only where it has "
                         "intervals.\n\n"
                         "| Name | Type | Labels | Meaning |\n|---|---|---|---|\n");
    for (const struct metric *metric = metrics; metric < metrics + COUNT_OF(metrics); metric++)
        buffer_printf(out, "| `%s` | %s | %s | %s |\n", metric->name, metric_type(metric), metric->labels,
                      metric->help);
}
