/* loader.h: reads Druid's tables into catalogs. It needs a read-only role. For one thread at a time. */
#pragma once

#include "metadata/catalog.h"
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
/* One full load with a loader of its own, which saves the scan that polls would start from. */
const struct catalog *loader_load_once(const struct db_options *options, struct error *err);
