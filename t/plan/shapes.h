/* shapes.h: large catalogs of the shapes that tempt an algorithm to go quadratic. For tests and the benchmark. */
#pragma once

#include "t/plan/world.h"

struct shape {
    const char *name;
    size_t datasources;
    size_t hours;         /* of each datasource */
    size_t versions;      /* of each hour */
    size_t segments;      /* of each version */
    size_t stale_every;   /* one hour in so many has no state */
    bool distinct_states; /* each hour has a state of its own; all match */
};

/* A world with those segments, and a config for each datasource. It has no plan yet. */
struct world *shape_make(const struct shape *shape);
