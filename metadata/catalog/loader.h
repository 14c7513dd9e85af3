/* loader.h: reads Druid's tables into catalogs. It needs a read-only role. For one thread at a time. */
#pragma once

#include "metadata/catalog/catalog.h"
#include "metadata/db.h"

struct loader;

/* Copies the options, and connects only when asked to load. */
struct loader *loader_new(const struct db_options *options);
/* Accepts NULL. Catalogs may outlive their loader. */
void loader_free(struct loader *loader);

/* A catalog of one consistent snapshot, of which the caller owns one reference. The first call reads every used row;
 * later ones fetch only rows that changed, and give what a full load would. No transaction stays open in between.
 * On failure: NULL, and the next call connects again. */
const struct catalog *loader_load(struct loader *loader, struct error *err);
/* The same by instalments, so that old and new snapshots need never all be in memory together. Each call replaces
 * snapshots of about `max_segments` (at least 1), and gives a partial catalog until none is left to replace. Only the
 * first call of a load reads the database. A loader's first catalog is never partial. */
const struct catalog *loader_advance(struct loader *loader, size_t max_segments, struct error *err);
/* One full load with a loader of its own, which saves the scan that polls would start from. */
const struct catalog *loader_load_once(const struct db_options *options, struct error *err);
/* Makes the next load connect anew, and so perhaps to another server. */
void loader_disconnect(struct loader *loader);
