/* publication.h: one commit of new versions for one datasource, through the Overlord or else into a sandbox.
 * Prepare it, write down what it will insert, commit it at most once, and close it. A function returns false if a
 * server failed; what concerns a single entry is that entry's fate. */
#pragma once

#include "compactor/publish/commit_entry.h"
#include "compactor/publish/context.h"

struct publication {
    /* Given by the caller. The entries' tasks are of one datasource, and don't overlap. */
    const struct runner_context *context;
    struct commit_entry *entries;
    size_t entry_count;
    int64_t placeholder_ms;

    /* Set by publication_prepare(). */
    bool ready;               /* commit the entries that are still open; otherwise try them again later */
    struct json *placeholder; /* the task that holds the locks; NULL in a sandbox, and until it is sent */

    bool sent; /* publication_commit() got so far that the rows may be in */

    /* Private. */
    bool can_mark;        /* the release has markSegmentsToUpgrade */
    struct row_list rows; /* the second listing, which the entries borrow */
    struct arena arena;
};

/* Gives each open entry's targets their versions. With an Overlord it holds their locks from then on. */
bool publication_prepare(struct publication *publication, struct error *err);
/* An entry that is still open afterwards is in doubt: see publication_has_ended(). */
bool publication_commit(struct publication *publication, struct error *err);
/* Gives up the locks if no commit was sent. Closes the entries, but leaves their fates. */
void publication_close(struct publication *publication);

/* Whether a commit under this placeholder (NULL in a sandbox) can no longer happen, so that the rows tell the truth. */
bool publication_has_ended(const struct runner_context *context, const char *datasource, const char *placeholder_id,
                           bool *ended, struct error *err);
