/* fault.h: lets a test fail or kill the process at each side effect in turn.
 * Only a build with --enable-fault-points obeys TAMP_FAULT=ACTION:N[:PREFIX], which acts at the Nth point passed,
 * counting only names that start with PREFIX. ACTION is `fail`, `kill` (SIGKILL) or `stop` (SIGSTOP). A point that
 * acts logs the event `fault_injected`. Each process counts for itself. */
#pragma once

#include "common/error.h"

/* Call before a side effect, and again after one whose reply can be lost: "sql", "sql.reply", "http.POST",
 * "file.write". False means: behave as if the step had failed with `err`, which is of `kind`. */
bool fault_point(const char *name, enum error_kind kind, struct error *err);
