/* session.h: what the ledger's files share. Private to the ledger. */
#pragma once

#include "metadata/ledger/ledger.h"

/* The channel on which requests are announced. It is shared by all ledgers of a database: a stray wake-up is cheap. */
#define LEDGER_CHANNEL "tamp_requests"

/* The two halves of the leader's advisory lock, as SQL; $1 is the schema. The first spells "tamp". */
#define LEDGER_LOCK_CLASS "1952542064"
#define LEDGER_LOCK_OBJECT "('x' || left(encode(sha256(convert_to($1, 'UTF8')), 'hex'), 7))::bit(28)::integer"
/* The granted lock's row, if there is one. */
#define LEDGER_LOCK_ROW                                                                                                \
    "FROM pg_locks WHERE locktype = 'advisory' AND granted AND objsubid = 2 AND classid = " LEDGER_LOCK_CLASS          \
    " AND objid = (" LEDGER_LOCK_OBJECT ")::oid"                                                                       \
    " AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"

/* NULL for a real ledger. */
const struct ledger_substitute *ledger_substitute_of(const struct ledger *ledger);
