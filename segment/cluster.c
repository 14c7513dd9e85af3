#include "segment/cluster.h"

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
    free(last->locks.items);
    free(last->tasks.items);
    arena_free(&last->arena);
    free(last);
}
