/* checkup.h: finds what would keep tampd from working, and says what to do about it. */
#pragma once

#include "coordinator/plan/plan.h"

enum check_status {
    CHECK_OK,
    CHECK_WARNING,
    CHECK_FAILED,
};

extern const char *const check_status_names[CHECK_FAILED + 1];

struct check {
    const char
        *subject; /* "config", "database", "datasource", "ledger", "overlord", "deepStorage", "runner" or "loss" */
    enum check_status status;
    const char *message;
    const char *hint; /* may be NULL */
};

/* Starts zeroed. Strings live in `arena`. */
struct checkup {
    struct arena arena;
    struct check *items;
    size_t count, capacity;
    size_t failures;
};

/* Whether the clients of the Overlord and of deep storage accept their settings, and can read the files that these
 * name. tampd refuses a config that fails this. Touches no server. */
bool checkup_can_start(const struct config *config, struct error *err);
/* Adds what the above finds, and the tasks that no Druid could run: the part of checkup_servers() that needs no server.
 */
void checkup_offline(struct checkup *checkup, const struct config *config);
/* Adds what loading the config found. Touches no server. */
void checkup_config(struct checkup *checkup, const struct config *config);
/* Tries the database, the ledger, the Overlord and deep storage. Writes only a probe file, which it removes again.
 * For the worker runner, it sends Druid a task that does nothing. */
void checkup_servers(struct checkup *checkup, const struct config *config);
/* Adds what each datasource's config could lose, whatever the segments. For a checkup that asks no server. */
void checkup_possible_losses(struct checkup *checkup, const struct config *config);
/* Adds what the plan's tasks would lose, and its holds that prevent a loss. checkup_servers() calls this. */
void checkup_planned_losses(struct checkup *checkup, const struct plan *plan);
void checkup_free(struct checkup *checkup);
