/* live.h: the half of publication.h that publishes through the Overlord. For publication.c alone. */
#pragma once

#include "compactor/publish/publication.h"

bool live_prepare(struct publication *publication, struct error *err);
bool live_commit(struct publication *publication, struct error *err);
void live_release_locks(struct publication *publication);
/* Whether a commit under this placeholder can no longer happen. */
bool live_has_ended(struct overlord *overlord, const char *datasource, const char *placeholder_id, bool *ended,
                    struct error *err);
