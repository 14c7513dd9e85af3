#include "metadata/ledger/tables.h"

#define FIELD(name, kind, member)                                                                                      \
    {                                                                                                                  \
        .column = (name), .type = (kind), .offset = offsetof(ROW, member)                                              \
    }
#define ENUM_FIELD(name, member, list)                                                                                 \
    {                                                                                                                  \
        .column = (name), .type = FIELD_ENUM, .offset = offsetof(ROW, member), .names = (list),                        \
        .name_count = COUNT_OF(list)                                                                                   \
    }
#define TABLE(name, fields, key_count)                                                                                 \
    {                                                                                                                  \
        name, fields, COUNT_OF(fields), key_count, sizeof(ROW)                                                         \
    }

#define ROW struct task_record
static const struct field task_fields[] = {
    FIELD("id", FIELD_TEXT, id),
    FIELD("datasource", FIELD_TEXT, datasource),
    FIELD("start_ms", FIELD_INT64, interval.start_ms),
    FIELD("end_ms", FIELD_INT64, interval.end_ms),
    ENUM_FIELD("mode", mode, task_mode_names),
    FIELD("runner", FIELD_TEXT, runner),
    FIELD("worker_task", FIELD_TEXT, worker_task),
    FIELD("reason", FIELD_TEXT, reason),
    {.column = "payload", .type = FIELD_TEXT, .offset = offsetof(ROW, payload), .bulky = true},
    {.column = "inputs", .type = FIELD_INPUTS, .bulky = true},
    FIELD("config_hash", FIELD_DIGEST, config_hash),
    FIELD("inputs_hash", FIELD_DIGEST, inputs_hash),
    FIELD("input_segments", FIELD_INT64, input_segments),
    FIELD("input_bytes", FIELD_INT64, input_bytes),
    FIELD("timeout_ms", FIELD_INT64, timeout_ms),
    FIELD("request_id", FIELD_INT64, request_id),
    FIELD("slots", FIELD_INT32, slots),
    FIELD("may_drop_rows", FIELD_BOOL, may_drop_rows),
    FIELD("max_dropped_percent", FIELD_DOUBLE, max_dropped_percent),
    ENUM_FIELD("state", state, task_state_names),
    ENUM_FIELD("outcome", outcome, task_outcome_names),
    FIELD("created_ms", FIELD_INT64, created_ms),
    FIELD("started_ms", FIELD_INT64, started_ms),
    FIELD("finished_ms", FIELD_INT64, finished_ms),
    FIELD("error", FIELD_TEXT, error),
    FIELD("finding", FIELD_TEXT, finding),
    ENUM_FIELD("hold", hold, hold_codes),
    FIELD("runner_note", FIELD_COMMIT, commit),
    FIELD("report", FIELD_REPORT, report),
};
const struct ledger_table tasks_table = TABLE("tasks", task_fields, 1);
#undef ROW

#define ROW struct interval_status
static const struct field interval_status_fields[] = {
    FIELD("datasource", FIELD_TEXT, datasource),
    FIELD("start_ms", FIELD_INT64, interval.start_ms),
    FIELD("end_ms", FIELD_INT64, interval.end_ms),
    FIELD("failures", FIELD_INT32, failures),
    FIELD("not_before_ms", FIELD_INT64, not_before_ms),
    FIELD("quarantined", FIELD_BOOL, quarantined),
    ENUM_FIELD("outcome", outcome, task_outcome_names),
    FIELD("cause", FIELD_TEXT, cause),
    FIELD("task_id", FIELD_TEXT, task_id),
    FIELD("config_hash", FIELD_DIGEST, config_hash),
    FIELD("inputs_hash", FIELD_DIGEST, inputs_hash),
    FIELD("declined_by", FIELD_TEXT, declined_by),
    ENUM_FIELD("hold", hold, hold_codes),
    FIELD("minor_touched", FIELD_BOOL, minor_touched),
    FIELD("finding", FIELD_TEXT, finding),
};
const struct ledger_table interval_statuses_table = TABLE("marks", interval_status_fields, 2);
#undef ROW

#define ROW struct speed
static const struct field speed_fields[] = {
    FIELD("datasource", FIELD_TEXT, datasource),
    FIELD("runner", FIELD_TEXT, runner),
    FIELD("samples", FIELD_INT64, samples),
    FIELD("mean_bytes", FIELD_DOUBLE, mean_bytes),
    FIELD("mean_ms", FIELD_DOUBLE, mean_ms),
    FIELD("mean_bytes_squared", FIELD_DOUBLE, mean_bytes_squared),
    FIELD("mean_bytes_ms", FIELD_DOUBLE, mean_bytes_ms),
};
const struct ledger_table speeds_table = TABLE("speeds", speed_fields, 2);
#undef ROW

