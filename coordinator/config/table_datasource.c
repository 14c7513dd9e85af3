/* table_datasource.c: the keys of a datasource's file: Druid's compaction config, and ours under `tamp`. */
#include "coordinator/config/tables.h"

#define FIELD(field) OPTION_FIELD(struct datasource_settings, field)
#define INT32_ANY .min = INT32_MIN_TEXT, .max = INT32_MAX_TEXT
#define INT32_FROM(least) .min = #least, .max = INT32_MAX_TEXT

/* clang-format off */
static const struct option granularity_options[] = {
    {"type", .type = OPTION_TEXT},
    {"period", .type = OPTION_PERIOD},
    {"timeZone", .type = OPTION_ZONE},
    {"origin", .type = OPTION_ANY},
    {"duration", OPTION_INTEGER, .min = "1"},
};
static const struct option_table granularity_table = OPTION_TABLE(granularity_options, UNKNOWN_KEY_WARNS);

static const struct option granularity_spec_options[] = {
    {"segmentGranularity", OPTION_SECTION, OPTION_OR_NAME, .members = &granularity_table,
     .help = "The time chunk of the segments: a name such as `DAY`, or "
             "`{type: period, period: P1D, timeZone: Asia/Kolkata}`. Without it, chunks stay as they are."},
    {"queryGranularity", OPTION_SECTION, OPTION_OR_NAME | OPTION_DROPS_DATA, .members = &granularity_table,
     .help = "What timestamps are cut down to."},
    {"rollup", OPTION_BOOL, OPTION_DROPS_DATA,
     .help = "Whether rows with equal time and dimensions are combined."},
    {"type", .type = OPTION_IGNORED},
};
static const struct option_table granularity_spec_table = OPTION_TABLE(granularity_spec_options, UNKNOWN_KEY_PASSES);

static const struct option tuning_options[] = {
    {"partitionsSpec", OPTION_SPEC,
     .help = "How a chunk is split into segments: `dynamic`, `hashed`, `range` or `single_dim`."},
    {"indexSpec", OPTION_SPEC,
     .help = "How columns are encoded and compressed."},
    {"maxNumConcurrentSubTasks", OPTION_INTEGER, INT32_FROM(1),
     .help = "Subtasks of a Druid task that run at once. Without it, tamp chooses by the size of the input."},
    {"indexSpecForIntermediatePersists", .type = OPTION_ANY},
    {"maxRowsInMemory", OPTION_INTEGER, INT32_FROM(1)},
    {"maxBytesInMemory", OPTION_BYTES, .min = "-1"},
    {"maxTotalRows", OPTION_INTEGER, .min = "-1"},
    {"appendableIndexSpec", .type = OPTION_ANY},
    {"splitHintSpec", .type = OPTION_ANY},
    {"segmentWriteOutMediumFactory", .type = OPTION_ANY},
    {"maxPendingPersists", OPTION_INTEGER, INT32_FROM(0)},
    {"pushTimeout", OPTION_INTEGER, .min = "0"},
    {"maxRetry", OPTION_INTEGER, INT32_FROM(0)},
    {"taskStatusCheckPeriodMs", OPTION_INTEGER, .min = "0"},
    {"chatHandlerTimeout", .type = OPTION_ANY},
    {"chatHandlerNumRetries", OPTION_INTEGER, INT32_FROM(0)},
    {"maxNumSegmentsToMerge", OPTION_INTEGER, INT32_FROM(1)},
    {"totalNumMergeTasks", OPTION_INTEGER, INT32_FROM(1)},
    {"maxColumnsToMerge", OPTION_INTEGER, INT32_FROM(-1)},
    {"maxRowsPerSegment", .type = OPTION_IGNORED},
    {"forceGuaranteedRollup", .type = OPTION_IGNORED},
    {"type", .type = OPTION_IGNORED},
};
static const struct option_table tuning_table = OPTION_TABLE(tuning_options, UNKNOWN_KEY_WARNS);

