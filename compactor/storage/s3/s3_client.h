/* s3_client.h: sends signed S3 requests, and repeats those that fail for a passing cause. Safe from any thread. */
#pragma once

#include "common/http.h"
#include "compactor/storage/s3/s3_encryption.h"

enum {
    S3_MAX_QUERY_NAMES = 3
};

struct s3_client;

/* Borrows the strings of `options`. Touches no file or network, and fails with ERROR_CONFIG. */
struct s3_client *s3_client_new(const struct storage_options *options, struct error *err);
/* Accepts NULL. */
void s3_client_free(struct s3_client *client);
int64_t s3_client_part_bytes(const struct s3_client *client);
struct s3_credential_cache *s3_client_credentials(const struct s3_client *client);
/* The strongest encryption of any object that the client has read. */
struct s3_encryption s3_client_strongest_read(struct s3_client *client);

struct s3_location {
    const char *bucket; /* a plain name */
    const char *key;    /* "" for the bucket itself */
};

struct s3_request {
    const char *method;
    struct s3_location location;
    /* Names in ascending order, each followed by its value, or by NULL to leave it out. */
    const char *query[2 * S3_MAX_QUERY_NAMES];
    const void *body;
    size_t body_size;
    enum s3_access access;
    /* If set, they take the reply's body in place of `reply.body`. Every attempt begins with `restart`. */
    bool (*sink)(void *context, const void *bytes, size_t size, struct error *err);
    bool (*restart)(void *context, struct error *err);
    void *sink_context;
};

/* True if S3 reports success. `reply` may be NULL; otherwise the caller frees it in either case. Errors name the
 * location, and are ERROR_NOT_FOUND, ERROR_DENIED, ERROR_CONFIG, ERROR_UNAVAILABLE or ERROR_FAILED. */
bool s3_send(struct s3_client *client, const struct s3_request *request, struct http_reply *reply, struct error *err);
