/* settings.h: turns the document of tamp.yaml into the options of each module. */
#pragma once

#include "coordinator/config/tables.h"

/* Fills `*settings`, all but its policies and problems; `root` may be NULL. Its text lives in the reader's arena.
 * Sets `*cluster_index_spec`, which the caller owns, or leaves it alone. */
bool settings_read(const struct option_reader *reader, const struct node *root, struct main_settings *settings,
                   struct json **cluster_index_spec, struct error *err);

/* Makes `runners_hash` depend on the contents of the password file too, if that can be read. */
void settings_hash_password(struct config *config);
