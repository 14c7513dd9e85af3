/* location.h: whether the configured deep storage is where a datasource's segments lie. Druid may be unable to load a
 * segment from anywhere else, and its queries would then stay on the old version, blind to later appends. */
#pragma once

#include "common/json.h"
#include "compactor/storage/options.h"

struct location_query {
    const struct storage_options *options;
    const char *datasource;
    const struct json *load_specs; /* an array, of some of its segments, the most telling first */
    bool any_folder;               /* a sandbox: no Druid reads the result, so one local folder is as good as another */
    bool follows_links;            /* may look at the file system, and so may block */
};

/* True if any of the segments lies in the configured storage, or none tells where Druid's is. Otherwise the hold
 * HOLD_OTHER_STORAGE, whose hint has the settings that would match. */
bool storage_check_location(const struct location_query *query, struct error *err);
