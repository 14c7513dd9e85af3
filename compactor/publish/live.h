/* live.h: the half of publication.h that publishes through the Overlord. For publication.c alone. */
#pragma once

#include "compactor/publish/publication.h"

bool live_prepare(struct publication *publication, struct error *err);
bool live_commit(struct publication *publication, struct error *err);
