/* scratch.h: a task's private folder. Its owner holds a lock on it, so one that nobody has locked is abandoned. */
#pragma once

#include "common/error.h"

struct scratch {
    char *path; /* NULL when there is none */
    int lock_fd;
};

/* `base` is created if need be; NULL means $TMPDIR. */
bool scratch_make(const char *base, struct scratch *scratch, struct error *err);
/* Accepts a zeroed one. */
void scratch_remove(struct scratch *scratch);
/* Removes what this user's dead processes left in `base`. */
void scratch_sweep(const char *base);
