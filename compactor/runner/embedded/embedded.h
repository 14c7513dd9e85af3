/* embedded.h: tamp's own runner. A child process merges and uploads with no lock; the parent locks and commits. */
#pragma once

#include "compactor/publish/publication.h"
#include "compactor/runner/embedded/options.h"
#include "compactor/runner/runner.h"
#include "compactor/storage/storage.h"

/* Copies the options. It publishes through the Overlord if the context has one, and else only into a sandbox. */
struct runner *embedded_runner_new(const struct runner_context *context, const struct embedded_options *options,
                                   const struct storage_options *storage, struct error *err);

/* The runner starts its own program again with this as the only argument; main() then calls embedded_child_main(). */
#define EMBEDDED_CHILD_ARGUMENT "--embedded-task"

int embedded_child_main(void);
