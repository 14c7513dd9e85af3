/* progress_line.h: one line on stderr that shows how far long work has got. Silent unless stderr is a terminal. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define ERASE_LINE "\r\033[K"

/* Starts zeroed. */
struct progress_line {
    int64_t next_at; /* on the monotonic clock */
    bool is_shown;
};

/* Redraws it a few times a second at most. `step` is tamp's own word, and `fraction` goes from 0 to 1. */
void progress_line_show(struct progress_line *line, const char *step, double fraction);
/* Erases it, before anything else is printed. It may be shown again. */
void progress_line_end(struct progress_line *line);
