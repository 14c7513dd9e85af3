/* context.h: the servers and settings on which tasks are run, published and audited. */
#pragma once

#include "compactor/overlord/overlord.h"
#include "metadata/ledger/ledger.h"

/* What a runner borrows for its whole life. It is freed before any of these is closed. */
struct runner_context {
    struct ledger *ledger;
    struct overlord *overlord; /* NULL if none is configured */
    int32_t max_slots;         /* `maxSlots`, which placeholders keep to; -1 if unset. May change. */
    bool allow_untested_druid; /* for commits of our own, the audit's repairs included */
};
