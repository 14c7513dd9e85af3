/* progress.h: tells someone who watches tampd on a terminal how its long tasks are getting on. */
#pragma once

#include "metadata/ledger/history.h"

/* Logs a line for each task that has been at work for a while, at most every few seconds. `*next_ms` starts as 0. */
void progress_show(const struct history *history, int64_t *next_ms);
