/* source.h: what a loader keeps of each datasource between loads, and how a load's changes become its next snapshot. */
#pragma once

#include "common/map.h"
#include "metadata/catalog/copy.h"
#include "metadata/catalog/state_cache.h"
#include "segment/snapshot.h"

struct loaded_datasource {
    char *name;
    const struct snapshot *snapshot; /* NULL while it has no row */
    /* Where its rows lie: those of the segments, then those of the bad rows. Mark a row that has left as
     * ROW_VERSION_GONE. */
    struct row_version_list row_versions;
    bool has_gone_rows;
    struct draft *draft; /* the rows that this load has fetched, or NULL */
};

/* One fetched row. */
struct row {
    const char *datasource;
    struct row_version row_version;
    const struct bad_row *bad; /* if set, the rest is not */
    struct segment segment;
    const struct compaction_state *state;
};

/* Adds the row to its source in `sources`, a map by name. Copies all but the state and the columns, which must outlast
 * the draft. */
void source_add_row(struct map *sources, const struct row *row);
/* Counts all the rows of the snapshot as gone, and drops the draft. */
void source_forget_rows(struct loaded_datasource *source);
/* Rows have come or gone, or a fingerprint has changed its meaning. */
bool source_has_changed(const struct loaded_datasource *source, const struct state_cache *states);
/* Applies the changes. The snapshot stays the same object if its contents do. Sources may be updated in parallel. */
void source_update(struct loaded_datasource *source, const struct state_cache *states);
void source_free(struct loaded_datasource *source);
