/* cluster.h: what the Overlord said about the cluster at one moment. Never changes once handed on; shared by
 * reference. Needs no libcurl; overlord_survey() makes one. */
#pragma once

#include "segment/lock.h"

/* An active task that takes compaction slots: any `compact` task, whoever sent it, or one of tamp's placeholders. */
struct cluster_task {
    const char *id;
    const char *datasource;
    struct interval interval; /* empty if unknown */
    int32_t slots;
    bool placeholder; /* holds locks for an embedded commit, and compacts nothing */
};

/* Strings live in `arena`; the lists' items are on the heap. */
struct cluster {
    struct refcount refs;
    struct arena arena;
    const char *version;    /* "37.0.0" */
    int release;            /* 37; 0 if it can't be told */
    int32_t capacity;       /* the workers' slots, with autoscaling; -1 if unknown */
    struct lock_list locks; /* unrevoked, of any priority */
    struct {
        struct cluster_task *items;
        size_t count, capacity;
    } tasks;
};

enum {
    /* The default of `maxSlots` where the capacity has no limit, as on Kubernetes unless one is set. */
    CLUSTER_SLOTS_IF_UNLIMITED = 100
};

static inline bool cluster_is_unlimited(const struct cluster *cluster)
{
    return cluster->capacity == INT32_MAX;
}

/* The slots that compaction may take under `max_slots`, which is -1 if unset. `cluster` may be NULL. */
int32_t cluster_compaction_slots(const struct cluster *cluster, int32_t max_slots);

struct cluster *cluster_new(void);
const struct cluster *cluster_retain(const struct cluster *cluster);
/* Accepts NULL. */
void cluster_release(const struct cluster *cluster);
