/* The configs that Druid has stored: judged in place, and written as files. */
#include "t/config/support.h"

#include "common/file.h"
#include "coordinator/config/import.h"

#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

/* Takes the configs' trees. */
static const struct catalog *catalog_of(struct stored_config *configs, size_t count, const char *cluster)
{
    struct json *cluster_config = test_json("%s", cluster);
    const struct catalog *catalog = catalog_new(
        &(struct catalog){.stored_configs = configs, .stored_config_count = count, .cluster_config = cluster_config});
    for (size_t i = 0; i < count; i++)
        json_free((struct json *)configs[i].config);
    json_free(cluster_config);
    return catalog;
}

static struct json *as_druid_writes_it(void)
{
    struct buffer text = {0};
    struct error err;
    ck_assert_ok(file_read(test_source_path("examples/production/datasources.d/orders.json"), 1 << 20, &text, &err));
    struct json *json = json_parse(text.data, text.size, &err);
    buffer_free(&text);
    return json;
}

static const struct config *judge(const struct catalog *catalog)
{
    const struct config *base = load_clean("maxSlots: 3", NULL);
    const struct config *config = config_from_catalog(base, catalog);
    config_release(base);
    return config;
}

/* Imports into `folder`/datasources.d, and loads what is there afterwards. */
static const struct config *import(const struct catalog *catalog, const char *folder, struct arena *arena,
                                   struct import_result *result)
{
    struct error err;
    ck_assert_ok(import_configs(catalog, arena_printf(arena, "%s/datasources.d", folder), arena, result, &err));
    const struct config *config = config_load(put_file(folder, "tamp.yaml", ""), NULL, &err);
    ck_assert_ok(config != NULL);
    ck_assert_msg(config->problem_count == 0, "%s", config->problem_count > 0 ? config->problems[0].message : "");
    return config;
}

TEST(druids_stored_configs_stand_in_for_files)
{
    struct stored_config configs[] = {
        {"both", test_json("{'taskPriority': 1}"), .active = true},
        {"both", test_json("{'taskPriority': 2}"), .supervisor = true},
        {"catalog", test_json("{'type': 'catalog'}"), .active = true},
        {"newer", test_json("{'taskPriorities': [1], 'taskContext': {'forceTimeChunkLock': false}}"), .active = true},
        {"unreadable", .problem = "not JSON"},
    };
    const struct catalog *catalog = catalog_of(configs, COUNT_OF(configs), "{'engine': 'msq'}");
    const struct config *config = judge(catalog);
    catalog_release(catalog);
    ck_assert_int_eq(config->max_slots, 3);
    ck_assert_str_eq(config->database.table_base, "druid");
    ck_assert_uint_eq(config->policy_count, 4);
    ck_assert_int_eq(config_find_policy(config, "both")->age_rules[0].task.priority, 1);
    ck_assert_int_eq(config_find_policy(config, "both")->age_rules[0].task.engine, ENGINE_MSQ);
    ck_assert_pstr_eq(config_find_policy(config, "newer")->problem, NULL);
    ck_assert_contains(config_find_policy(config, "catalog")->problem, "type \"catalog\"");
    ck_assert_contains(config_find_policy(config, "unreadable")->problem, "not JSON");
    config_release(config);
}

TEST(an_imported_file_asks_for_the_same_segments_in_shadow)
{
    struct stored_config configs[] = {
        {"no",
         test_json("{'dimensionsSpec': {'dimensions': ['null', '007', 'a: b', 'x #y', 'line\\nbreak ']},"
                   "'tuningConfig': {'maxTotalRows': 9007199254740993},"
                   "'taskContext': {'text': '1', 'number': 1, 'no': 'true', 'empty': {}}}"),
         .active = true},
        {"orders", as_druid_writes_it(), .supervisor = true, .active = true},
    };
    const struct catalog *catalog = catalog_of(configs, COUNT_OF(configs), "null");
    struct arena arena = {0};
    struct import_result result;
    const struct config *files = import(catalog, test_folder(), &arena, &result);
    const struct config *stored = judge(catalog);
    ck_assert(result.count == 2 && result.note_count == 0 && files->policy_count == 2);
    for (size_t i = 0; i < result.count; i++) {
        ck_assert_str_eq(import_outcome_name(result.items[i].outcome), "written");
        ck_assert_uint_eq(result.items[i].note_count, 0);
        ck_assert(files->policies[i].shadow && !stored->policies[i].shadow);
        ck_assert_str_eq(files->policies[i].age_rules[0].hash.hex, stored->policies[i].age_rules[0].hash.hex);
    }
    config_release(files);
    config_release(stored);
    catalog_release(catalog);
    arena_free(&arena);
}

