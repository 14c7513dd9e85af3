/* fake_druid.h: an Overlord and a ledger in the test's own process, over Druid's tables in a real PostgreSQL. It is for
 * the moments that a real Overlord can't be made to hit: between two calls, or inside one. */
#pragma once

#include "compactor/publish/context.h"
#include "t/support/postgres.h"

#define FAKE_LOCK_VERSION "2024-06-01T00:00:00.000Z"

struct fake_druid {
    struct runner_context context;
    struct db *db; /* the test's own connection */

    /* Set by the test. A step is an action's type, "submit", "shutdown", "status", "save" or "confirm". */
    const char *version;      /* "37.0.0" */
    const char *task_status;  /* of every task: "RUNNING" */
    const char *active_locks; /* other tasks' locks, as items of a JSON array in test_json()'s form */
    const char *active_tasks; /* their statuses, in the same form */
    bool is_pending;          /* no worker takes a task */
    const char *mark_owner;   /* the task under which marks are filed; NULL for the caller */
    const char *failing_step; /* fails with `failure` each time */
    enum error_kind failure;
    bool fails_afterwards; /* the failing step is carried out, and only its reply is lost */
    const char *hook_step; /* `hook` runs once before it */
    void (*hook)(struct fake_druid *druid);

    struct json *locks;    /* granted, and not released */
    struct json *requests; /* the last body of each step */
    struct buffer steps;   /* all so far, each followed by a space; a save adds the state, as in "save:running " */
};

struct fake_druid *fake_druid_new(void);
void fake_druid_free(struct fake_druid *druid);
/* Inserts the rows of the last commit that was sent, as if it arrived only now. */
void fake_druid_insert_commit(struct fake_druid *druid);
size_t fake_druid_count(const struct fake_druid *druid, const char *step);
