/* tamp.yaml: its values, its defaults and its faults. */
#include "t/config/support.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

TEST(every_key_is_optional)
{
    struct error err;
    const struct config *config = config_load(NULL, NULL, &err);
    ck_assert_ok(config != NULL);
    ck_assert_ptr_null(config->file);
    ck_assert_str_eq(config->database.conninfo, "");
    ck_assert_str_eq(config->database.table_base, "druid");
    ck_assert_str_eq(config->database.ledger_schema, "tamp");
    ck_assert_uint_eq(config->overlord.url_count, 0);
    ck_assert_int_eq(config->overlord.max_reply_bytes, 256 << 20);
    ck_assert_int_eq(config->deep_storage.type, STORAGE_NONE);
    ck_assert_int_eq(config->embedded.memory_bytes, 1 << 30);
    ck_assert_str_eq(config->api.host, "127.0.0.1");
    ck_assert_int_eq(config->api.port, 9470);
    ck_assert_int_eq(config->log.level, LOG_LEVEL_INFO);
    ck_assert_int_eq(config->poll_period_ms, 30000);
    ck_assert_int_eq(config->max_slots, -1);
    ck_assert_ptr_null(config_find_policy(config, "wiki"));
    config_release(config);
}

TEST(paths_start_at_the_folder_of_the_file)
{
    const char *folder = test_folder();
    put_file(folder, "etc/tamp.yaml",
             "database: {conninfo: 'service=druid', tableBase: Prod}\n"
             "overlord: {urls: ['http://a:8081/', 'https://b'], user: tamp, passwordFile: secret, caFile: /ca.pem}\n"
             "deepStorage: {type: LOCAL, directory: deep}\n"
             "maxSlots: '8'\n");
    ck_assert_int_eq(chdir(folder), 0);
    struct error err;
    const struct config *config = config_load("etc/tamp.yaml", "dbname=other", &err);
    ck_assert_ok(config != NULL);
    ck_assert(config->deep_storage.directory[0] == '/');
    ck_assert(text_ends_with(config->deep_storage.directory, "/etc/deep"));
    ck_assert(text_ends_with(config->overlord.password_file, "/etc/secret"));
    ck_assert_str_eq(config->overlord.ca_file, "/ca.pem");
    ck_assert_str_eq(config->overlord.urls[0], "http://a:8081");
    ck_assert_uint_eq(config->overlord.url_count, 2);
    ck_assert_str_eq(config->database.conninfo, "dbname=other");
    ck_assert(!config->deep_storage.zip);
    ck_assert_int_eq(config->max_slots, 8);
    config_release(config);
}

TEST(s3_zips_unless_told_not_to)
{
    const struct config *config = load_clean("deepStorage: {type: s3, bucket: 2024, sse: KMS, pathStyle: yes}", NULL);
    ck_assert(config->deep_storage.zip && config->deep_storage.path_style);
    ck_assert_str_eq(config->deep_storage.bucket, "2024");
    ck_assert_str_eq(config->deep_storage.sse, "kms");
    ck_assert_int_eq(config->deep_storage.part_size_bytes, 64 << 20);
    config_release(config);
    config = load_clean("deepStorage: {type: s3, bucket: b, zip: false}", NULL);
    ck_assert(!config->deep_storage.zip);
    config_release(config);
}

static const struct {
    const char *text;
    int64_t bytes;
} sizes[] = {
    {"2000000", 2000000}, {"2_000_000", 2000000}, {"2e6", 2000000},
    {"2MB", 2000000},     {"2 mib", 2097152},     {"1.5GiB", 1610612736},
    {"3G", 3000000000},   {"2000000B", 2000000},  {"9007199254740993", 9007199254740993},
};

TEST_EACH(sizes_take_units, COUNT_OF(sizes))
{
    char text[100];
    snprintf(text, sizeof text, "embedded: {memory: %s}", sizes[_i].text);
    const struct config *config = load_clean(text, NULL);
    ck_assert_int_eq(config->embedded.memory_bytes, sizes[_i].bytes);
    config_release(config);
}

static const struct {
    const char *text, *host;
    int port;
} addresses[] = {
    {"listen: 0.0.0.0:80", "0.0.0.0", 80},
    {"listen: '[::1]:9000'", "::1", 9000},
    {"listen: 9000", "127.0.0.1", 9000},
    {"listen: off", NULL, 0},
};