static const struct option dimensions_spec_options[] = {
    {"dimensions", OPTION_SPEC, OPTION_DROPS_DATA,
     .help = "The dimensions to keep, in order. All others are dropped."},
    {"includeAllDimensions", OPTION_BOOL, OPTION_DROPS_DATA,
     .help = "Beside `dimensions`: true keeps the others too, as strings. Druid's auto-compaction ignores this key and "
             "the next three."},
    {"useSchemaDiscovery", OPTION_BOOL, OPTION_DROPS_DATA,
     .help = "Beside `dimensions`: true keeps the others too, as `auto` columns."},
    {"dimensionExclusions", OPTION_SPEC, OPTION_DROPS_DATA,
     .help = "What those two leave out. Without one of them and a list of `dimensions`, it has no effect."},
    {"forceSegmentSortByTime", OPTION_BOOL,
     .help = "False lets `dimensions` name `__time` in another place than the first."},
};
static const struct option_table dimensions_spec_table = OPTION_TABLE(dimensions_spec_options, UNKNOWN_KEY_PASSES);

static const struct option transform_options[] = {
    {"filter", OPTION_SPEC, OPTION_DROPS_DATA,
     .help = "The rows to keep. All others are dropped."},
    {"virtualColumns", OPTION_SPEC, OPTION_DROPS_DATA,
     .help = "Columns that the filter or the partitioning may use. They need `engine: msq`."},
};
static const struct option_table transform_table = OPTION_TABLE(transform_options, UNKNOWN_KEY_PASSES);

static const struct option io_options[] = {
    {"dropExisting", OPTION_BOOL, FIELD(task.drop_existing), .fallback = "false",
     .help = "Whether tombstones cover the buckets that a task leaves empty. tamp turns it on where a task needs it."},
};
static const struct option_table io_table = OPTION_TABLE(io_options, UNKNOWN_KEY_WARNS);

static const struct option context_options[] = {
    {"useConcurrentLocks", OPTION_BOOL,
     .help = "Whether ingestion may append while a task runs. Ingestion must set it too."},
    {"taskLockType", OPTION_WORD, OPTION_CHOICES("EXCLUSIVE", "REPLACE"),
     .help = "`REPLACE` is the older way to ask for concurrent locks."},
    {"forceTimeChunkLock", OPTION_BOOL,
     .help = "False, which asks for Druid's deprecated segment locks, is refused."},
    {"maxNumTasks", OPTION_INTEGER, INT32_FROM(1),
     .help = "The slots of an MSQ task, with its controller."},
    {"priority", OPTION_INTEGER, INT32_ANY},
    {"storeCompactionState", .type = OPTION_BOOL},
};
static const struct option_table context_table = OPTION_TABLE(context_options, UNKNOWN_KEY_PASSES);

static const struct option age_rule_options[] = {
    {"granularitySpec", OPTION_SECTION, OPTION_MERGES, .members = &granularity_spec_table,
     .help = "How time is cut."},
    {"tuningConfig", OPTION_SECTION, OPTION_MERGES, .members = &tuning_table,
     .help = "The layout of the segments. Druid's other tuning keys are checked and passed on to its tasks."},
    {"dimensionsSpec", OPTION_SECTION, .members = &dimensions_spec_table,
     .help = "Without it, every dimension is kept."},
    {"metricsSpec", OPTION_SPEC, OPTION_DROPS_DATA,
     .help = "The aggregators whose metrics are kept. Without it, every metric is."},
    {"transformSpec", OPTION_SECTION, .members = &transform_table,
     .help = "Without it, every row is kept."},
    {"projections", OPTION_SPEC,
     .help = "Aggregate projections to build into the segments."},
    {"maxRowsPerSegment", OPTION_INTEGER, INT32_FROM(-1),
     .help = "Deprecated: dynamic partitioning with this many rows, unless there is a `partitionsSpec`."},
    {"ioConfig", OPTION_SECTION, .members = &io_table,
     .help = "How a task replaces its inputs."},
    {"engine", OPTION_CHOICE, FIELD(task.engine), OPTION_CHOICES("native", "msq"), .fallback = "native",
     .help = "The engine of Druid's tasks. A config for `msq` is checked by Druid's rules and sent, but tamp has not "
             "been run against a real MSQ."},
    {"taskPriority", OPTION_INTEGER, FIELD(task.priority), .fallback = "25", INT32_ANY,
     .help = "The priority of the locks. A task revokes a lock of lower priority that lies within its interval, and "
             "waits for any other. Batch ingestion has 50 and streaming 75."},
    {"taskContext", OPTION_SECTION, OPTION_MERGES, .members = &context_table,
     .help = "Copied into each Druid task. It takes any key; tamp itself reads those below."},
    {"baseTable", OPTION_ANY, .flags = OPTION_DROPS_DATA},
};
const struct option_table age_rule_table = OPTION_TABLE(age_rule_options, UNKNOWN_KEY_WARNS);

