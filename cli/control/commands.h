/* commands.h: tampctl's commands. Each prints its result; on failure it leaves the message to its caller. */
#pragma once

#include "cli/control/query_client.h"
#include "metadata/db.h"

/* status, candidates, explain, states, tasks, requests, gains, and run --dry-run. */
bool command_read(struct query_client *client, struct error *err);
/* run, cancel, retry, pause and resume. */
bool command_control(struct query_client *client, struct error *err);
/* Stores the request through `db`, and prints the leader's answer; with --wait, also its tasks. */
bool command_send(struct query_client *client, struct db *db, const struct request *request, struct error *err);
bool command_undo(struct query_client *client, struct error *err);
bool command_preview(struct query_client *client, struct error *err);
bool command_advise(struct query_client *client, struct error *err);
bool command_check(struct query_client *client, struct error *err);
bool command_import(struct query_client *client, struct error *err);
