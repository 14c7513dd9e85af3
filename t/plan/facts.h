/* facts.h: a world as JSON, and a check of a scenario's expectations against it. t/scenarios/README.md lists both. */
#pragma once

#include "coordinator/config/node.h"
#include "t/plan/world.h"

/* Plans anew. The caller owns the results. */
struct json *facts_of_world(struct world *world);
/* Of the task interval that holds the instant; null if there is none. */
struct json *facts_of_interval(struct world *world, const char *name, int64_t instant_ms);
/* Fails the test, with the scenario's file and line, unless `actual` has all that `expected` names. */
void facts_check(const struct node *expected, const struct json *actual);
