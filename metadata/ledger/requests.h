/* requests.h: how an operator's command reaches the leader: a row in the ledger, and a NOTIFY. */
#pragma once

#include "metadata/ledger/ledger.h"

/* Stores the request, wakes the leader, and sets `request->id`. ERROR_NOT_FOUND if there is no ledger. */
bool request_send(struct db *db, const char *schema, struct request *request, struct error *err);

struct request_answer {
    bool answered;
    bool accepted;
    char message[512];
};

/* The leader's answer so far. The tasks of an accepted `run` carry the request's id. */
bool request_read_answer(struct db *db, const char *schema, int64_t id, struct request_answer *answer,
                         struct error *err);
/* Whether some tampd holds the leader's lock. */
bool request_has_leader(struct db *db, const char *schema, bool *has_leader, struct error *err);

/* For the leader: adds the unanswered requests to `history`. */
bool request_receive(struct db *db, const char *schema, struct history *history, struct error *err);
bool request_answer(struct db *db, const char *schema, int64_t id, bool accepted, const char *message,
                    struct error *err);
/* Answers a request as cancelled by the request `by_id`, in place of any answer that it has. */
bool request_withdraw(struct db *db, const char *schema, int64_t id, int64_t by_id, const char *message,
                      struct error *err);
/* Removes the answered requests that were made before the instant. */
bool request_prune(struct db *db, const char *schema, int64_t before_ms, struct error *err);
