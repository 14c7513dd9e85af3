/* Runs every file of t/scenarios, whose README describes the steps. */
#include "coordinator/config/document.h"
#include "t/plan/facts.h"
#include "t/support/test.h"

#include <string.h>

#define DEFAULT_DATASOURCE "wiki"
#define DEFAULT_CLOCK "2024-06-01T12:00Z"
#define OVERLORD "overlord: {urls: ['http://overlord.invalid']}\n"

#define KEYS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define PLACE "dataSource", "interval"

struct scenario {
    struct world *world;
    struct arena arena;
    const char *main;
    struct {
        const struct node **items; /* the latest of each datasource */
        size_t count, capacity;
    } configs;
    const struct node *fates;
    struct stored_config rival;
    struct stored_rules rules;
};

static void require(bool ok, const struct node *node, const char *what)
{
    ck_assert_msg(ok, "%s:%zu: %s", node->file, node->line, what);
}

static const char *text_of(const struct node *map, const char *key, const char *fallback)
{
    const char *text = node_get_text(map, key);
    return text != NULL ? text : fallback;
}

static int64_t number_of(const struct node *map, const char *key, int64_t fallback)
{
    const char *text = node_get_text(map, key);
    ck_assert_msg(text == NULL || text_to_int64(text, &fallback), "%s:%zu: %s is no number", map->file, map->line, key);
    return fallback;
}

static bool flag_of(const struct node *map, const char *key)
{
    bool flag = false;
    ck_assert_msg(text_to_bool(text_of(map, key, "false"), &flag), "%s:%zu: %s is neither true nor false", map->file,
                  map->line, key);
    return flag;
}

/* The value's position among `names`; the first is the default. */
static int choice_of(const struct node *map, const char *key, const char *const *names, size_t count)
{
    int choice = text_find(text_of(map, key, names[0]), names, count);
    ck_assert_msg(choice >= 0, "%s:%zu: unknown %s", map->file, map->line, key);
    return choice;
}

/* A misspelt key would leave its default in force, and the scenario would tell another story. `keys` ends with NULL. */
static void check_keys(const struct node *map, const char *const *keys)
{
    NODE_EACH(member, map)
    {
        const char *const *key = keys;
        while (*key != NULL && !text_equal(*key, member->key))
            key++;
        ck_assert_msg(*key != NULL, "%s:%zu: unknown key %s", member->file, member->line, member->key);
    }
}

static int64_t parse_instant(const struct node *where, const char *text)
{
    struct error err;
    int64_t instant_ms = 0;
    require(instant_parse(text, strlen(text), &instant_ms, &err), where, err.message);
    return instant_ms;
}

static struct period parse_period(const struct node *where, const char *text)
{
    struct error err;
    struct period period = {0};
    require(period_parse(text, strlen(text), &period, &err), where, err.message);
    return period;
}

static int64_t parse_duration(const struct node *where, const char *text)
{
    struct period period = parse_period(where, text);
    return period_nominal_ms(&period);
}

/* Eternity if it is left out; ".." stands for either end of that. */
static struct interval interval_of(const struct node *map)
{
    const char *text = text_of(map, "interval", "../..");
    struct interval interval = INTERVAL_ETERNITY;
    struct error err;
    if (strstr(text, "..") == NULL)
        require(interval_parse(text, strlen(text), &interval, &err), map, err.message);
    else if (!text_ends_with(text, ".."))
        interval.end_ms = parse_instant(map, text + strlen("../"));
    else if (!text_starts_with(text, ".."))
        require(instant_parse(text, strlen(text) - strlen("/.."), &interval.start_ms, &err), map, err.message);
    return interval;
}

static const char *datasource_of(const struct node *map)
{
    return text_of(map, "dataSource", DEFAULT_DATASOURCE);
}

static struct json *parse_json(const struct node *where, const char *text)
{
    struct error err;
    struct json *json = json_parse(text, strlen(text), &err);
    require(json != NULL, where, err.message);
    return json;
}

static void load_config(struct scenario *scenario, const struct node *where)
{
    const char **texts = (const char **)arena_alloc(&scenario->arena, scenario->configs.count, sizeof *texts);
    size_t count = 0;
    for (size_t i = 0; i < scenario->configs.count; i++) {
        const struct node *config = scenario->configs.items[i];
        if (config->kind == NODE_NULL)
            continue;
        bool has_offset = strstr(config->text, "skipOffsetFromLatest") != NULL;
        texts[count++] = arena_printf(&scenario->arena, "dataSource: %s\n%s%s", config->key,
                                      has_offset ? "" : "skipOffsetFromLatest: PT0S\n", config->text);
    }
    struct error err;
    const char *main =
        arena_printf(&scenario->arena, "%s%s", scenario->world->release != 0 ? OVERLORD : "", scenario->main);
    const struct config *config = config_from_text(main, texts, count, &err);
    require(config != NULL, where, err.message);
    world_configure(scenario->world, config);
}

