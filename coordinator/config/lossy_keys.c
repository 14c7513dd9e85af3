#include "coordinator/config/lossy_keys.h"

#include "segment/loss/loss.h"

/* NULL unless the whole path leads to a value. */
static const struct node *find(const struct node *map, const char *path)
{
    const struct node *node = node_follow(map, &path);
    return *path == '\0' && node_is_set(node) ? node : NULL;
}

static const struct node *find_lossy(const struct node *map)
{
    static const char *const limits[] = {
        "tuningConfig.indexSpec.stringColumnFormatSpec.maxStringLength",
        "tuningConfig.indexSpecForIntermediatePersists.stringColumnFormatSpec.maxStringLength",
    };
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        if (find(map, limits[i]) != NULL)
            return find(map, limits[i]);
    }
    const struct node *preserve = find(map, "tuningConfig.appendableIndexSpec.preserveExistingMetrics");
    if (preserve != NULL && (preserve->text == NULL || text_find(preserve->text, (const char *[]){"true"}, 1) < 0))
        return preserve;
    NODE_EACH(member, node_get(map, "taskContext"))
    {
        if (member->key != NULL && loss_is_in_context(member->key, member->text))
            return member;
    }
    NODE_EACH(rule, node_get(node_get(map, "tamp"), "rules"))
    {
        const struct node *found = find_lossy(rule);
        if (found != NULL)
            return found;
    }
    return NULL;
}

bool lossy_keys_refuse(const struct node *map, struct error *err)
{
    const struct node *lossy = find_lossy(map);
    return lossy == NULL || option_refuse_in_defaults(lossy, err);
}

void lossy_keys_warn_of_unsent(const struct option_reader *reader, const struct node *map,
                               const struct wanted_state *wanted)
{
    static const char *const keys[] = {"dimensionExclusions", "includeAllDimensions", "useSchemaDiscovery",
                                       "forceSegmentSortByTime"};
    for (size_t i = 0; reader->warn != NULL && i < COUNT_OF(keys); i++) {
        const struct node *node = node_get(node_get(map, "dimensionsSpec"), keys[i]);
        bool is_empty = node != NULL && node->kind == NODE_LIST && node->count == 0;
        if (!node_is_set(node) || is_empty || json_get(wanted->spec.dimensions_spec, keys[i]) != NULL)
            continue;
        struct error warning;
        node_error(node, "", &warning, "has no effect here, as in Druid's auto-compaction");
        error_add_hint(&warning, "list the dimensions to keep under `dimensions`");
        reader->warn(reader->context, &warning);
    }
}