TEST_EACH(listen_is_split, COUNT_OF(addresses))
{
    const struct config *config = load_clean(addresses[_i].text, NULL);
    ck_assert_pstr_eq(config->api.host, addresses[_i].host);
    ck_assert_int_eq(config->api.port, addresses[_i].port);
    config_release(config);
}

static const struct {
    const char *text, *message, *hint;
} faults[] = {
    {"\npolPeriod: PT1S", "tamp.yaml:2: polPeriod: unknown key", "`pollPeriod`"},
    {"poll_period: PT1S", "poll_period: unknown key", "`pollPeriod`"},
    {"overlord:\n  url: http://a", "tamp.yaml:2: overlord.url: unknown key", "`urls`"},
    {"overlord: {password: hunter2}", "overlord.password: a password does not belong", "`passwordFile`"},
    {"conninfo: x", "conninfo: unknown key", "under `database`"},
    {"log: {colour: true}", "log.colour: unknown key", "level, format"},
    {"dataSource: wiki", "looks like a datasource's file", "datasources.d"},
    {"pollPeriod: 30s", "pollPeriod: \"30s\" is not a period", "PT30S"},
    {"pollPeriod: PT0S", "pollPeriod: PT0S is too small", "at least"},
    {"maxSlots: -1", "maxSlots: -1 is too small", "at least 0"},
    {"maxSlots: 4294967297", "too large", "at most 2147483647"},
    {"maxSlots: 1.5", "not a whole number", "digits"},
    {"maxSlots: 5.000", "not a whole number", "digits"},
    {"maxSlots: 1,000", "\"1,000\" is not a whole number", "commas"},
    {"maxSlots: [1]", "expected a whole number, but found a list", "dashes"},
    {"embedded: {memory: 1 furlong}", "not a size", "2GiB"},
    {"embedded: {memory: 99999999PiB}", "not a size", "2GiB"},
    {"database: druid", "database: expected a map", "key: value"},
    {"database: {ledgerSchema: ''}", "the value is empty", "remove"},
    {"database: {ledgerSchema: a123456789b123456789c123456789d123456789e123456789f123456789g123}", "too long", "63"},
    {"- a", "tamp.yaml:1: expected a map, but found a list", ""},
    {"log: {level: loud}", "log.level: \"loud\"", "debug, info, warning or error"},
    {"listen: localhost", "listen: \"localhost\" is not a host and a port", "9470"},
    {"listen: a:65536", "not a host and a port", "9470"},
    {"listen: ::1:80", "not a host and a port", "[::1]"},
    {"overlord: {urls: [overlord:8081]}", "overlord.urls[0]: \"overlord:8081\" is not a URL", "http://"},
    {"overlord: {urls: 'http://u:hunter2@a'}", "must not hold a user or a password", "keys of their own"},
    {"overlord: {passwordFile: p}", "overlord.passwordFile: there is no user", "overlord.user"},
    {"deepStorage: {type: local}", "deepStorage.directory: this key is required", "add it"},
    {"deepStorage: {type: hdfs, directory: d}", "deepStorage.type: \"hdfs\"", "local or s3"},
    {"deepStorage: {zip: true}", "deepStorage.type: this key is required", "local or s3"},
    {"deepStorage: {type: local, directory: d, bucket: b}", "deepStorage.bucket", "`type: s3`"},
    {"deepStorage: {type: s3, bucket: b, sse: custom}", "sseCustomerKeyFile", "both"},
    {"deepStorage: {type: s3, bucket: b, sseKmsKeyId: k}", "without `sse: kms`", "add"},
    {"clusterIndexSpec:\n  longEncoding: short", "tamp.yaml:2: clusterIndexSpec.longEncoding: expected", ""},
    {"clusterIndexSpec: {longEncodng: auto}", "clusterIndexSpec.longEncodng: unknown key", "`longEncoding`"},
    {"defaults: {dataSource: wiki}", "defaults.dataSource", "file of its own"},
    {"defaults: {tamp: {maxAtempts: 1}}", "defaults.tamp.maxAtempts: unknown key", "`maxAttempts`"},
    {"defaults:\n  granularitySpec:\n    segmentGranularity: DAILY", "tamp.yaml:3: defaults.granularitySpec.segm", ""},
    {"defaults: {taskContext: {forceTimeChunkLock: false}}", "segment locks", "useConcurrentLocks"},
    {"defaults: {transformSpec: {filter: {type: 'true'}}}", "defaults.transformSpec.filter: this setting drops",
     "file"},
    {"defaults: {dimensionsSpec: {dimensions: [a]}}", "dimensionsSpec.dimensions: this setting drops data", "file"},
    {"defaults: {metricsSpec: [{type: count, name: n}]}", "metricsSpec: this setting drops data", "file"},
    {"defaults: {granularitySpec: {rollup: true}}", "rollup: this setting drops data", "file"},
    {"defaults: {granularitySpec: {queryGranularity: DAY}}", "queryGranularity: this setting drops data", "file"},
    {"defaults: {dimensionsSpec: {dimensionExclusions: [a]}}", "dimensionExclusions: this setting drops data", "file"},
    {"defaults: {dimensionsSpec: {useSchemaDiscovery: true}}", "useSchemaDiscovery: this setting drops data", "file"},
    {"defaults: {transformSpec: {virtualColumns: []}}", "virtualColumns: this setting drops data", "file"},
    {"defaults: {tamp: {allowMissingFilterColumns: true}}", "Columns: this setting drops data", "file"},
    {"defaults:\n  taskContext:\n    storeEmptyColumns: False", "tamp.yaml:3: defaults.taskContext.storeEmpty", "file"},
    {"defaults: {taskContext: {finalizeAggregations: 'true'}}", "Aggregations: this setting drops data", "file"},
    {"defaults: {tuningConfig: {appendableIndexSpec: {preserveExistingMetrics: false}}}", "Metrics: this setting",
     "file"},
    {"defaults: {tamp: {rules: [{olderThan: P1D, tuningConfig: {indexSpec: {stringColumnFormatSpec: "
     "{maxStringLength: 9}}}}]}}",
     "maxStringLength: this setting drops data", "file"},
    {"defaults: {tamp: {rules: [{olderThan: P1D, granularitySpec: {rollup: true}}]}}",
     "defaults.tamp.rules[0].granularitySpec.rollup: this setting drops data", "file"},
};