static void step_configure(struct scenario *scenario, const struct node *step)
{
    NODE_EACH(config, step)
    {
        size_t at = 0;
        while (at < scenario->configs.count && !text_equal(scenario->configs.items[at]->key, config->key))
            at++;
        if (at == scenario->configs.count)
            (void)LIST_PUSH(&scenario->configs);
        scenario->configs.items[at] = config;
    }
    load_config(scenario, step);
}

static struct segment model_of(struct scenario *scenario, const struct node *step, int32_t count)
{
    struct store *store = &scenario->world->store;
    bool tombstone = flag_of(step, "tombstone");
    struct segment model = {.interval = interval_of(step),
                            .version = node_get_text(step, "version"),
                            .size_bytes = number_of(step, "bytes", tombstone ? 1 : 1000000),
                            .rows = (int32_t)number_of(step, "rows", tombstone ? 0 : 1000),
                            .partition = (int32_t)number_of(step, "partition", 0),
                            .core_count = (int32_t)number_of(step, "core", tombstone ? 0 : count),
                            .shard_type = tombstone ? SHARD_TOMBSTONE : SHARD_NUMBERED};
    if (node_get(step, "created") != NULL)
        model.created_ms = parse_instant(step, node_get_text(step, "created"));
    if (node_get(step, "state") != NULL) {
        struct json *state = parse_json(step, node_get_text(step, "state"));
        model.state_index = store_intern(store, store_table(store, datasource_of(step)), state) & 0xFFFFFF;
        json_free(state);
    }
    if (node_get(step, "dimensions") != NULL) {
        struct segment_detail detail = {
            .columns = {text_of(step, "dimensions", ""), text_of(step, "metrics", ""), flag_of(step, "clustered")}};
        model.detail = arena_copy(&scenario->arena, &detail, 1, sizeof detail);
    }
    return model;
}

static void step_ingest(struct scenario *scenario, const struct node *step)
{
    bool append = text_equal(step->key, "append");
    int32_t count = (int32_t)number_of(step, "segments", 1);
    struct segment model = model_of(scenario, step, append ? 0 : count);
    for (int64_t chunks = number_of(step, "chunks", 1); chunks > 0; chunks--) {
        world_ingest(scenario->world, datasource_of(step), model, count, append);
        if (chunks > 1) {
            struct period length = parse_period(step, strchr(node_get_text(step, "interval"), '/') + 1);
            model.interval =
                (struct interval){model.interval.end_ms, period_add(&length, 1, model.interval.end_ms, NULL)};
        }
    }
}

static void step_damage(struct scenario *scenario, const struct node *step)
{
    struct table *table = store_table(&scenario->world->store, datasource_of(step));
    *LIST_PUSH(&table->bad_rows) = (struct bad_row){"a_damaged_row", interval_of(step), "its payload is no JSON"};
    table_add(table, NULL, 0);
}

static void step_lock(struct scenario *scenario, const struct node *step)
{
    static const char *const types[] = {[LOCK_EXCLUSIVE] = "EXCLUSIVE", [LOCK_APPEND] = "APPEND"};
    const struct node *priority = node_get(step, "priority");
    world_lock(scenario->world, (struct lock){.datasource = datasource_of(step),
                                              .group_id = text_of(step, "task", "index_ingest"),
                                              .interval = interval_of(step),
                                              .type = (enum lock_type)choice_of(step, "type", types, COUNT_OF(types)),
                                              .priority = (int32_t)number_of(step, "priority", LOCK_STREAMING_PRIORITY),
                                              .has_priority = priority == NULL || node_is_set(priority)});
}

static void step_foreign_task(struct scenario *scenario, const struct node *step)
{
    *LIST_PUSH(&scenario->world->foreign_tasks) = (struct cluster_task){.id = text_of(step, "id", "compact_other"),
                                                                        .datasource = datasource_of(step),
                                                                        .interval = interval_of(step),
                                                                        .slots = (int32_t)number_of(step, "slots", 1),
                                                                        .placeholder = flag_of(step, "placeholder")};
}

static void step_others_finish(struct scenario *scenario, const struct node *step)
{
    (void)step;
    scenario->world->locks.count = 0;
    scenario->world->foreign_tasks.count = 0;
}

