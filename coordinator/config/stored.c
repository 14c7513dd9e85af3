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
static void drop_nulls(struct json *json)
{
    for (struct json *child = json_first(json), *next; child != NULL; child = next) {
        next = json_next(child);
        drop_nulls(child);
        if (json_is_object(json) && json_is_null(child))
            json_free(json_detach(json, child));
    }
}

/* Druid writes these, and ignores them when it reads. */
static void drop_derived_keys(struct json *config)
{
    struct json *tuning = json_member(config, "tuningConfig");
    json_remove(config, "type");
    json_remove(tuning, "type");
    json_remove(tuning, "forceGuaranteedRollup");
    json_remove(tuning, "maxRowsPerSegment");
}

static void drop_segment_locks(struct json *config, struct stored_notes *notes)
{
    struct json *context = json_member(config, "taskContext");
    if (json_get_bool(context, "forceTimeChunkLock", true) &&
        !text_equal(json_get_string(context, "forceTimeChunkLock", NULL), "false"))
        return;
    json_remove(context, "forceTimeChunkLock");
    stored_note(notes, "taskContext.forceTimeChunkLock was left out: tamp takes no segment locks. To compact while "
                       "ingestion appends, set useConcurrentLocks on both sides.");
}

/* The config in the shape of an inline one, without nulls. On failure: NULL. */
static struct json *to_inline(const struct stored_config *stored, struct stored_notes *notes, struct error *err)
{
    if (!json_is_object(stored->config)) {
        error_fill(err, ERROR_CONFIG, "%s", stored->problem != NULL ? stored->problem : "it is no JSON object");
        return NULL;
    }
    const char *type = json_get_string(stored->config, "type", "inline");
    struct json *copy = json_copy(stored->config);
    drop_nulls(copy);
    if (strcmp(type, "inline") == 0)
        return copy;
    struct json *config = NULL;
    if (strcmp(type, "reindexCascade") == 0)
        config = cascade_translate(copy, notes, err);
    else
        error_fill(err, ERROR_CONFIG, "a config of type \"%.80s\" keeps its settings where tamp can't read them", type);
    json_free(copy);
    return config;
}

struct json *stored_translate(const struct stored_config *stored, const struct json *cluster_config,
                              struct stored_notes *notes, struct error *err)
{
    struct json *config = to_inline(stored, notes, err);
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
