/* query_client.h: gets a document from the daemon if the right one answers, and otherwise from the database. */
#pragma once

#include "cli/control/arguments.h"
#include "cli/control/daemon_client.h"

struct query_client {
    const struct arguments *arguments;
    const struct config *config;
    bool stored_configs; /* judge by the configs that Druid has stored */
    bool skip_daemon;
    bool told_of_fallback;
    struct local *local; /* NULL until it is needed */
    /* The document for --json of a command that may yet fail. main() takes it, and prints it with the failure as
     * its "error". */
    struct json *result;
};

/* Loads the config that the arguments name. Only the installed file may be missing. Call query_client_end() either way.
 */
bool query_client_begin(struct query_client *client, const struct arguments *arguments, struct error *err);
void query_client_end(struct query_client *client);
/* Fails with ERROR_CONFIG unless a config file or -d says which database is meant. */
bool query_client_knows_database(const struct query_client *client, struct error *err);

bool query_client_stream(struct query_client *client, const struct view_query *query, const struct sink *sink,
                         struct error *err);
/* The document as a tree, which the caller owns; so give the query a limit. On failure: NULL. */
struct json *query_client_get(struct query_client *client, const struct view_query *query, struct error *err);
