/* live.h: the half of publication.h that publishes through the Overlord. For publication.c alone. */
#pragma once

#include "compactor/publish/publication.h"

bool live_prepare(struct publication *publication, struct error *err);
bool live_commit(struct publication *publication, struct error *err);
/* For a placeholder under which no commit can still arrive. */
void live_dismiss_placeholder(struct publication *publication);
/* Whether a commit under this placeholder can no longer happen. Shuts down one that waits long for a worker. */
bool live_has_ended(struct overlord *overlord, const char *datasource, const char *placeholder_id, bool *ended,
                    struct error *err);
