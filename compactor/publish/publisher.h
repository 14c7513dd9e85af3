/* publisher.h: the two ways to publish, between which publication.c chooses. */
#pragma once

#include "compactor/publish/publication.h"

/* The next entry after `entry`, or the first for NULL, whose fate is not yet settled. NULL at the end. */
static inline struct commit_entry *next_open(const struct publication *publication, struct commit_entry *entry)
{
    struct commit_entry *end = publication->entries + publication->entry_count;
    for (entry = entry == NULL ? publication->entries : entry + 1; entry < end; entry++) {
        if (entry->fate == COMMIT_ENTRY_OPEN)
            return entry;
    }
    return NULL;
}

bool live_prepare(struct publication *publication, struct error *err);
bool live_commit(struct publication *publication, struct error *err);
void live_release_locks(struct publication *publication);

bool direct_prepare(struct publication *publication, struct error *err);
bool direct_commit(struct publication *publication, struct error *err);