TEST_EACH(a_fault_in_the_main_file_names_its_place, COUNT_OF(faults))
{
    struct error err;
    ck_assert_msg(config_from_text(faults[_i].text, NULL, 0, &err) == NULL, "accepted %s", faults[_i].text);
    ck_assert_int_eq(err.kind, ERROR_CONFIG);
    ck_assert_contains(err.message, faults[_i].message);
    ck_assert_contains(err.hint, faults[_i].hint);
    ck_assert_ptr_null(strstr(err.message, "hunter2"));
}

TEST(the_option_wins_over_the_environment)
{
    bool chosen;
    unsetenv("TAMP_CONFIG");
    ck_assert(text_ends_with(config_path(NULL, &chosen), "/tamp/tamp.yaml") && !chosen);
    setenv("TAMP_CONFIG", "env.yaml", 1);
    ck_assert(text_equal(config_path(NULL, &chosen), "env.yaml") && chosen);
    ck_assert(text_equal(config_path("option.yaml", &chosen), "option.yaml") && chosen);
}

TEST(a_new_password_changes_only_the_hash_of_the_runners)
{
    const char *folder = test_folder();
    const struct config *configs[2];
    for (size_t i = 0; i < COUNT_OF(configs); i++) {
        struct error err;
        put_file(folder, "secret", i == 0 ? "old" : "new");
        configs[i] =
            config_load(put_file(folder, "tamp.yaml", "overlord: {user: u, passwordFile: secret}"), NULL, &err);
        ck_assert_ok(configs[i] != NULL);
    }
    const struct config *moved = load_clean("listen: 1\ndatabase: {tableBase: other}", NULL);
    ck_assert_str_ne(configs[0]->runners_hash.hex, configs[1]->runners_hash.hex);
    ck_assert_str_eq(configs[0]->database_hash.hex, configs[1]->database_hash.hex);
    ck_assert_str_eq(configs[0]->api_hash.hex, configs[1]->api_hash.hex);
    ck_assert_str_ne(configs[0]->database_hash.hex, moved->database_hash.hex);
    ck_assert_str_ne(configs[0]->api_hash.hex, moved->api_hash.hex);
    config_release(configs[0]);
    config_release(configs[1]);
    config_release(moved);
}
