/* routes.h: answers one HTTP request. Safe from any thread. */
#pragma once

#include "coordinator/daemon/api/metrics.h"
#include "metadata/ledger/archive.h"

#include <microhttpd.h>

/* What the daemon last published. */
struct published {
    const struct plan *plan;       /* NULL until the first load has ended */
    const struct history *history; /* likewise */
    struct archive *archive;
    struct health health;
    const struct counters *counters;
};

/* `token` is the digest of the bearer token; empty if none is needed. A reply that outlasts the call retains what it
 * reads from. */
enum MHD_Result routes_answer(struct MHD_Connection *connection, const char *method, const char *path,
                              const struct digest *token, const struct published *published);
