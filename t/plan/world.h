/* world.h: a cluster and a daemon on a virtual clock, around the real planning code. Scenarios, the simulation and the
 * policy benchmark all drive this. It wakes only when a task ends or a decision asks for it, never to poll. */
#pragma once

#include "coordinator/plan/settle/settle.h"
#include "t/plan/store.h"

/* What will become of a task. */
struct fate {
    int64_t duration_ms;
    enum task_outcome outcome;
    const char *error;
    const char *finding;
    enum output_kind output;
    enum hold hold;
};

struct job {
    const struct task_record *task;
    struct fate fate;
    int64_t end_ms;
    bool shares_with_appends;
};

struct world {
    /* For the caller to set. */
    int64_t now_ms;
    int release;      /* 0: there is no Overlord */
    int32_t capacity; /* of the workers */
    bool sandbox;
    bool keeps_overshadowed;
    bool checks_reuse; /* every plan is compared with one built from nothing */
    struct fate (*fate_of)(struct world *world, const struct task_record *task);
    void *context;
    struct store store;
    struct lock_list locks;
    struct {
        struct cluster_task *items;
        size_t count, capacity;
    } foreign_tasks;
    struct catalog settings; /* Druid's stored configs and rules */

    /* For the caller to read. */
    const struct config *config;
    struct history *history;
    const struct plan *plan;
    struct {
        struct job *items;
        size_t count, capacity;
    } jobs;
    struct {
        struct answer *items;
        size_t count, capacity;
    } answers;
    int64_t tasks_started;
    int32_t peak_slots;
    bool work_waits;
    const char *violation; /* the first promise that was broken, or NULL */

    struct arena arena;
    struct random random;
    struct pacing pacing;
    int64_t again_ms;
    int64_t requests;
    bool history_is_shared;
};

/* Druid 37 with 100 workers, on which every task succeeds after a minute. */
struct world *world_new(uint64_t seed, int64_t now_ms);
void world_free(struct world *world);

/* Takes over the reference. */
void world_configure(struct world *world, const struct config *config);
/* Adds the segments as a new version, or as appends. Tasks that this would revoke or outdate are preempted. */
void world_ingest(struct world *world, const char *datasource, struct segment model, int32_t count, bool append);
/* Likewise preempts. Strings are borrowed. */
void world_lock(struct world *world, struct lock lock);
void world_request(struct world *world, struct request request);
/* The daemon forgets all but its ledger, and its local tasks are lost. */
void world_restart(struct world *world);

/* Builds `plan` anew, and decides nothing. */
void world_plan(struct world *world);
/* Runs the daemon until the clock reads `until_ms`, which may be now. */
void world_run_until(struct world *world, int64_t until_ms);
/* When the daemon next has something to do; INSTANT_MAX if never. */
int64_t world_next_event_ms(const struct world *world);
