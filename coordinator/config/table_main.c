/* table_main.c: the keys of tamp.yaml. */
#include "coordinator/config/tables.h"

#define FIELD(field) OPTION_FIELD(struct main_settings, config.field)

/* clang-format off */
static const struct option table_name_options[] = {
    {"segments", OPTION_TEXT, OPTION_NOT_EMPTY, FIELD(database.tables.segments),
     .help = "Druid's `druid.metadata.storage.tables.segments`."},
    {"pendingSegments", OPTION_TEXT, OPTION_NOT_EMPTY, FIELD(database.tables.pending_segments),
     .help = "Druid's `druid.metadata.storage.tables.pendingSegments`."},
    {"upgradeSegments", OPTION_TEXT, OPTION_NOT_EMPTY, FIELD(database.tables.upgrade_segments),
     .help = "Druid's `druid.metadata.storage.tables.upgradeSegments`."},
    {"segmentSchemas", OPTION_TEXT, OPTION_NOT_EMPTY, FIELD(database.tables.segment_schemas),
     .help = "Druid's `druid.metadata.storage.tables.segmentSchemas`."},
    {"indexingStates", OPTION_TEXT, OPTION_NOT_EMPTY, FIELD(database.tables.indexing_states),
     .help = "Druid's `druid.metadata.storage.tables.indexingStates`."},
    {"rules", OPTION_TEXT, OPTION_NOT_EMPTY, FIELD(database.tables.rules),
     .help = "Druid's `druid.metadata.storage.tables.rules`."},
    {"config", OPTION_TEXT, OPTION_NOT_EMPTY, FIELD(database.tables.config),
     .help = "Druid's `druid.metadata.storage.tables.config`."},
    {"supervisors", OPTION_TEXT, OPTION_NOT_EMPTY, FIELD(database.tables.supervisors),
     .help = "Druid's `druid.metadata.storage.tables.supervisors`."},
    {"taskLock", OPTION_TEXT, OPTION_NOT_EMPTY, FIELD(database.tables.task_locks),
     .help = "Druid's `druid.metadata.storage.tables.taskLock`."},
};
static const struct option_table table_names_table = OPTION_TABLE(table_name_options, UNKNOWN_KEY_FAILS);

static const struct option database_options[] = {
    {"conninfo", OPTION_TEXT, FIELD(database.conninfo), .fallback = "",
     .help = "How to reach Druid's metadata store: any connection string or URI that libpq takes. "
             "Empty means the `PG*` environment variables."},
    {"tableBase", OPTION_TEXT, OPTION_NOT_EMPTY, FIELD(database.table_base), .fallback = "druid",
     .help = "Druid's `druid.metadata.storage.tables.base`."},
    {"tables", OPTION_SECTION, .members = &table_names_table,
     .help = "The whole names of single tables, where Druid's do not follow from `tableBase`."},
    {"ledgerSchema", OPTION_TEXT, OPTION_NOT_EMPTY, FIELD(database.ledger_schema), .fallback = "tamp",
     .help = "The schema in which tampd keeps its own tables."},
    {"timeout", OPTION_DURATION, FIELD(database.timeout_ms), .fallback = "PT30S", .min = "PT0.1S", .max = "P1D",
     .help = "The longest wait for a connection, or for a silent server."},
    {"loadConnections", OPTION_INTEGER, FIELD(database.load_connections), .fallback = "0", .min = "0", .max = "64",
     .help = "Connections for a full load of the segments. 0 chooses by the CPUs and the size of the table."},
};
static const struct option_table database_table = OPTION_TABLE(database_options, UNKNOWN_KEY_FAILS);

static const struct option overlord_options[] = {
    {"urls", OPTION_URL, OPTION_LIST,
     .help = "The Overlords, or a Router before them. They are tried in turn, and redirects to the leader are followed."},
    {"user", OPTION_TEXT, OPTION_NOT_EMPTY, FIELD(overlord.user),
     .help = "The Druid user, for Basic authentication."},
    {"password", OPTION_TEXT, FIELD(overlord.password),
     .help = "The password of `user`, which must be written as `${env:NAME}`."},
    {"passwordFile", OPTION_PATH, FIELD(overlord.password_file),
     .help = "A file that holds the password of `user`."},
    {"caFile", OPTION_PATH, FIELD(overlord.ca_file),
     .help = "Certificates to trust for https, in the place of the system's."},
    {"timeout", OPTION_DURATION, FIELD(overlord.timeout_ms), .fallback = "PT30S", .min = "PT0.1S", .max = "P1D",
     .help = "The deadline of each call."},
    {"maxReplySize", OPTION_BYTES, FIELD(overlord.max_reply_bytes), .fallback = "256MiB", .min = "1KiB",
     .help = "A longer reply is refused."},
};
static const struct option_table overlord_table = OPTION_TABLE(overlord_options, UNKNOWN_KEY_FAILS);

