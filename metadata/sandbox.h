/* sandbox.h: the only place that writes segment rows, and only into a database in which no Druid has ever run. */
#pragma once

#include "metadata/segment_rows.h"

/* Whether no Druid has ever run on this table of segments. */
bool sandbox_detect(struct db *db, bool *is_sandbox, struct error *err);
/* ERROR_DENIED if this is no sandbox. */
bool sandbox_check(struct db *db, struct error *err);
/* Opens a transaction that keeps other writers out of the segments table, and checks within it.
 * Whatever it returns, end with sandbox_commit() or sandbox_roll_back(). */
bool sandbox_begin(struct db *db, struct error *err);
/* Inserts a used row. `ancestor` is the id of the row whose file it takes over, or NULL. */
bool sandbox_insert(struct db *db, const struct data_segment *segment, const char *ancestor, struct error *err);
bool sandbox_commit(struct db *db, struct error *err);
void sandbox_roll_back(struct db *db);
