/* leader_state.h: what the three files of the leader share. Nothing else includes it. */
#pragma once

#include "coordinator/daemon/leader.h"
#include "coordinator/daemon/length_cache.h"

struct open_task {
    struct task_record *record;      /* the working copy, which runners change */
    const struct task_record *shown; /* its last copy in the history */
    int64_t audited_ms;              /* 0 until it has been */
    struct retry *audit;             /* NULL until the audit is first tried, and again once it is done */
};

enum runner_place {
    PLACE_DRUID,
    PLACE_EMBEDDED,
    PLACE_WORKER,
    PLACE_UNDO,
    PLACE_COUNT,
};

struct runner_entry {
    struct runner *runner; /* NULL while the config does not enable it */
    struct retry retry;
    bool needs_overlord; /* for all that it does */
    bool is_outdated;    /* by a reload: it finishes what it has begun, and then makes way for a new one */
};

struct leader {
    const struct config *config; /* NULL until the first leader_configure() */
    struct runner_context context;
    struct runner_entry runners[PLACE_COUNT];
    struct storage *storage; /* for the reports; NULL without deep storage */
    struct {
        struct open_task *items;
        size_t count, capacity;
    } open;

    struct history *history;
    const struct history *stored; /* as the ledger has it */
    bool is_unstored;
    bool has_changed, has_progressed; /* since leader_take_history() */
    int64_t stored_at, prune_at;      /* on the monotonic clock */

    struct length_cache lengths;
    struct random random;
    bool has_read_requests;
    bool has_freed_slots;
    int64_t retry_after_ms;
};

/* leader.c */

struct history *leader_edit_history(struct leader *leader);

bool leader_store_history(struct leader *leader, struct error *err);

/* NULL unless the task is open. */
struct task_record *leader_find_task(const struct leader *leader, const char *id);

/* leader_runners.c */

void leader_close_runners(struct leader *leader);

/* NULL if the config does not enable the task's runner. */
struct runner_entry *leader_runner_of(struct leader *leader, const struct task_record *task);

bool leader_may_call(const struct leader *leader, const struct runner_entry *entry);

/* Takes note of how a call went. A failure may be the ledger's, so it is followed by a look at the lock. */
bool leader_note_call(struct leader *leader, struct retry *retry, bool worked, struct error *err);

/* Records the wish to stop the task, and then stops it. Does nothing to one that is past that point. */
bool leader_cancel_task(struct leader *leader, struct task_record *task, enum task_outcome outcome, const char *reason,
                        struct error *err);

/* leader_requests.c */

/* The effect is stored before the answer, so that a crash in between repeats the command rather than losing it. */
bool leader_give_answer(struct leader *leader, struct answer answer, struct error *err);

bool leader_has_new_requests(struct leader *leader);

bool leader_serve_requests(struct leader *leader, struct error *err);

bool leader_advance_undos(struct leader *leader, struct error *err);
