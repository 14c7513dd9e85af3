/* fetch.h: the pipeline that reads rows of the segments table, decodes them in parallel, and hands them to their
 * sources. A row that can't be read becomes a bad row. */
#pragma once

#include "common/pool.h"
#include "metadata/catalog/source.h"

struct fetch {
    struct session *session;
    struct pool *pool;
    struct state_cache *states;
    struct map *sources;
    int64_t row_count; /* fetch_rows() adds to it */
};

/* Fetches the rows at `row_versions`, or all used rows if that is NULL. */
bool fetch_rows(struct fetch *fetch, const struct row_version_list *row_versions, struct error *err);
