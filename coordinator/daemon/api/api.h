/* api.h: the read-only HTTP API, the metrics and the status page. It serves from threads of its own, out of the last
 * status that was published, so it never waits for a load. */
#pragma once

#include "coordinator/view/health.h"

struct api;

/* Listens at once; `listen` is not off. On failure: NULL, with ERROR_CONFIG if trying again can't help. */
struct api *api_start(const struct api_options *options, struct error *err);
/* Accepts NULL. */
void api_stop(struct api *api);
/* Retains `plan`, which is NULL until the first load has ended, and copies `health`. */
void api_publish(struct api *api, const struct plan *plan, const struct health *health);
/* Adds a task that has just been settled to the metrics' counters. */
void api_count_task(struct api *api, const struct task_record *task);
