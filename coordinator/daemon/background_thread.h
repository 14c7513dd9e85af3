/* background_thread.h: a thread that runs one function on demand, so that the main thread never blocks on the network.
 * Between worker_begin() and a true worker_collect() the argument belongs to the worker; otherwise to the caller. */
#pragma once

#include "common/error.h"

#include <stdint.h>

struct worker;

struct worker *worker_new(void (*run)(void *argument), void *argument, struct error *err);
void worker_begin(struct worker *worker);
bool worker_is_busy(const struct worker *worker);
/* Readable when a run has ended. */
int worker_fd(const struct worker *worker);
/* True once for each run, when it has ended. Waits up to `wait_ms` for that. */
bool worker_collect(struct worker *worker, int wait_ms);
/* The worker is not busy. Accepts NULL. */
void worker_free(struct worker *worker);
