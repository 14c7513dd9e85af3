/* cascade.h: turns Druid's cascading reindexing into a datasource's config with `tamp.rules`. */
#pragma once

#include "coordinator/config/stored.h"

/* `cascade` is a spec of type reindexCascade. The caller owns the result. On failure: NULL. */
struct json *cascade_translate(const struct json *cascade, struct stored_notes *notes, struct error *err);
