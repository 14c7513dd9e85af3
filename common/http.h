/* http.h: blocking HTTP and HTTPS calls, each with a deadline and a limit on its reply. For one thread at a time.
 * Connections are kept between calls. No redirect is followed, a loopback address never goes through a proxy, and no
 * message shows credentials. Every call passes the fault points "http.<METHOD>" and "http.reply". */
#pragma once

#include "common/buffer.h"

#include <stdint.h>

struct http_client;

/* `ca_file` (copied; may be NULL) holds the certificates to trust in place of the system's. */
NEVER_NULL struct http_client *http_client_new(const char *ca_file);
/* Accepts NULL. */
void http_client_free(struct http_client *client);

struct http_request {
    const char *method;
    const char *url;            /* its path is sent as it is, so encode it */
    const char *const *headers; /* "Name: value" */
    size_t header_count;
    const void *body; /* may be NULL */
    size_t body_size;
    const char *user; /* for Basic authentication; NULL for none */
    const char *password;
    int64_t timeout_ms;      /* for the whole call; 0 leaves it to `stall_ms` */
    int64_t stall_ms;        /* longest time in which no byte moves; 0 leaves it to `timeout_ms` */
    int64_t max_reply_bytes; /* of `reply.body`; 0 means 1 MiB */
    bool at_most_once;       /* never sent twice, as it otherwise is when a kept connection turns out to be dead */
    bool no_proxy;           /* whatever the environment says */
    /* If set, takes the body of a 2xx reply piece by piece, with no limit, in place of `reply.body`. */
    bool (*sink)(void *context, const void *bytes, size_t size, struct error *err);
    void *sink_context;
};

struct http_reply {
    int status; /* 0 if none came */
    struct buffer body;
    struct buffer headers;  /* read them with http_reply_header() */
    int64_t retry_after_ms; /* 0 if the reply names no wait */
    bool never_sent;        /* after a failure: the request certainly did not reach the server */
};

/* True if a whole reply came, whatever its status. Overwrites `*reply`, which the caller frees in either case.
 * Errors: ERROR_UNAVAILABLE, ERROR_LIMIT, ERROR_CONFIG (the URL, or an untrusted certificate), or the sink's. */
bool http_send(struct http_client *client, const struct http_request *request, struct http_reply *reply,
               struct error *err);
/* The value of a header, named in any letter case, or NULL. Lives as long as the reply. */
const char *http_reply_header(const struct http_reply *reply, const char *name);
void http_reply_free(struct http_reply *reply);
