/* outage.h: tells a fault of the cluster from faults of intervals. When tasks fail on several intervals that had not
 * failed before, and none succeeds in between, starts stop but for one probe at a time, and no interval is charged. */
#pragma once

#include "metadata/ledger/history.h"

/* For a failed task that is already settled in `history`. True if the cluster gets the blame. When that begins an
 * outage, the failures that led up to it are taken back too. */
bool outage_note_failure(struct history *history, const struct task_record *task, int64_t now_ms);
/* The one datasource that all failures since the last success belong to; NULL if there are several. An outage of one
 * datasource holds no other. */
const char *outage_only_datasource(const struct history *history);
/* Whether the first few probes, which follow each other within seconds, are still to come. */
bool outage_is_young(const struct outage *outage);
