/* grants.h: asks PostgreSQL whether the connection's role could do what tampd will, without doing it. */
#pragma once

#include "metadata/db.h"

/* Whether the role may write the ledger in `schema`, or create it if it is not there. Not on a read-only server. */
bool grants_allow_ledger(struct db *db, const char *schema, bool *allowed, struct error *err);
/* Whether the role may read the table that db_table() names for `suffix`. A table that doesn't exist needs no grant. */
bool grants_allow_reading(struct db *db, const char *suffix, bool *allowed, struct error *err);
/* Whether the role sees such a table at all. */
bool grants_find_table(struct db *db, const char *suffix, bool *exists, struct error *err);
