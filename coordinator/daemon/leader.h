/* leader.h: what the leader does, from winning the lock to losing it. Its calls block, with deadlines. */
#pragma once

#include "coordinator/daemon/runner_set.h"
#include "coordinator/plan/schedule/schedule.h"

struct task_list {
    const struct task_record **items;
    size_t count, capacity;
};

/* Must stay in place while it is open. Zeroed, it is closed. */
struct leader {
    struct open_tasks open_tasks;
    struct runner_set runners;
    struct random random;
    int64_t prune_at; /* on the monotonic clock */
    bool has_read_requests;
};

/* After any function here has failed, the leader must be closed. */
bool leader_open(struct leader *leader, const struct config *config, struct ledger *ledger, struct overlord *overlord,
                 struct error *err);
void leader_close(struct leader *leader);
bool leader_is_open(const struct leader *leader);

/* Carries out a decision that was made on this leader's latest history. */
bool leader_obey(struct leader *leader, const struct decision *decision, struct error *err);
/* Whether a command has been announced that has not yet been read. */
bool leader_has_requests(struct leader *leader);
/* Carries out and answers operators' new commands. A `run` stays in the history, for the scheduler. */
bool leader_serve_requests(struct leader *leader, struct error *err);
/* Polls the runners, and audits what has ended. */
bool leader_follow(struct leader *leader, struct error *err);
/* Judges the audited tasks whose result the plan has seen, and adds each, retained, to `settled`. */
bool leader_settle(struct leader *leader, const struct plan *plan, struct task_list *settled, struct error *err);
/* Now and then, stores the live reports and prunes old history. */
bool leader_keep_house(struct leader *leader, const struct config *config, struct error *err);