TEST(file_names_are_safe_and_no_file_is_replaced)
{
    struct stored_config configs[] = {
        {"../a\n<b>", test_json("{}"), .active = true},
        {"../a\n[b]", test_json("{}"), .active = true},
        {"mine", test_json("{}"), .active = true},
    };
    const struct catalog *catalog = catalog_of(configs, COUNT_OF(configs), "null");
    const char *folder = test_folder();
    put_file(folder, "datasources.d/by-hand.yml", "dataSource: mine");
    struct arena arena = {0};
    struct import_result result;
    for (int round = 0; round < 2; round++) {
        const struct config *config = import(catalog, folder, &arena, &result);
        ck_assert_uint_eq(config->policy_count, 3);
        ck_assert(config_find_policy(config, "../a\n<b>")->shadow && !config_find_policy(config, "mine")->shadow);
        ck_assert_int_eq(result.items[0].outcome, round == 0 ? IMPORT_WRITTEN : IMPORT_UNCHANGED);
        ck_assert(text_ends_with(result.items[0].file, "datasources.d/_._a__b_.yaml"));
        ck_assert(text_ends_with(result.items[1].file, "datasources.d/_._a__b_-2.yaml"));
        ck_assert_int_eq(result.items[2].outcome, IMPORT_KEPT);
        ck_assert(text_ends_with(result.items[2].file, "by-hand.yml"));
        config_release(config);
    }
    struct error err;
    ck_assert(!import_configs(catalog, put_file(folder, "a-file", ""), &arena, &result, &err));
    ck_assert_contains(err.message, "a-file");
    catalog_release(catalog);
    arena_free(&arena);
}

TEST(a_file_that_cannot_be_written_whole_is_not_left_behind)
{
    struct stored_config stored = {"wiki", test_json("{}"), .active = true};
    const struct catalog *catalog = catalog_of(&stored, 1, "null");
    const char *folder = test_folder();
    struct arena arena = {0};
    struct import_result result;
    struct error err;
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    /* Check writes to a file at each assertion, so none may run under the limit. */
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){100, usual.rlim_max});
    bool imported = import_configs(catalog, folder, &arena, &result, &err);
    setrlimit(RLIMIT_FSIZE, &usual);
    ck_assert(!imported);
    ck_assert_contains(err.message, "wiki.yaml");
    ck_assert_int_ne(access(arena_printf(&arena, "%s/wiki.yaml", folder), F_OK), 0);
    catalog_release(catalog);
    arena_free(&arena);
}

TEST(an_unknown_key_is_kept_with_a_note_and_a_broken_file_is_not_doubled)
{
    struct stored_config configs[] = {
        {"broken", test_json("{}"), .active = true},
        {"newer", test_json("{'futureFeature': 7}"), .active = true},
    };
    const struct catalog *catalog = catalog_of(configs, COUNT_OF(configs), "null");
    const char *folder = test_folder();
    put_file(folder, "broken.yaml", "}{");
    struct arena arena = {0};
    struct import_result result;
    struct error err;
    struct buffer text = {0};
    ck_assert_ok(import_configs(catalog, folder, &arena, &result, &err));
    ck_assert_int_eq(result.items[0].outcome, IMPORT_KEPT);
    ck_assert_contains(result.items[1].notes[0], "futureFeature: unknown key");
    ck_assert_ok(file_read(result.items[1].file, 1 << 20, &text, &err));
    ck_assert_contains(text.data, "\nfutureFeature: 7\n");
    buffer_free(&text);
    catalog_release(catalog);
    arena_free(&arena);
}

