/* api.h: the read-only HTTP API, the metrics and the status page. It serves from threads of its own, out of the last
 * status that was published, so it never waits for a load. Only older tasks and requests come from the ledger. */
#pragma once

#include "coordinator/view/health.h"

struct api;

/* Listens at once; `listen` is not off. On failure: NULL, with ERROR_CONFIG if trying again can't help. */
struct api *api_start(const struct config *config, struct error *err);
/* False if a reply is waiting for the database: then nothing is freed, and the process must end. Accepts NULL. */
bool api_stop(struct api *api);
/* Retains `plan`, which is NULL until the first load has ended, and `history`, which has the latest reports and is NULL
 * if the plan's own will do. Copies `health`. */
void api_publish(struct api *api, const struct plan *plan, const struct history *history, const struct health *health);
/* Adds a task that has just been settled to the metrics' counters. */
void api_count_task(struct api *api, const struct task_record *task);
