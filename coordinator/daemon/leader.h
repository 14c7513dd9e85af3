/* leader.h: what the leader does, from winning the lock to losing it. Its calls block, with deadlines. */
#pragma once

#include "coordinator/daemon/runner_set.h"
#include "coordinator/plan/schedule/schedule.h"

struct task_list {
    const struct task_record **items;
    size_t count, capacity;
};

/* Must stay in place while it is open. Zeroed, it is closed. */
struct term {
    struct docket docket;
    struct crew crew;
    struct random random;
    int64_t prune_at; /* on the monotonic clock */
    bool has_read_requests;
};

/* After any function here has failed, the term must be closed. */
bool term_open(struct term *term, const struct config *config, struct ledger *ledger, struct overlord *overlord,
               struct error *err);
void term_close(struct term *term);
bool term_is_open(const struct term *term);

/* Carries out a decision that was made on this term's latest history. */
bool term_obey(struct term *term, const struct decision *decision, struct error *err);
/* Whether a command has been announced that has not yet been read. */
bool term_has_requests(struct term *term);
/* Carries out and answers operators' new commands. A `run` stays in the history, for the scheduler. */
bool term_serve_requests(struct term *term, struct error *err);
/* Polls the runners, and audits what has ended. */
bool term_follow(struct term *term, struct error *err);
/* Judges the audited tasks whose result the plan has seen, and adds each, retained, to `settled`. */
bool term_settle(struct term *term, const struct plan *plan, struct task_list *settled, struct error *err);
/* Now and then, stores the live reports and prunes old history. */
bool term_keep_house(struct term *term, const struct config *config, struct error *err);
