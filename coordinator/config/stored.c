#include "coordinator/config/stored.h"

#include "common/text.h"
#include "coordinator/config/cascade.h"

#include <string.h>

const struct stored_config *stored_choose(const struct catalog *catalog, size_t *next)
{
    const struct stored_config *best = &catalog->stored_configs[(*next)++];
    for (; *next < catalog->stored_config_count; ++*next) {
        const struct stored_config *other = &catalog->stored_configs[*next];
        if (strcmp(other->datasource, best->datasource) != 0)
            break;
        if (other->active != best->active ? other->active : other->supervisor)
            best = other;
    }
    return best;
}

const char *stored_source(const struct stored_config *stored)
{
    return stored->supervisor ? "Druid's compaction supervisor" : "Druid's Coordinator config";
}

/* Druid writes a null for each key that is not set. In a file, those would unset the defaults. */
static void drop_nulls(cJSON *json)
{
    for (cJSON *child = json->child, *next; child != NULL; child = next) {
        next = child->next;
        drop_nulls(child);
        if (cJSON_IsObject(json) && cJSON_IsNull(child))
            cJSON_Delete(cJSON_DetachItemViaPointer(json, child));
    }
}

/* Druid writes these, and ignores them when it reads. */
static void drop_derived_keys(cJSON *config)
{
    cJSON *tuning = cJSON_GetObjectItemCaseSensitive(config, "tuningConfig");
    cJSON_DeleteItemFromObjectCaseSensitive(config, "type");
    cJSON_DeleteItemFromObjectCaseSensitive(tuning, "type");
    cJSON_DeleteItemFromObjectCaseSensitive(tuning, "forceGuaranteedRollup");
    cJSON_DeleteItemFromObjectCaseSensitive(tuning, "maxRowsPerSegment");
}

static void drop_segment_locks(cJSON *config, struct stored_notes *notes)
{
    cJSON *context = cJSON_GetObjectItemCaseSensitive(config, "taskContext");
    if (json_get_bool(context, "forceTimeChunkLock", true) &&
        !text_equal(json_get_string(context, "forceTimeChunkLock", NULL), "false"))
        return;
    cJSON_DeleteItemFromObjectCaseSensitive(context, "forceTimeChunkLock");
    stored_note(notes, "taskContext.forceTimeChunkLock was left out: tamp takes no segment locks. To compact while "
                       "ingestion appends, set useConcurrentLocks on both sides.");
}

/* The config in the shape of an inline one, without nulls. On failure: NULL. */
static cJSON *to_inline(const struct stored_config *stored, struct stored_notes *notes, struct error *err)
{
    if (!cJSON_IsObject(stored->config)) {
        error_fill(err, ERROR_CONFIG, "%s", stored->problem != NULL ? stored->problem : "it is no JSON object");
        return NULL;
    }
    const char *type = json_get_string(stored->config, "type", "inline");
    cJSON *copy = json_copy(stored->config);
    drop_nulls(copy);
    if (strcmp(type, "inline") == 0)
        return copy;
    cJSON *config = NULL;
    if (strcmp(type, "reindexCascade") == 0)
        config = cascade_translate(copy, notes, err);
    else
        error_fill(err, ERROR_CONFIG, "a config of type \"%.80s\" keeps its settings where tamp can't read them", type);
    cJSON_Delete(copy);
    return config;
}

cJSON *stored_translate(const struct stored_config *stored, const cJSON *cluster_config, struct stored_notes *notes,
                        struct error *err)
{
    cJSON *config = to_inline(stored, notes, err);
    if (config == NULL) {
        error_add_prefix(err, "%s", stored_source(stored));
        error_add_hint(err, "write this datasource's file by hand");
        return NULL;
    }

    json_set_string(config, "dataSource", stored->datasource);
    drop_derived_keys(config);
    drop_segment_locks(config, notes);
    if (json_get(config, "engine") == NULL && strcasecmp(json_get_string(cluster_config, "engine", ""), "msq") == 0)
        json_set_string(config, "engine", "msq");
    return config;
}
