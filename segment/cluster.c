#include "segment/cluster.h"

enum {
    DEFAULT_CAPACITY_DIVISOR = 10
};

int32_t cluster_compaction_slots(const struct cluster *cluster, int32_t max_slots)
{
    if (cluster == NULL || cluster->capacity <= 0)
        return max_slots >= 0 ? max_slots : 1;
    if (max_slots >= 0)
        return MIN_OF(max_slots, cluster->capacity);
    if (cluster_is_unlimited(cluster))
        return CLUSTER_SLOTS_IF_UNLIMITED;
    return MAX_OF(cluster->capacity / DEFAULT_CAPACITY_DIVISOR, 1);
}

struct cluster *cluster_new(void)
{
    struct cluster *cluster = mem_alloc(1, sizeof *cluster);
    cluster->version = "";
    cluster->capacity = -1;
    return cluster;
}

const struct cluster *cluster_retain(const struct cluster *cluster)
{
    refcount_retain(&cluster->refs);
    return cluster;
}

void cluster_release(const struct cluster *cluster)
{
    if (cluster == NULL || !refcount_release(&cluster->refs))
        return;
    struct cluster *last = (struct cluster *)cluster;
    mem_free(last->locks.items);
    mem_free(last->tasks.items);
    arena_free(&last->arena);
    mem_free(last);
}
