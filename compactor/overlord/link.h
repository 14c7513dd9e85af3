/* link.h: gets one call to the Overlord that leads. For the files of this folder; others use overlord.h.
 *
 * Credentials go only to a configured URL, or to the leader that one of them names, and never from https to http. */
#pragma once

#include "common/http.h"
#include "common/map.h"
#include "compactor/overlord/overlord.h"

#define OVERLORD_API "/druid/indexer/v1"

struct endpoint {
    const char *base; /* with no credentials, and no slash at its end */
    bool secure;
    bool configured;
};

struct overlord_call;

/* Answers a call as overlord_call() does; `reply` starts zeroed. */
typedef bool overlord_transport(void *context, const struct overlord_call *call, struct http_reply *reply,
                                struct error *err);

struct overlord {
    overlord_transport *substitute; /* NULL for a real one */
    void *substitute_context;
    struct arena arena;
    struct http_client *client;
    const char *user; /* may be NULL, as may the next */
    const char *password;
    struct endpoint *endpoints;
    size_t endpoint_count;
    size_t current;         /* the endpoint to ask first */
    struct endpoint leader; /* where the last redirect led; its `base` is NULL if there is none */
    struct arena leader_arena;
    int64_t leader_until_ms; /* monotonic */
    int64_t timeout_ms;
    int64_t cutoff_ms; /* monotonic */
    int64_t max_reply_bytes;
    int64_t retry_after_ms;
    int64_t busy_until_ms;  /* monotonic */
    struct map known_tasks; /* the survey's, by id; each value is one allocation */
};

struct overlord_call {
    const char *path;  /* encoded, with its query */
    const char *body;  /* JSON; NULL makes the call a GET */
    bool at_most_once; /* goes on to another URL only if it certainly was not carried out */
    bool optional;     /* only for a report: has a shorter deadline, and never slows submissions */
};

/* An Overlord whose every call goes to `transport`, for tests of the code above it. */
struct overlord *overlord_substitute(overlord_transport *transport, void *context);

/* True for a 2xx. The caller frees `*reply` in either case. */
bool overlord_call(struct overlord *overlord, const struct overlord_call *call, struct http_reply *reply,
                   struct error *err);
/* The reply's JSON, which the caller owns. On failure: NULL. */
struct json *overlord_call_json(struct overlord *overlord, const struct overlord_call *call, struct error *err);
/* "<API>/task/<id><suffix>", which the caller frees. */
char *overlord_task_path(const char *task_id, const char *suffix);