static void step_druid_compacts(struct scenario *scenario, const struct node *step)
{
    scenario->rival = (struct stored_config){.datasource = datasource_of(step),
                                             .problem = "",
                                             .supervisor = flag_of(step, "supervisor"),
                                             .active = flag_of(step, "active")};
    scenario->world->settings.stored_configs = &scenario->rival;
    scenario->world->settings.stored_config_count = 1;
}

static void step_retention(struct scenario *scenario, const struct node *step)
{
    json_free((struct json *)scenario->rules.rules);
    scenario->rules = (struct stored_rules){datasource_of(step), parse_json(step, text_of(step, "rules", ""))};
    scenario->world->settings.rules = &scenario->rules;
    scenario->world->settings.rules_count = 1;
}

static struct fate fate_of(struct world *world, const struct task_record *task)
{
    static const char *const outputs[] = {[OUTPUT_FAITHFUL] = "faithful",
                                          [OUTPUT_NOTHING] = "nothing",
                                          [OUTPUT_NO_STATE] = "no_state",
                                          [OUTPUT_WRONG_STATE] = "wrong_state"};
    const struct scenario *scenario = world->context;
    NODE_EACH(rule, scenario->fates)
    {
        if (!text_equal(text_of(rule, "dataSource", task->datasource), task->datasource) ||
            !text_equal(text_of(rule, "runner", task->runner), task->runner) ||
            !interval_overlaps(interval_of(rule), task->interval))
            continue;
        int outcome = text_find(text_of(rule, "outcome", "succeeded"), task_outcome_names, OUTCOME_COUNT);
        int output = choice_of(rule, "output", outputs, COUNT_OF(outputs));
        int hold = node_get(rule, "hold") != NULL ? choice_of(rule, "hold", hold_codes, HOLD_COUNT) : HOLD_NONE;
        require(outcome >= 0, rule, "unknown outcome");
        return (struct fate){parse_duration(rule, text_of(rule, "takes", "PT1M")),
                             (enum task_outcome)outcome,
                             node_get_text(rule, "error"),
                             node_get_text(rule, "finding"),
                             (enum output_kind)output,
                             (enum hold)hold};
    }
    return (struct fate){.duration_ms = MINUTE_MS, .outcome = OUTCOME_SUCCEEDED};
}

static void step_tasks(struct scenario *scenario, const struct node *step)
{
    NODE_EACH(rule, step)
    {
        check_keys(rule, KEYS(PLACE, "runner", "takes", "outcome", "error", "finding", "output", "hold"));
    }
    scenario->fates = step;
}

static void step_operator(struct scenario *scenario, const struct node *step)
{
    static const char *const kinds[] = {[REQUEST_RUN] = "run",
                                        [REQUEST_CANCEL] = "cancel",
                                        [REQUEST_RETRY] = "retry",
                                        [REQUEST_PAUSE] = "pause",
                                        [REQUEST_RESUME] = "resume"};
    static const char *const modes[] = {
        [REQUEST_ANY_MODE] = "any", [REQUEST_MAJOR] = "major", [REQUEST_MINOR] = "minor"};
    const struct world *world = scenario->world;
    struct request request = {.kind = (enum request_kind)text_find(step->key, kinds, COUNT_OF(kinds)),
                              .datasource = datasource_of(step),
                              .interval = interval_of(step),
                              .mode = (enum request_mode)choice_of(step, "mode", modes, COUNT_OF(modes)),
                              .task_id = world->jobs.count > 0 ? world->jobs.items[0].task->id : ""};
    request.created_ms = world->now_ms;
    if (node_get(step, "for") != NULL)
        request.until_ms = world->now_ms + parse_duration(step, node_get_text(step, "for"));
    world_request(scenario->world, request);
}

static void step_overlord_busy(struct scenario *scenario, const struct node *step)
{
    struct world *world = scenario->world;
    pacing_slow_down(&world->pacing, parse_duration(step, text_of(step, "retryAfter", "PT0S")), world->now_ms);
}

static void step_restart(struct scenario *scenario, const struct node *step)
{
    (void)step;
    world_restart(scenario->world);
}

static void step_wait(struct scenario *scenario, const struct node *step)
{
    require(step->kind == NODE_SCALAR, step, "wait takes a period");
    world_run_until(scenario->world, scenario->world->now_ms + parse_duration(step, step->text));
}

static void step_expect(struct scenario *scenario, const struct node *step)
{
    const char *at = node_get_text(step, "at");
    struct json *facts = at != NULL ? facts_of_interval(scenario->world, datasource_of(step), parse_instant(step, at))
                                    : facts_of_world(scenario->world);
    facts_check(step, facts);
    json_free(facts);
}

static void run_steps(struct scenario *scenario, const struct node *steps);

