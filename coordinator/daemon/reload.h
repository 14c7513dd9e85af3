/* reload.h: reads tampd's config, at the start and on SIGHUP, and logs what is wrong with it. */
#pragma once

#include "coordinator/config/config.h"

/* `current` is NULL at the start. A reload is refused if it changes what only a restart can. On failure: NULL. */
const struct config *reload_config(const char *path, const struct config *current, struct error *err);