static const struct option storage_options[] = {
    {"type", OPTION_CHOICE, FIELD(deep_storage.type), OPTION_CHOICES("", "local", "s3"),
     .help = "Druid's `druid.storage.type`."},
    {"zip", OPTION_BOOL, FIELD(deep_storage.zip),
     .help = "Whether to write each segment as index.zip. As in Druid, the default is false for local and true for s3."},
    {"directory", OPTION_PATH, OPTION_REQUIRED, FIELD(deep_storage.directory), .only_for = "local",
     .help = "Druid's `druid.storage.storageDirectory`. Druid's servers must see it under the same path."},
    {"bucket", OPTION_TEXT, OPTION_REQUIRED | OPTION_NOT_EMPTY, FIELD(deep_storage.bucket), .only_for = "s3",
     .help = "Druid's `druid.storage.bucket`."},
    {"baseKey", OPTION_TEXT, FIELD(deep_storage.base_key), .only_for = "s3",
     .help = "Druid's `druid.storage.baseKey`."},
    {"region", OPTION_TEXT, OPTION_NOT_EMPTY, FIELD(deep_storage.region), .only_for = "s3",
     .help = "The region that requests are signed for."},
    {"endpoint", OPTION_URL, FIELD(deep_storage.endpoint), .only_for = "s3",
     .help = "A server other than Amazon's."},
    {"pathStyle", OPTION_BOOL, FIELD(deep_storage.path_style), .fallback = "false", .only_for = "s3",
     .help = "Whether the bucket goes into the path of a URL rather than into its host."},
    {"caFile", OPTION_PATH, FIELD(deep_storage.ca_file), .only_for = "s3",
     .help = "Certificates to trust, in the place of the system's."},
    {"profile", OPTION_TEXT, OPTION_NOT_EMPTY, FIELD(deep_storage.profile), .only_for = "s3",
     .help = "The profile of the AWS tools that gives the keys or the role, and the region."},
    {"credentialProcess", OPTION_TEXT, OPTION_NOT_EMPTY, FIELD(deep_storage.credential_process), .only_for = "s3",
     .help = "A command that prints credentials, like `credential_process` of the AWS tools."},
    {"credentials", OPTION_WORD, FIELD(deep_storage.credentials), OPTION_CHOICES("webIdentity", "container", "instance"),
     .only_for = "s3",
     .help = "Where credentials come from. Unset, tamp tries keys in the environment, a profile, and then the first two "
             "if their `AWS_*` variables are set. The role of an EC2 instance is used only if it is named here."},
    {"stsEndpoint", OPTION_URL, FIELD(deep_storage.sts_endpoint), .only_for = "s3",
     .help = "The server at which roles are assumed. The default is `$AWS_ENDPOINT_URL_STS`, `$AWS_ENDPOINT_URL`, or "
             "Amazon's in the region."},
    {"disableAcl", OPTION_BOOL, FIELD(deep_storage.disable_acl), .fallback = "true", .only_for = "s3",
     .help = "Druid's `druid.storage.disableAcl`. With false, which is Druid's default, the bucket's owner gets full "
             "control of each object. That needs the permission s3:PutObjectAcl."},
    {"sse", OPTION_WORD, FIELD(deep_storage.sse), OPTION_CHOICES("s3", "kms", "custom"), .only_for = "s3",
     .help = "Server-side encryption: Druid's `druid.storage.sse.type`."},
    {"sseKmsKeyId", OPTION_TEXT, OPTION_NOT_EMPTY, FIELD(deep_storage.sse_kms_key_id), .only_for = "s3",
     .help = "The key for `sse: kms`."},
    {"sseCustomerKeyFile", OPTION_PATH, FIELD(deep_storage.sse_customer_key_file), .only_for = "s3",
     .help = "A file that holds the key for `sse: custom`, in base64."},
    {"allowOtherLocation", OPTION_BOOL, FIELD(deep_storage.allow_other_location), .fallback = "false",
     .help = "Whether to write a datasource's segments here although its own lie in another folder, bucket or kind of "
             "storage. Druid must be able to load from both."},
    {"allowWeakerEncryption", OPTION_BOOL, FIELD(deep_storage.allow_weaker_encryption), .fallback = "false",
     .only_for = "s3", .help = "Whether a task's outputs may be less well encrypted than its inputs."},
    {"allowUnzipped", OPTION_BOOL, FIELD(deep_storage.allow_unzipped), .fallback = "false", .only_for = "s3",
     .help = "Whether to obey `zip: false` before Druid 35, which can't load such segments unless it is patched."},
    {"partSize", OPTION_BYTES, FIELD(deep_storage.part_size_bytes), .fallback = "64MiB", .min = "5MiB", .max = "5GiB",
     .only_for = "s3", .help = "A larger file is uploaded in parts of this size."},
    {"timeout", OPTION_DURATION, FIELD(deep_storage.timeout_ms), .fallback = "PT1M", .min = "PT0.1S", .max = "P1D",
     .help = "The longest wait for a request to s3 that makes no progress."},
};
static const struct option_table storage_table = OPTION_TABLE(storage_options, UNKNOWN_KEY_FAILS);