static void step_repeat(struct scenario *scenario, const struct node *step)
{
    for (int64_t times = number_of(step, "times", 1); times > 0; times--)
        run_steps(scenario, node_get(step, "steps"));
}

static const char *const segment_keys[] = {PLACE,   "chunks",     "segments",  "bytes",     "rows",
                                           "state", "created",    "tombstone", "version",   "partition",
                                           "core",  "dimensions", "metrics",   "clustered", NULL};

static const struct {
    const char *name;
    void (*run)(struct scenario *scenario, const struct node *step);
    const char *const *keys; /* NULL if the step checks them itself */
} step_table[] = {
    {"configure", step_configure, NULL},
    {"ingest", step_ingest, segment_keys},
    {"append", step_ingest, segment_keys},
    {"damage", step_damage, KEYS(PLACE)},
    {"lock", step_lock, KEYS(PLACE, "type", "task", "priority")},
    {"foreignTask", step_foreign_task, KEYS(PLACE, "id", "slots", "placeholder")},
    {"othersFinish", step_others_finish, KEYS(NULL)},
    {"druidCompacts", step_druid_compacts, KEYS("dataSource", "active", "supervisor")},
    {"retention", step_retention, KEYS("dataSource", "rules")},
    {"tasks", step_tasks, NULL},
    {"run", step_operator, KEYS(PLACE, "mode")},
    {"cancel", step_operator, KEYS(NULL)},
    {"retry", step_operator, KEYS(PLACE)},
    {"pause", step_operator, KEYS("dataSource", "for")},
    {"resume", step_operator, KEYS("dataSource")},
    {"overlordBusy", step_overlord_busy, KEYS("retryAfter")},
    {"restart", step_restart, KEYS(NULL)},
    {"wait", step_wait, NULL},
    {"expect", step_expect, NULL},
    {"repeat", step_repeat, KEYS("times", "steps")},
};

static void run_steps(struct scenario *scenario, const struct node *steps)
{
    NODE_EACH(item, steps)
    {
        require(item->kind == NODE_MAP && item->count == 1, item, "a step is a map of one key");
        size_t kind = 0;
        while (kind < COUNT_OF(step_table) && !text_equal(step_table[kind].name, item->first->key))
            kind++;
        require(kind < COUNT_OF(step_table), item, "unknown step");
        if (step_table[kind].keys != NULL)
            check_keys(item->first, step_table[kind].keys);
        step_table[kind].run(scenario, item->first);
        require(scenario->world->violation == NULL, item, scenario->world->violation);
    }
}

static void run_scenario(const char *path)
{
    struct error err;
    struct scenario scenario = {0};
    const struct node *root;
    ck_assert_ok(document_load(&scenario.arena, path, &root, &err));
    ck_assert_msg(root != NULL, "%s is empty", path);
    check_keys(root, KEYS("clock", "main", "druid", "workers", "sandbox", "steps"));
    struct world *world = scenario.world = world_new(1, parse_instant(root, text_of(root, "clock", DEFAULT_CLOCK)));
    world->sandbox = flag_of(root, "sandbox");
    world->release = (int)number_of(root, "druid", world->sandbox ? 0 : world->release);
    world->capacity = (int32_t)number_of(root, "workers", world->capacity);
    world->keeps_overshadowed = true;
    world->checks_reuse = true;
    world->fate_of = fate_of;
    world->context = &scenario;
    scenario.main = text_of(root, "main", "");
    load_config(&scenario, root);
    require(node_first(node_get(root, "steps")) != NULL, root, "there are no steps");
    run_steps(&scenario, node_get(root, "steps"));

    world_free(world);
    json_free((struct json *)scenario.rules.rules);
    mem_free((void *)scenario.configs.items);
    arena_free(&scenario.arena);
}

/* The files are dealt out over the rounds, so that one failure hides few others. SCENARIO=text runs only the files
 * whose names hold the text. */
enum {
    SCENARIO_ROUNDS = 64
};

TEST_EACH(scenario, SCENARIO_ROUNDS)
{
    struct error err;
    struct arena arena = {0};
    struct document_files files = {0};
    ck_assert_ok(document_list(&arena, test_source_path("t/scenarios"), &files, &err));
    const char *only = getenv("SCENARIO");
    size_t chosen = 0;
    for (size_t i = 0; i < files.count; i++) {
        bool is_chosen = only == NULL || strstr(files.items[i].stem, only) != NULL;
        if (is_chosen && chosen++ % SCENARIO_ROUNDS == (size_t)_i)
            run_scenario(files.items[i].path);
    }
    ck_assert_msg(chosen > 0 || _i > 0, "no file in t/scenarios has such a name");
    mem_free(files.items);
    arena_free(&arena);
}
