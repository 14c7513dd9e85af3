/* fixture.h: a database, a loader that polls it, and a writer that changes it behind the loader's back. */
#pragma once

#include "common/random.h"
#include "metadata/catalog/loader.h"
#include "t/support/postgres.h"
#include "t/support/test.h"

#define HOUR_0 "2024-01-01T00:00:00.000Z/2024-01-01T01:00:00.000Z"

struct fixture {
    struct db_options options;
    struct db *db;
    struct loader *loader;
    const struct catalog *catalog; /* of the last poll */
};

/* The database has these SQL functions:
 *   payload(datasource, hour, more)   the payload of that hour's one segment; `more` is further members, such as
 *                                     state(rows_per_segment, hour) or fingerprint(text)
 *   put(datasource, hour, more)       inserts such a row, whose id is "datasource/hour" */
struct fixture fixture_new(unsigned load_connections);
void fixture_free(struct fixture *fixture);

/* Polls, by small instalments. The result lasts until the next poll. */
const struct catalog *fixture_poll(struct fixture *fixture);
/* Polls, and checks the result against that of a new loader. */
const struct catalog *fixture_poll_and_compare(struct fixture *fixture);
/* Makes one change, chosen at random, to a few rows that no other transaction holds. New rows come from `*next_hour`.
 */
void fixture_churn(struct db *db, struct random *random, int *next_hour);
