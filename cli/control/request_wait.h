/* request_wait.h: waits for what becomes of a request that has been stored in the ledger. */
#pragma once

#include "cli/control/query_client.h"
#include "metadata/ledger/requests.h"

struct request_wait {
    struct query_client *client;
    struct db *db;
    const char *schema;
    struct request request;

    /* What the wait saw last. */
    struct request_answer answer;
    bool has_leader;
    struct json *tasks; /* the document that lists the request's tasks, or NULL; the wait's owner frees it */
};

/* Waits a few seconds for the leader's answer, and not at all if there is no leader. Getting none is no failure. */
bool request_wait_await_answer(struct request_wait *request_wait, struct error *err);
/* Waits until the request is answered and its tasks are settled, with their progress on stderr. Fails with
 * ERROR_UNAVAILABLE if no tampd leads for longer than a failover takes. */
bool request_wait_await_tasks(struct request_wait *request_wait, struct error *err);