TEST(what_cannot_be_carried_over_is_listed)
{
    struct stored_config configs[] = {
        {"a", test_json("{'taskContext': {'forceTimeChunkLock': false}}"), .active = true},
        {"b", test_json("{}"), .active = false},
        {"b", test_json("{}"), .supervisor = true},
        {"c", test_json("{'baseTable': {'type': 'x'}}"), .active = true},
        {"d", test_json("{'type': 'reindexCascade', 'ruleProvider': {'type': 'remote'}}"), .active = true},
        {"e", test_json("{'type': 'reindexCascade', 'ruleProvider': {'type': 'inline'}}"), .active = true},
        {"f", test_json("{'taskContext': {'nul': '\\u0000'}}"), .active = true},
    };
    const struct catalog *catalog =
        catalog_of(configs, COUNT_OF(configs),
                   "{'compactionTaskSlotRatio': 0.5, 'maxCompactionTaskSlots': 7,"
                   " 'compactionPolicy': {'type': 'mostFragmentedFirst', 'priorityDatasource': 'a'}}");
    struct arena arena = {0};
    struct import_result result;
    const struct config *config = import(catalog, test_folder(), &arena, &result);
    ck_assert_uint_eq(config->policy_count, 2);
    ck_assert_uint_eq(result.note_count, 4);
    ck_assert_contains(result.notes[1], "maxCompactionTaskSlots is 7");
    ck_assert_contains(result.items[0].notes[0], "forceTimeChunkLock");
    ck_assert_contains(result.items[1].notes[0], "suspended");
    ck_assert_contains(result.items[1].notes[1], "Coordinator config for this datasource was left out");
    static const char *const reasons[] = {"baseTable", "\"remote\"", "no rule", "YAML cannot"};
    for (size_t i = 0; i < COUNT_OF(reasons); i++) {
        ck_assert(result.items[2 + i].outcome == IMPORT_SKIPPED && result.items[2 + i].file == NULL);
        ck_assert_contains(result.items[2 + i].notes[0], reasons[i]);
    }
    config_release(config);
    catalog_release(catalog);
    arena_free(&arena);
}

static const char cascade[] =
    "{'type': 'reindexCascade', 'dataSource': 'wiki', 'skipOffsetFromNow': 'P1D', 'defaultSegmentGranularity': 'HOUR',"
    " 'defaultPartitionsSpec': {'type': 'dynamic', 'maxTotalRows': null},"
    " 'ruleProvider': {'type': 'composing', 'providers': [{'type': 'inline',"
    "  'partitioningRules': [{'id': 'p', 'olderThan': 'P30D', 'segmentGranularity': 'DAY',"
    "    'partitionsSpec': {'type': 'range', 'partitionDimensions': ['v'], 'maxRowsPerSegment': 9},"
    "    'virtualColumns': [{'type': 'expression', 'name': 'v', 'expression': 'a', 'outputType': 'STRING'}]}],"
    "  'deletionRules': ["
    "    {'id': 'old', 'olderThan': 'P90D', 'deleteWhere': {'type': 'selector', 'dimension': 'a', 'value': 'x'}},"
    "    {'id': 'young', 'olderThan': 'P7D', 'deleteWhere': {'type': 'null', 'column': 'a'}}],"
    "  'dataSchemaRules': [{'id': 's', 'olderThan': 'P7D', 'dimensionsSpec': {'dimensions': ['a']}},"
    "    {'id': 't', 'olderThan': 'P90D', 'queryGranularity': 'HOUR', 'dimensionsSpec': null}]},"
    " {'type': 'inline', 'indexSpecRules': [{'id': 'i', 'olderThan': 'P30D', 'indexSpec': {'longEncoding': 'auto'}}],"
    "  'deletionRules': [{'id': 'hidden', 'olderThan': 'P1D', 'deleteWhere': {'type': 'true'}}]}]}}";