static const struct option placeholder_context_options[] = {
    {"tags", .type = OPTION_ANY},
};
static const struct option_table placeholder_context_table = OPTION_TABLE(placeholder_context_options, UNKNOWN_KEY_PASSES);

static const struct option embedded_options[] = {
    {"threads", OPTION_INTEGER, FIELD(embedded.threads), .fallback = "0", .min = "0", .max = "1024",
     .help = "Threads for each task. 0 means one for each CPU and eight for downloads from S3, and on a worker as many "
             "as that allows."},
    {"maxTasks", OPTION_INTEGER, FIELD(embedded.max_tasks), .fallback = "2", .min = "1", .max = "1024",
     .help = "Tasks that merge at once."},
    {"memory", OPTION_BYTES, FIELD(embedded.memory_bytes), .fallback = "1GiB", .min = "1MiB",
     .help = "Resident memory for each task. Rows that don't fit are spilled to `scratchDir`."},
    {"scratchDir", OPTION_PATH, FIELD(embedded.scratch_directory),
     .help = "Where tasks keep their files. The default is a private folder under `$TMPDIR`."},
    {"scratchSize", OPTION_BYTES, FIELD(embedded.scratch_bytes), .fallback = "20GiB", .min = "1KiB",
     .help = "Scratch space for each task. A task that needs more is declined."},
    {"segmentFormat", OPTION_CHOICE, FIELD(embedded.files.format), OPTION_CHOICES(FORMAT_CHOICE_NAMES), .fallback = "auto",
     .help = "The format of the written segments. `auto` writes v10 if an input is v10. Druid reads v10 from release 36."},
    {"compression", OPTION_CHOICE, FIELD(embedded.files.compression), OPTION_CHOICES(COMPRESSION_NAMES), .fallback = "fast",
     .help = "How hard the encoders try. `small` takes several times as long, and gives files no larger than Druid's."},
    {"placeholderRunTime", OPTION_DURATION, FIELD(embedded.placeholder_ms), .fallback = "PT5S", .min = "PT0.1S",
     .max = "PT1H", .help = "How long the Druid task lives that holds the locks for a commit."},
    {"placeholderContext", OPTION_SECTION, .members = &placeholder_context_table,
     .help = "Added to the context of that task, as for choosing a pod template on Kubernetes. It takes any key. The "
             "priority is always the datasource's."},
    {"maxTasksPerCommit", OPTION_INTEGER, FIELD(embedded.max_commit_tasks), .fallback = "200", .min = "1",
     .max = "10000", .help = "Finished tasks that are published together. One slot publishes at most so many in each placeholderRunTime. "
                             "On the worker runner, at most so many small tasks share a slot."},
    {"allowUntestedDruid", OPTION_BOOL, FIELD(embedded.allow_untested_druid), .fallback = "false",
     .help = "Whether to publish into a release of Druid on which the protocol has not been run."},
};
static const struct option_table embedded_table = OPTION_TABLE(embedded_options, UNKNOWN_KEY_FAILS);

static const struct option api_options[] = {
    {"tokenFile", OPTION_PATH, FIELD(api.token_file),
     .help = "A file that holds the bearer token that requests must carry."},
    {"maxConnections", OPTION_INTEGER, FIELD(api.max_connections), .fallback = "32", .min = "1", .max = "1000",
     .help = "Connections that are served at once."},
};
static const struct option_table api_table = OPTION_TABLE(api_options, UNKNOWN_KEY_FAILS);

