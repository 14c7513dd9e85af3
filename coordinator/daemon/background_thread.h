/* background_thread.h: a thread that runs one function on demand, so that the main thread never blocks on the network.
 * Between background_thread_begin() and a true background_thread_collect() the argument belongs to the thread;
 * otherwise to the caller. */
#pragma once

#include "common/error.h"

#include <stdint.h>

struct background_thread;

struct background_thread *background_thread_new(void (*run)(void *argument), void *argument, struct error *err);
void background_thread_begin(struct background_thread *thread);
bool background_thread_is_busy(const struct background_thread *thread);
/* Readable when a run has ended. */
int background_thread_fd(const struct background_thread *thread);
/* True once for each run, when it has ended. Waits up to `wait_ms` for that. */
bool background_thread_collect(struct background_thread *thread, int wait_ms);
/* The thread is not busy. Accepts NULL. */
void background_thread_free(struct background_thread *thread);
