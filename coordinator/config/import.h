/* import.h: writes the compaction configs that Druid has stored as datasource files, in shadow. */
#pragma once

#include "common/arena.h"
#include "metadata/catalog/catalog.h"

enum import_outcome {
    IMPORT_WRITTEN,
    IMPORT_UNCHANGED, /* an earlier import wrote the same file */
    IMPORT_KEPT,      /* the datasource already has another file, which was left as it is */
    IMPORT_SKIPPED,   /* tamp can't use this config; the notes say why */
};

struct imported {
    const char *datasource;
    const char *file; /* NULL if it was skipped */
    enum import_outcome outcome;
    const char *const *notes; /* what could not be carried over, a sentence each */
    size_t note_count;
};

struct import_result {
    const struct imported *items; /* in strcmp order of their datasources */
    size_t count;
    const char *const *notes; /* the same, for Druid's cluster-wide settings */
    size_t note_count;
};

/* Creates `folder` if need be, and never replaces a file. The result lives in `arena`. Fails only if the folder can't
 * be read or written. */
bool import_configs(const struct catalog *catalog, const char *folder, struct arena *arena,
                    struct import_result *result, struct error *err);

/* "written", "unchanged", "kept" or "skipped". */
const char *import_outcome_name(enum import_outcome outcome);
