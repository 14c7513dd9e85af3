/* connect.h: makes a libpq connection, and explains a failure without showing a password. Only db.c needs it. */
#pragma once

#include "common/error.h"

#include <libpq-fe.h>
#include <stdint.h>

/* A non-blocking connection that speaks UTF-8 and prints no notices. The timeout counts for each host named. */
PGconn *connect_to_postgres(const char *conninfo, int64_t timeout_ms, struct error *err);
/* Fills `err` with libpq's last complaint, as one line. Returns false. */
bool connect_explain(const PGconn *connection, enum error_kind kind, struct error *err);
