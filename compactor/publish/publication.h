/* publication.h: one commit of new versions for one datasource, through the Overlord or else into a sandbox.
 * Prepare it, write down what it will insert, commit it at most once, and close it. A function returns false if a
 * server failed; what concerns a single share is that share's fate. */
#pragma once

#include "compactor/publish/commit_entry.h"
#include "compactor/publish/context.h"

struct publication {
    /* Given by the caller. The shares' tasks are of one datasource, and don't overlap. */
    const struct runner_context *context;
    struct share *shares;
    size_t share_count;
    int64_t placeholder_ms;

    /* Set by publication_prepare(). */
    bool ready;         /* commit the shares that are still open; otherwise try them again later */
    cJSON *placeholder; /* the task that holds the locks; NULL in a sandbox, and until it is sent */

    bool sent; /* publication_commit() got so far that the rows may be in */

    /* Private. */
    bool can_mark;        /* the release has markSegmentsToUpgrade */
    struct row_list rows; /* the second listing, which the shares borrow */
    struct arena arena;
};

/* Gives each open share's targets their versions. With an Overlord it holds their locks from then on. */
bool publication_prepare(struct publication *publication, struct error *err);
/* A share that is still open afterwards is in doubt: see publication_has_ended(). */
bool publication_commit(struct publication *publication, struct error *err);
/* Gives up the locks if no commit was sent. Closes the shares, but leaves their fates. */
void publication_close(struct publication *publication);

/* Whether a commit under this placeholder (NULL in a sandbox) can no longer happen, so that the rows tell the truth. */
bool publication_has_ended(const struct runner_context *context, const char *datasource, const char *placeholder_id,
                           bool *ended, struct error *err);
