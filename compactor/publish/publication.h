/* publication.h: one commit of new versions for one datasource, through the Overlord or else into a sandbox.
 * Prepare it, write down what it will insert, commit it at most once, and close it. A function returns false if a
 * server failed; what concerns a single entry is that entry's fate. */
#pragma once

#include "compactor/publish/commit_entry.h"
#include "compactor/publish/placeholder.h"

struct publication {
    /* Given by the caller. The entries' tasks have one datasource and one priority, and don't overlap. */
    const struct runner_context *context;
    struct commit_entry *entries;
    size_t entry_count;
    int64_t placeholder_ms;
    /* An active task of that datasource and priority that stands in for the placeholder, or NULL. It has never held a
     * lock. The caller sees to its end, and it keeps its locks until then. */
    const char *holder_id;
    struct placeholder_list *running; /* as in placeholder_dismiss() */

    /* Set by publication_prepare(). */
    bool ready;               /* commit the entries that are still open; otherwise try them again later */
    char waits_for[256];      /* if it is not ready: completes "it waits for"; may be empty */
    struct json *placeholder; /* the task that holds the locks; NULL in a sandbox, and until it is sent */

    bool sent; /* publication_commit() got so far that the rows may be in */

    /* Private. */
    int64_t submitted_at; /* on the monotonic clock */
    bool can_mark;        /* the release has markSegmentsToUpgrade */
    struct row_list rows; /* what was used under the locks; the entries borrow them */
    bool sends_schemas;
    struct row_list rows_with_schema;
    struct arena arena;
};

/* That of the task's locks. It is never as high as streaming's, which would lose its locks to ours. */
int32_t publication_priority(const struct task_record *task);

/* The next entry after `entry`, or the first for NULL, whose fate is not yet settled. NULL at the end. */
struct commit_entry *publication_next_open(const struct publication *publication, struct commit_entry *entry);
#define EACH_OPEN_ENTRY(entry, publication)                                                                            \
    for (struct commit_entry * (entry) = NULL; ((entry) = publication_next_open(publication, entry)) != NULL;)

/* Gives each open entry's targets their versions. With an Overlord it holds their locks from then on. */
bool publication_prepare(struct publication *publication, struct error *err);
/* What the commit will insert for an open entry, once the publication is ready. Lives until it is closed. */
struct commit_intent publication_intent(struct publication *publication, const struct commit_entry *entry);
/* An entry that is still open afterwards is in doubt: see publication_resolve(). */
bool publication_commit(struct publication *publication, struct error *err);
/* Gives up the placeholder, unless the commit is in doubt. Closes the entries, but leaves their fates. */
void publication_close(struct publication *publication);

enum commit_result {
    COMMIT_IN_DOUBT, /* it may still be on its way: ask again later */
    COMMIT_WENT_THROUGH,
    COMMIT_NEVER_WILL,
};

/* Learns what became of a commit whose reply was lost, or that an earlier leader may have sent. Never sends it again.
 */
bool publication_resolve(const struct runner_context *context, const char *datasource,
                         const struct commit_intent *intent, enum commit_result *result, struct error *err);