static const struct option window_options[] = {
    {"days", OPTION_WEEKDAY, OPTION_LIST | OPTION_NOT_EMPTY,
     .help = "The days on which the window opens, such as `[sat, sun]`. The default is every day."},
    {"from", OPTION_TIME, OPTION_FIELD(struct window, from_minute), .fallback = "00:00",
     .help = "When it opens."},
    {"to", OPTION_TIME, OPTION_FIELD(struct window, to_minute), .fallback = "24:00",
     .help = "When it closes. A time at or before `from` is on the next day."},
    {"timeZone", OPTION_ZONE, OPTION_FIELD(struct window, zone), .fallback = "UTC",
     .help = "The zone of the days and times."},
};
const struct option_table window_table = OPTION_TABLE(window_options, UNKNOWN_KEY_FAILS);

static const struct option age_options[] = {
    {"olderThan", OPTION_PERIOD, OPTION_REQUIRED, OPTION_FIELD(struct age_rule, older_than), .max = "P1000Y",
     .help = "The rule applies to the buckets that ended at least this long ago."},
};
const struct option_table age_table = OPTION_TABLE(age_options, UNKNOWN_KEY_FAILS);
static const struct option_table rule_table = {age_options, COUNT_OF(age_options), UNKNOWN_KEY_FAILS, &age_rule_table};

