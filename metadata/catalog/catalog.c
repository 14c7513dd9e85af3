#include "metadata/catalog/catalog.h"

#include <string.h>

struct owned_catalog {
    struct catalog catalog;
    struct arena arena; /* all but the snapshots and the JSON trees */
};

static const struct snapshot *const *retain_snapshots(struct arena *arena, const struct catalog *contents)
{
    const struct snapshot **snapshots = arena_alloc(arena, contents->snapshot_count, sizeof *snapshots);
    for (size_t i = 0; i < contents->snapshot_count; i++)
        snapshots[i] = snapshot_retain(contents->snapshots[i]);
    return snapshots;
}

static const struct lock *copy_locks(struct arena *arena, const struct catalog *contents)
{
    struct lock *locks = arena_alloc(arena, contents->lock_count, sizeof *locks);
    for (size_t i = 0; i < contents->lock_count; i++) {
        locks[i] = contents->locks[i];
        locks[i].datasource = arena_strdup(arena, locks[i].datasource);
        locks[i].group_id = arena_strdup(arena, locks[i].group_id);
        locks[i].version = arena_strdup(arena, locks[i].version);
    }
    return locks;
}

static const struct stored_config *copy_configs(struct arena *arena, const struct catalog *contents)
{
    struct stored_config *configs = arena_alloc(arena, contents->stored_config_count, sizeof *configs);
    for (size_t i = 0; i < contents->stored_config_count; i++) {
        configs[i] = contents->stored_configs[i];
        configs[i].datasource = arena_strdup(arena, configs[i].datasource);
        configs[i].config = json_copy(configs[i].config);
        configs[i].problem = arena_strdup(arena, configs[i].problem);
    }
    return configs;
}

static const struct stored_rules *copy_rules(struct arena *arena, const struct catalog *contents)
{
    struct stored_rules *rules = arena_alloc(arena, contents->rules_count, sizeof *rules);
    for (size_t i = 0; i < contents->rules_count; i++) {
        rules[i].datasource = arena_strdup(arena, contents->rules[i].datasource);
        rules[i].rules = json_copy(contents->rules[i].rules);
    }
    return rules;
}

static const char *const *copy_warnings(struct arena *arena, const struct catalog *contents)
{
    const char **warnings = arena_alloc(arena, contents->warning_count, sizeof *warnings);
    for (size_t i = 0; i < contents->warning_count; i++)
        warnings[i] = arena_strdup(arena, contents->warnings[i]);
    return warnings;
}

const struct catalog *catalog_new(const struct catalog *contents)
{
    struct owned_catalog *owned = mem_alloc(1, sizeof *owned);
    struct catalog *catalog = &owned->catalog;
    *catalog = *contents;
    atomic_init(&catalog->refs.others, 0);
    catalog->snapshots = retain_snapshots(&owned->arena, contents);
    catalog->locks = copy_locks(&owned->arena, contents);
    catalog->stored_configs = copy_configs(&owned->arena, contents);
    catalog->cluster_config = json_copy(contents->cluster_config);
    catalog->rules = copy_rules(&owned->arena, contents);
    catalog->warnings = copy_warnings(&owned->arena, contents);
    return catalog;
}

const struct catalog *catalog_retain(const struct catalog *catalog)
{
    refcount_retain(&catalog->refs);
    return catalog;
}

void catalog_release(const struct catalog *catalog)
{
    if (catalog == NULL || !refcount_release(&catalog->refs))
        return;
    for (size_t i = 0; i < catalog->snapshot_count; i++)
        snapshot_release(catalog->snapshots[i]);
    for (size_t i = 0; i < catalog->stored_config_count; i++)
        json_free((struct json *)catalog->stored_configs[i].config);
    for (size_t i = 0; i < catalog->rules_count; i++)
        json_free((struct json *)catalog->rules[i].rules);
    json_free((struct json *)catalog->cluster_config);
    struct owned_catalog *owned = (struct owned_catalog *)catalog;
    arena_free(&owned->arena);
    mem_free(owned);
}

static int compare_name_to_snapshot(const void *name, const void *item)
{
    const struct snapshot *const *snapshot = item;
    return strcmp(name, (*snapshot)->datasource);
}

const struct snapshot *catalog_find(const struct catalog *catalog, const char *datasource)
{
    const struct snapshot *const *found = bsearch(datasource, catalog->snapshots, catalog->snapshot_count,
                                                  sizeof *catalog->snapshots, compare_name_to_snapshot);
    return found != NULL ? *found : NULL;
}