#define GAIN_FIELD(name, figure) FIELD("gain_" name, FIELD_INT64, gain.figures[figure])
#define GAIN_FIELDS                                                                                                    \
    FIELD("gain_hour_ms", FIELD_INT64, gain.hour_ms), GAIN_FIELD("tasks", GAIN_TASKS),                                 \
        GAIN_FIELD("segments_before", GAIN_SEGMENTS_BEFORE), GAIN_FIELD("segments_after", GAIN_SEGMENTS_AFTER),        \
        GAIN_FIELD("bytes_before", GAIN_BYTES_BEFORE), GAIN_FIELD("bytes_after", GAIN_BYTES_AFTER),                    \
        GAIN_FIELD("tasks_with_rows", GAIN_TASKS_WITH_ROWS), GAIN_FIELD("rows_before", GAIN_ROWS_BEFORE),              \
        GAIN_FIELD("rows_after", GAIN_ROWS_AFTER), GAIN_FIELD("bytes_rewritten", GAIN_BYTES_REWRITTEN),                \
        GAIN_FIELD("bytes_ingested", GAIN_BYTES_INGESTED)

#define ROW struct account
static const struct field account_fields[] = {
    FIELD("datasource", FIELD_TEXT, datasource),
    FIELD("paused", FIELD_BOOL, pause.is_set),
    FIELD("pause_request_id", FIELD_INT64, pause.request_id),
    FIELD("pause_since_ms", FIELD_INT64, pause.since_ms),
    FIELD("pause_until_ms", FIELD_INT64, pause.until_ms),
    FIELD("pause_author", FIELD_TEXT, pause.author),
    FIELD("pause_reason", FIELD_TEXT, pause.reason),
    GAIN_FIELDS,
    FIELD("bytes_rewritten", FIELD_INT64, bytes_rewritten),
    FIELD("bytes_ingested", FIELD_INT64, bytes_ingested),
    FIELD("rows_read", FIELD_INT64, rows_read),
    FIELD("rows_filtered", FIELD_INT64, rows_filtered),
    FIELD("slot_ms", FIELD_DOUBLE, slot_ms),
};
const struct ledger_table accounts_table = TABLE("accounts", account_fields, 1);

/* An account's running totals as they stood at the end of each hour in which they grew. */
static const struct field gain_fields[] = {FIELD("datasource", FIELD_TEXT, datasource), GAIN_FIELDS};
const struct ledger_table gains_table = TABLE("gains", gain_fields, 2);
#undef ROW

#define ROW struct outage
static const struct field outage_fields[] = {
    FIELD("since_ms", FIELD_INT64, since_ms),
    FIELD("next_probe_ms", FIELD_INT64, next_probe_ms),
    FIELD("probes", FIELD_INT32, probes),
};
const struct ledger_table outages_table = TABLE("outages", outage_fields, 1);
#undef ROW

#define ROW struct request
static const struct field request_fields[] = {
    FIELD("id", FIELD_INT64, id),
    ENUM_FIELD("kind", kind, request_kind_names),
    FIELD("datasource", FIELD_TEXT, datasource),
    FIELD("start_ms", FIELD_INT64, interval.start_ms),
    FIELD("end_ms", FIELD_INT64, interval.end_ms),
    ENUM_FIELD("mode", mode, request_mode_names),
    FIELD("task_id", FIELD_TEXT, task_id),
    FIELD("created_ms", FIELD_INT64, created_ms),
    FIELD("since_ms", FIELD_INT64, since_ms),
    FIELD("skips_file_check", FIELD_BOOL, skips_file_check),
    FIELD("target_id", FIELD_INT64, target_id),
    FIELD("until_ms", FIELD_INT64, until_ms),
    FIELD("reason", FIELD_TEXT, reason),
    FIELD("author", FIELD_TEXT, author),
    FIELD("sender", FIELD_TEXT, sender),
    FIELD("served", FIELD_INTERVALS, served),
    FIELD("settled_tasks", FIELD_INT64, settled_tasks),
    FIELD("answer", FIELD_TEXT, answer),
    FIELD("accepted", FIELD_BOOL, accepted),
    FIELD("cancelled_by", FIELD_INT64, cancelled_by),
};
const struct ledger_table requests_table = TABLE("requests", request_fields, 1);
#undef ROW