static const struct option log_options[] = {
    {"level", OPTION_CHOICE, FIELD(log.level), OPTION_CHOICES("debug", "info", "warning", "error"), .fallback = "info",
     .help = "The least severe events that are logged."},
    {"format", OPTION_CHOICE, FIELD(log.format), OPTION_CHOICES("text", "json"), .fallback = "text",
     .help = "Either way, an event is one line on standard error."},
};
static const struct option_table log_table = OPTION_TABLE(log_options, UNKNOWN_KEY_FAILS);

static const struct option history_options[] = {
    {"keep", OPTION_DURATION, FIELD(history_keep_ms), .fallback = "P30D", .min = "PT1S", .max = "P100Y",
     .help = "How long a finished task stays in the ledger."},
    {"maxTasks", OPTION_INTEGER, FIELD(history_max_tasks), .fallback = "10000", .min = "1",
     .help = "The most finished tasks that are kept."},
};
static const struct option_table history_table = OPTION_TABLE(history_options, UNKNOWN_KEY_FAILS);

static const struct option main_options[] = {
    {"database", OPTION_SECTION, .members = &database_table,
     .help = "Druid's PostgreSQL metadata store."},
    {"overlord", OPTION_SECTION, .members = &overlord_table,
     .help = "Druid's Overlord. Without one, tampd starts tasks only in a sandbox."},
    {"deepStorage", OPTION_SECTION, .members = &storage_table,
     .help = "Where the embedded runner writes segments, and where task reports are kept."},
    {"embedded", OPTION_SECTION, .members = &embedded_table,
     .help = "The limits of tamp's own merge. All but `maxTasks` and `scratchDir` hold on the worker runner too."},
    {"listen", OPTION_TEXT, OPTION_FIELD(struct main_settings, listen), .fallback = "127.0.0.1:9470",
     .help = "The address of the read-only HTTP API and the status page, as `host:port` or `[address]:port`, or `off`."},
    {"api", OPTION_SECTION, .members = &api_table,
     .help = "Who may use the HTTP API."},
    {"log", OPTION_SECTION, .members = &log_table,
     .help = "What tampd logs."},
    {"history", OPTION_SECTION, .members = &history_table,
     .help = "What the ledger keeps of finished tasks."},
    {"pollPeriod", OPTION_DURATION, FIELD(poll_period_ms), .fallback = "PT30S", .min = "PT0.01S", .max = "P7D",
     .help = "Time between reads of the segments table."},
    {"maxSlots", OPTION_INTEGER, FIELD(max_slots), .min = "0", .max = INT32_MAX_TEXT,
     .help = "Task slots that compaction may use. The default is a tenth of the workers' capacity, and at least "
             "enough for one task."},
    {"submitInterval", OPTION_DURATION, FIELD(submit_gap_ms), .fallback = "PT0.1S", .max = "PT1H",
     .help = "The least time between two submissions to Druid."},
    {"clusterIndexSpec", OPTION_SPEC,
     .help = "The cluster's `druid.indexing.formats.indexSpec`, which is not in the database."},
    {"clusterMultiValueHandling", OPTION_WORD, OPTION_FIELD(struct main_settings, list_handling),
     OPTION_CHOICES("SORTED_ARRAY", "SORTED_SET", "ARRAY"),
     .help = "The cluster's `druid.indexing.formats.stringMultiValueHandlingMode`, which is not in the database either. "
             "A string in `dimensionsSpec` gets it unless it names its own `multiValueHandling`. Without it, such "
             "lists are sorted, as by Druid's default."},
    {"watchConfig", OPTION_BOOL, FIELD(watches_files), .fallback = "false",
     .help = "Reload when this file or one in `datasourceDir` has changed, as if on `SIGHUP`."},
    {"datasourceDir", OPTION_PATH, OPTION_FIELD(struct main_settings, datasource_folder), .fallback = "datasources.d",
     .help = "The folder with one file for each managed datasource."},
    {"defaults", OPTION_SECTION, OPTION_DEFAULTS, .members = &datasource_table,
     .help = "Fills the keys that a datasource's file leaves out."},
};
const struct option_table main_table = OPTION_TABLE(main_options, UNKNOWN_KEY_FAILS);
/* clang-format on */
