/* migrations.h: the versions of the ledger's schema. Private to the ledger. */
#pragma once

#include "metadata/db.h"

/* 0 where there is no ledger. One that is newer than this program is ERROR_CONFIG. */
bool migrations_read_version(struct db *db, const char *schema, int *version, struct error *err);
/* Brings the ledger to the newest version, all or nothing. The caller holds the leader's lock. */
bool migrations_apply(struct db *db, const char *schema, struct error *err);
