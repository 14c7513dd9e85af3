/* fetch.h: makes the inputs' files readable, and reads their headers. The output's columns depend on every header, so
 * all inputs are fetched before any row is read. */
#pragma once

#include "compactor/merge/merger.h"

/* ERROR_LIMIT if the sizes in the request show that the inputs don't fit into the scratch folder. Touches no file. */
bool fetch_check_room(const struct merger *merger, struct error *err);
/* Sets the merger's `headers`. */
bool fetch_inputs(struct merger *merger, struct error *err);
/* Closes them all, and removes those that were fetched into the scratch folder. */
bool fetch_release_inputs(struct merger *merger, struct error *err);
