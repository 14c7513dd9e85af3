/* schema_payload.h: what Druid's centralized schemas hold of a segment. */
#pragma once

#include "common/error.h"

/* Druid's SchemaPayload for the segment in the folder, as JSON text that the caller frees: each column with the type
 * that queries see, and the aggregators. Reads headers alone. On failure: NULL. */
char *schema_payload_read(const char *folder, struct error *err);
