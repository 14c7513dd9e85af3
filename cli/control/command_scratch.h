/* command_scratch.h: the scratch folder of a command that merges. While it exists, a thread takes the signals that end
 * a program, so that an interrupted command leaves no gigabytes behind. */
#pragma once

#include "compactor/runner/embedded/scratch.h"

#include <pthread.h>
#include <signal.h>

/* It must not move while it exists. */
struct command_scratch {
    struct scratch folder;
    sigset_t signals;
    pthread_t thread;
};

/* In `base`, or under $TMPDIR if that is NULL or closed to this user. Call it before any other thread starts. */
bool command_scratch_make(struct command_scratch *scratch, const char *base, struct error *err);
void command_scratch_remove(struct command_scratch *scratch);
