#include "coordinator/daemon/progress.h"

#include "common/log.h"

#include <unistd.h>

enum {
    PROGRESS_PERIOD_MS = 2000
};

static void show_task(const struct task_record *task, int64_t now_ms)
{
    double fraction = task->report->progress;
    struct buffer line = {0};
    buffer_printf(&line, "%s %s: %s", task->datasource, interval_format(task->interval).text,
                  task->report->phase != NULL ? task->report->phase : "working");
    if (fraction >= 0)
        buffer_printf(&line, ", %.0f%%", 100 * fraction);
    log_info("task_progress", "%s, for %s", line.data, text_duration(now_ms - task->started_ms).text);
    buffer_free(&line);
}

void progress_show(const struct history *history, int64_t *next_ms)
{
    int64_t now_ms = clock_now_ms();
    if (now_ms < *next_ms || !isatty(STDERR_FILENO))
        return;
    *next_ms = now_ms + PROGRESS_PERIOD_MS;
    for (size_t i = 0; i < history->tasks.count; i++) {
        const struct task_record *task = history->tasks.items[i];
        if (task->state == TASK_RUNNING && task->report != NULL && task->started_ms != 0 &&
            now_ms - task->started_ms >= PROGRESS_PERIOD_MS / 2)
            show_task(task, now_ms);
    }
}
