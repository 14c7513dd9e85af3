#include "cli/terminal/progress_line.h"

#include "common/clock.h"

#include <stdio.h>
#include <unistd.h>

enum {
    REDRAW_MS = 100,
    BAR_WIDTH = 30,
};

void progress_line_show(struct progress_line *line, const char *step, double fraction)
{
    if (clock_monotonic_ms() < line->next_at || !isatty(STDERR_FILENO))
        return;
    char bar[BAR_WIDTH + 1] = "";
    for (int i = 0; i < BAR_WIDTH; i++)
        bar[i] = i < fraction * BAR_WIDTH ? '#' : '.';
    fprintf(stderr, ERASE_LINE "[%s] %3.0f%% %s", bar, 100 * fraction, step);
    *line = (struct progress_line){clock_monotonic_ms() + REDRAW_MS, true};
}

void progress_line_end(struct progress_line *line)
{
    if (line->is_shown)
        fputs(ERASE_LINE, stderr);
    line->is_shown = false;
}
