/* protocol.h: what the API's server and its client must agree on. */
#pragma once

#include "coordinator/view/view.h"

/* Adds the path and the query string that ask for `query`. */
void protocol_add_url(struct buffer *out, const struct view_query *query);

/* A request's decoded parameters. `find` gives NULL for one that is absent, and "" for one without a value. */
struct parameters {
    const char *(*find)(void *context, const char *name);
    void *context;
};

/* The way back; `query` borrows from the arguments. ERROR_NOT_FOUND for an unknown path, else ERROR_CONFIG. */
bool protocol_parse_url(const char *path, const struct parameters *parameters, struct view_query *query,
                        struct error *err);

/* Two reply headers, by which a client tells that the daemon is the one that its own config means. */
#define PROTOCOL_CONFIG_HEADER "Tamp-Config"
#define PROTOCOL_DATABASE_HEADER "Tamp-Database"

struct identity {
    struct digest config;   /* of the file's real path; empty if there is no file */
    struct digest database; /* of the PG* variables that say where the database is; empty if they don't */
};

struct identity protocol_identity(const struct config *config);

/* The bearer token in the file, without white space at its ends. The caller frees it. On failure: NULL. */
char *protocol_read_token(const char *path, struct error *err);

/* The body of a reply that reports a failure, and back. Reading gives false if the text is no such body. */
void protocol_write_error(struct buffer *out, const struct error *err);
bool protocol_read_error(const struct buffer *body, struct error *err);
