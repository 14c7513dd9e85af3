/* daemon_client.h: asks a running daemon, at the address that a config names. */
#pragma once

#include "coordinator/view/view.h"

/* Where a document goes, piece by piece. `write` gives false, with `err` set, to stop. */
struct sink {
    bool (*write)(void *context, const void *bytes, size_t size, struct error *err);
    void *context;
};

enum client_result {
    CLIENT_ANSWERED,
    CLIENT_FAILED,    /* the daemon refused the question, or the answer broke off; `err` says how */
    CLIENT_NO_DAEMON, /* nothing is listening */
    CLIENT_UNUSABLE,  /* something is, but it is silent, not ready, locked or on another config; `err` says which */
};

/* `sink` is untouched after the last two results. A config without a file takes any daemon's answer. */
enum client_result daemon_client_ask(const struct config *config, const struct view_query *query,
                                     const struct sink *sink, struct error *err);