static const struct option tamp_options[] = {
    {"shadow", OPTION_BOOL, FIELD(policy.shadow), .fallback = "false",
     .help = "True judges and reports, but starts nothing."},
    {"runner", OPTION_WORD, FIELD(policy.runner), OPTION_CHOICES("druid", "embedded", "worker"),
     .help = "Who does the work. `embedded` merges on tampd's machine, and `worker` on Druid's workers, which need tamp's "
             "extension. Both hand to Druid what they decline. The default is `druid` if there is an "
             "Overlord, and `embedded` in a sandbox."},
    {"minAge", OPTION_PERIOD, FIELD(policy.min_age), .max = "P1000Y",
     .help = "An interval waits until its end is this far behind the clock."},
    {"minorBelowPercent", OPTION_INTEGER, FIELD(policy.minor_below_percent), .fallback = "30", .min = "0", .max = "100",
     .help = "A task is minor while the stale share of the interval's bytes is below this. 0 means always major."},
    {"majorAfter", OPTION_PERIOD, FIELD(policy.major_after), .fallback = "P7D", .max = "P1000Y",
     .help = "An interval that minors have touched gets one major, this long after its newest `created_date`. "
             "`majorAfter: null` means never."},
    {"weight", OPTION_NUMBER, FIELD(policy.weight), .fallback = "1", .min = "0.001", .max = "1000000",
     .help = "The datasource's share of the slots, beside the weights of the others that have work."},
    {"maxSlots", OPTION_INTEGER, FIELD(policy.max_slots), INT32_FROM(1),
     .help = "The most slots that the datasource may use."},
    {"maxAttempts", OPTION_INTEGER, FIELD(policy.max_attempts), .fallback = "5", INT32_FROM(1),
     .help = "After this many failures in a row, an interval is quarantined."},
    {"retryDelay", OPTION_DURATION, FIELD(policy.retry_delay_ms), .fallback = "PT1M", .max = "P1Y",
     .help = "The wait after the first failure. It doubles with each further one."},
    {"timeout", OPTION_DURATION, FIELD(policy.timeout_ms), .fallback = "PT6H", .min = "PT0.001S", .max = "P1Y",
     .help = "A task that runs longer is stopped, and has failed."},
    {"maxDroppedPercent", OPTION_NUMBER, FIELD(policy.max_dropped_percent), .fallback = "100", .min = "0", .max = "100",
     .help = "A result is held, and not published, if the filter drops more than this share of the interval's rows. "
             "Druid's own task can't be held, so there the audit finds it and stops the datasource."},
    {"allowMissingFilterColumns", OPTION_BOOL, OPTION_DROPS_DATA, FIELD(policy.allows_missing_filter_columns),
     .fallback = "false",
     .help = "True lets a filter drop every row of segments that lack a column which it reads."},
    {"allowMissingPartitionKeys", OPTION_BOOL, FIELD(policy.allows_missing_partition_keys), .fallback = "false",
     .help = "True lets `partitionsSpec` name a column that no segment of the datasource has."},
    {"windows", OPTION_SECTION, OPTION_LIST, .members = &window_table,
     .help = "When tasks may start; a running task is not stopped. Without any, they always may."},
    {"rules", OPTION_SECTION, OPTION_LIST, .members = &rule_table,
     .help = "Other settings for older data. A rule takes `olderThan`, and the keys from `granularitySpec` to `taskContext`."},
};
static const struct option_table tamp_table = OPTION_TABLE(tamp_options, UNKNOWN_KEY_FAILS);

static const struct option datasource_options[] = {
    {"dataSource", OPTION_TEXT, OPTION_NOT_EMPTY,
     .help = "The datasource that this file manages. Every file must have this key or the next."},
    {"dataSources", OPTION_TEXT, OPTION_LIST | OPTION_NOT_EMPTY,
     .help = "Patterns as in the shell, such as `logs_*`. The file manages every datasource that matches one of them and "
             "none that starts with `!`, also those that are created later. A file that names a datasource exactly wins. "
             "A setting that drops data is refused here."},
    {"skipOffsetFromLatest", OPTION_PERIOD, FIELD(policy.skip_offset), .fallback = "P1D",
     .help = "Holds back the newest data. It counts back from the end of the newest visible data, leaving out "
             "tombstones that reach eternity, and never from later than the clock. `PT0S` holds nothing back."},
    {"skipIntervals", OPTION_INTERVAL, OPTION_LIST,
     .help = "Intervals that are never compacted."},
    {"inputSegmentSizeBytes", OPTION_BYTES, FIELD(policy.max_input_bytes), .fallback = "100000000000000", .min = "0",
     .help = "An interval with more bytes than this is excluded."},
    {"type", .type = OPTION_TEXT},
    {"tamp", OPTION_SECTION, OPTION_MERGES, .members = &tamp_table,
     .help = "The keys that Druid doesn't have."},
};
const struct option_table datasource_table = {datasource_options, COUNT_OF(datasource_options), UNKNOWN_KEY_WARNS,
                                              &age_rule_table};

static const struct option supervisor_options[] = {
    {"type", .type = OPTION_TEXT},
    {"id", .type = OPTION_IGNORED},
    {"spec", OPTION_SECTION, .members = &datasource_table},
    {"suspended", OPTION_BOOL, FIELD(suspended)},
};
const struct option_table supervisor_table = OPTION_TABLE(supervisor_options, UNKNOWN_KEY_WARNS);
/* clang-format on */
