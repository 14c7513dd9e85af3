#include "t/plan/shapes.h"

#include <assert.h>
#include <string.h>

#define FIRST_HOUR_MS (10957 * DAY_MS) /* 2000 */

static void add_state(struct world *world, struct table *table, size_t number)
{
    struct error err;
    char *text = mem_printf("{\"dimensionsSpec\":{\"dimensions\":[\"page\",\"column_%zu\"]},"
                            "\"granularitySpec\":{\"segmentGranularity\":\"HOUR\"}}",
                            number);
    struct json *json = json_parse(text, strlen(text), &err);
    *LIST_PUSH(&table->states) = state_pool_intern(world->store.pool, json, NULL, &err);
    json_free(json);
    mem_free(text);
}

static void fill_table(struct world *world, struct table *table, const struct shape *shape, const char **versions)
{
    for (size_t hour = 0; hour < shape->hours; hour++) {
        if (hour == 0 || shape->distinct_states)
            add_state(world, table, hour);
        int64_t start_ms = FIRST_HOUR_MS + (int64_t)hour * HOUR_MS;
        struct segment segment = {.interval = {start_ms, start_ms + HOUR_MS},
                                  .created_ms = start_ms + HOUR_MS,
                                  .rows = 10000,
                                  .core_count = (int32_t)shape->segments};
        if (hour % shape->stale_every != 0)
            segment.state_index = (table->states.count - 1) & 0xFFFFFF;
        for (size_t i = 0; i < shape->versions * shape->segments; i++) {
            segment.version = versions[i / shape->segments];
            segment.partition = (int32_t)(i % shape->segments);
            segment.size_bytes = 1000000 + (int64_t)((hour * 7919 + i) % 9000000);
            *LIST_PUSH(&table->segments) = segment;
        }
    }
}

struct world *shape_make(const struct shape *shape)
{
    struct world *world = world_new(1, 30000 * DAY_MS);
    struct store *store = &world->store;
    store->pool = state_pool_new();
    const char **versions = (const char **)arena_alloc(&world->arena, shape->versions, sizeof *versions);
    for (size_t i = 0; i < shape->versions; i++)
        versions[i] = store_new_version(store);
    const char **configs = (const char **)arena_alloc(&world->arena, shape->datasources, sizeof *configs);
    for (size_t i = 0; i < shape->datasources; i++) {
        struct table *table = store_table(store, arena_printf(&world->arena, "ds_%06zu", i));
        fill_table(world, table, shape, versions);
        configs[i] = arena_printf(
            &world->arena, "{dataSource: %s, skipOffsetFromLatest: PT0S, granularitySpec: {segmentGranularity: HOUR}}",
            table->datasource);
    }
    struct error err;
    world_configure(
        world, config_from_text("overlord: {urls: ['http://overlord.invalid']}", configs, shape->datasources, &err));
    assert(world->config != NULL && world->config->problem_count == 0);
    return world;
}
