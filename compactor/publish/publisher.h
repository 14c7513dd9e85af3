/* publisher.h: the two ways to publish, between which publication.c chooses. */
#pragma once

#include "compactor/publish/publication.h"

/* The next share after `share`, or the first for NULL, whose fate is not yet settled. NULL at the end. */
static inline struct share *next_open(const struct publication *publication, struct share *share)
{
    struct share *end = publication->shares + publication->share_count;
    for (share = share == NULL ? publication->shares : share + 1; share < end; share++) {
        if (share->fate == SHARE_OPEN)
            return share;
    }
    return NULL;
}

bool live_prepare(struct publication *publication, struct error *err);
bool live_commit(struct publication *publication, struct error *err);
void live_release_locks(struct publication *publication);

bool direct_prepare(struct publication *publication, struct error *err);
bool direct_commit(struct publication *publication, struct error *err);
