/* reload.h: reads tampd's config, at the start and on SIGHUP, and logs what is wrong with it. A reload is read and
 * validated whole on a thread of its own, and wishes that come meanwhile are met by one more. For the main thread only.
 */
#pragma once

#include "coordinator/config/config.h"
#include "coordinator/daemon/background_thread.h"

/* Must stay in place while it is open. */
struct reloader {
    bool is_wanted; /* the owner sets it */
    struct background_thread *thread;
    /* Private. */
    const char *path;
    const struct config *loaded;
    struct error error;
    int64_t began_at, ended_at; /* on the monotonic clock */
};

/* Reads the first config, for the caller to own. On failure: NULL. Close the reloader either way. */
const struct config *reloader_open(struct reloader *reloader, const char *path, struct error *err);
/* False if a reload is under way: then nothing is freed, and the process must end. */
bool reloader_close(struct reloader *reloader);

/* Begins a reload if one is wanted. It first lets the last take effect, which `is_in_effect` tells, so that tasks start
 * however often the signal comes. Returns when to call again, on the monotonic clock. */
int64_t reloader_advance(struct reloader *reloader, bool is_in_effect);
/* True once for each reload, when it has ended. `*next` is then the caller's, or NULL if it was refused, as is one that
 * changes what only a restart can. */
bool reloader_collect(struct reloader *reloader, const struct config *current, const struct config **next,
                      struct error *err);
