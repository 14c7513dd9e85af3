/* reload.h: reads tampd's config, at the start and on SIGHUP, and logs what is wrong with it. A reload is read and
 * validated whole on a thread of its own, and wishes that come meanwhile are met by one more. That thread also
 * looks whether the files have changed. For the main thread only. */
#pragma once

#include "coordinator/config/config.h"
#include "coordinator/daemon/background_thread.h"

/* Must stay in place while it is open. */
struct reloader {
    bool is_wanted; /* the owner sets it, and so does a change of the files under `watchConfig` */
    bool is_loading;
    bool files_differ; /* from the config in force */
    struct background_thread *thread;
    /* Private. */
    const char *path;
    const struct config *loaded;
    struct error error;
    const struct config *watched;        /* during a look at its files */
    struct digest seen, seen_before;     /* by the last two looks */
    struct digest tried;                 /* the files for which a reload was last wanted */
    int64_t began_at, ended_at, look_at; /* on the monotonic clock */
};

/* Reads the first config, for the caller to own. On failure: NULL. Close the reloader either way. */
const struct config *reloader_open(struct reloader *reloader, const char *path, struct error *err);
/* False if a reload is under way: then nothing is freed, and the process must end. */
bool reloader_close(struct reloader *reloader);

/* Begins a reload if one is wanted. It first lets the last take effect, which `is_in_effect` tells, so that tasks start
 * however often the signal comes. Returns when to call again, on the monotonic clock. */
int64_t reloader_advance(struct reloader *reloader, const struct config *current, bool is_in_effect);
/* True once for each reload, when it has ended. `*next` is then the caller's, or NULL if it was refused, as is one that
 * changes what only a restart can. */
bool reloader_collect(struct reloader *reloader, const struct config *current, const struct config **next,
                      struct error *err);
