/* local.h: what the daemon would see, read straight from the database. Needs a read-only role, and writes nothing. */
#pragma once

#include "coordinator/view/view.h"

struct local;

/* Retains `config`. With `stored_configs`, the configs that Druid has stored take the place of its datasources. */
struct local *local_new(const struct config *config, bool stored_configs);
/* Accepts NULL. */
void local_free(struct local *local);

/* Reads what a view of this kind needs; repeated calls come to fetch only what has changed. A plan can do without the
 * Overlord and without a grant on the ledger, with a warning. `source` is valid until the next call. */
bool local_read(struct local *local, enum view_kind kind, struct view_source *source, struct error *err);

/* What the Overlord says about the config's datasources, from a call that gives up sooner than the daemon's would.
 * The caller owns one reference. On failure: NULL. */
const struct cluster *local_survey(const struct config *config, struct error *err);
