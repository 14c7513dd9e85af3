/* syncer.h: syncs files on a thread of its own while they are being written, which shortens their final sync. Starting
 * the writeback alone would leave that to flush the device's cache. It makes no file durable: file_sync() does. */
#pragma once

#include "common/error.h"

struct syncer;

struct syncer *syncer_new(void);
/* Accepts NULL. */
void syncer_free(struct syncer *syncer);

/* Sends what has been written to the file on its way, and returns. The caller may close it at once. Safe from any
 * thread, and does nothing if `syncer` is NULL. */
void syncer_add(struct syncer *syncer, int fd, const char *path);
/* Waits for the thread, and reports its first failure. Linux tells of a lost write only once, so the files' final sync
 * counts only if this succeeds too. Accepts NULL. */
bool syncer_finish(struct syncer *syncer, struct error *err);