TEST(a_cascade_becomes_rules)
{
    struct stored_config stored = {"wiki", test_json("%s", cascade), .supervisor = true, .active = true};
    const struct catalog *catalog = catalog_of(&stored, 1, "null");
    struct arena arena = {0};
    struct import_result result;
    const struct config *config = import(catalog, test_folder(), &arena, &result);
    ck_assert_msg(result.items[0].outcome == IMPORT_WRITTEN, "%s", result.items[0].notes[1]);
    ck_assert_contains(result.items[0].notes[0], "Several providers have deletionRules");

    const struct policy *policy = &config->policies[0];
    const struct age_rule *age_rules = policy->age_rules;
    ck_assert(policy->shadow && policy->min_age.days == 7 && period_is_zero(&policy->skip_offset));
    ck_assert_uint_eq(policy->age_rule_count, 4);
    ck_assert(age_rules[1].older_than.days == 7 && age_rules[2].older_than.days == 30 &&
              age_rules[3].older_than.days == 90);
    ck_assert(!age_rules[0].wanted->has_filter);
    ck_assert_str_eq(json_text_at(age_rules[1].wanted->specs, "transformSpec"),
                     "{'filter':{'type':'not','field':{'type':'null','column':'a'}}}");
    ck_assert_str_eq(json_text_at(age_rules[1].wanted->specs, "granularitySpec"), "{'segmentGranularity':'HOUR'}");
    ck_assert_str_eq(json_text_at(age_rules[2].wanted->specs, "transformSpec.filter.field.type"), "'null'");
    ck_assert_str_eq(json_text_at(age_rules[2].wanted->specs, "dimensionsSpec.dimensions.0.name"), "'a'");
    ck_assert_str_eq(
        json_text_at(age_rules[3].wanted->specs, "transformSpec.filter.field"),
        "{'type':'or','fields':[{'type':'selector','dimension':'a','value':'x'},{'type':'null','column':'a'}]}");
    ck_assert_str_eq(json_text_at(age_rules[3].wanted->specs, "transformSpec.virtualColumns.0.name"), "'v'");
    ck_assert_str_eq(json_text_at(age_rules[3].wanted->specs, "dimensionsSpec"), "null");
    ck_assert_str_eq(json_text_at(age_rules[3].wanted->specs, "indexSpec.longEncoding"), "'auto'");
    ck_assert_int_eq(age_rules[3].wanted->partitioning, PARTITIONING_RANGE);
    config_release(config);
    catalog_release(catalog);
    arena_free(&arena);
}

#define CASCADE(keys)                                                                                                  \
    "{'type': 'reindexCascade', 'defaultSegmentGranularity': 'YEAR', 'defaultPartitionsSpec': {'type': "               \
    "'dynamic'}, " keys "}"
#define DAILY_AFTER(age)                                                                                               \
    "{'partitioningRules': [{'olderThan': '" age                                                                       \
    "', 'segmentGranularity': 'DAY', 'partitionsSpec': {'type': 'dynamic'}}]}"

TEST(a_cascade_starts_with_its_youngest_partitioning_and_names_a_bad_age)
{
    struct stored_config configs[] = {
        {"a", test_json(CASCADE("'ruleProvider': " DAILY_AFTER("P7D"))), .active = true},
        {"b", test_json(CASCADE("'ruleProvider': {'type': 'composing', 'providers': [" DAILY_AFTER("P-7D") "]}")),
         .active = true},
        {"c", test_json(CASCADE("'skipOffsetFromNow': 'a day', 'ruleProvider': " DAILY_AFTER("P7D"))), .active = true},
    };
    const struct catalog *catalog = catalog_of(configs, COUNT_OF(configs), "null");
    const struct config *config = judge(catalog);
    ck_assert_pstr_eq(config->policies[0].problem, NULL);
    ck_assert_str_eq(json_text_at(config->policies[0].age_rules[0].wanted->specs, "granularitySpec.segmentGranularity"),
                     "'DAY'");
    ck_assert_contains(config->policies[1].problem, "the age \"P-7D\" is no period");
    ck_assert_contains(config->policies[2].problem, "the age \"a day\" is no period");
    config_release(config);
    catalog_release(catalog);
}
