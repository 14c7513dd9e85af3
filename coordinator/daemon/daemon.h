/* daemon.h: tampd's main loop. */
#pragma once

#include "coordinator/config/config.h"

struct daemon_options {
    const char *config_path; /* read again on SIGHUP */
    bool once;               /* end when nothing runs and nothing can start */
};

/* Runs until SIGTERM or SIGINT, or until `once` is satisfied. Call it before any thread exists. False if it could not
 * start or go on, or if a task failed under `once`. If `*threads_remain`, one is stuck in a call to a server: end
 * the process with _exit(), which the ledger makes safe. */
bool daemon_run(const struct daemon_options *options, bool *threads_remain, struct error *err);
