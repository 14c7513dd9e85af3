/* query_client.h: gets a document from the daemon if the right one answers, and otherwise from the database. */
#pragma once

#include "cli/control/arguments.h"
#include "cli/control/daemon_client.h"

struct inquiry {
    const struct arguments *arguments;
    const struct config *config;
    bool stored_configs; /* judge by the configs that Druid has stored */
    bool skip_daemon;
    bool told_of_fallback;
    struct local *local; /* NULL until it is needed */
};

/* Loads the config that the arguments name. Only the installed file may be missing. Call inquiry_end() either way. */
bool inquiry_begin(struct inquiry *inquiry, const struct arguments *arguments, struct error *err);
void inquiry_end(struct inquiry *inquiry);
/* Fails with ERROR_CONFIG unless a config file or -d says which database is meant. */
bool inquiry_knows_database(const struct inquiry *inquiry, struct error *err);

bool inquiry_stream(struct inquiry *inquiry, const struct view_query *query, const struct sink *sink,
                    struct error *err);
/* The document as a tree, which the caller owns; so give the query a limit. On failure: NULL. */
cJSON *inquiry_get(struct inquiry *inquiry, const struct view_query *query, struct error *err);
