/* show.h: the documents of coordinator/view/view.h as text. `offset` is that of the page that the document holds. */
#pragma once

#include "cli/terminal/screen.h"

void show_status(struct screen *screen, const struct json *document, int64_t offset);
void show_candidates(struct screen *screen, const struct json *document, int64_t offset);
void show_explanation(struct screen *screen, const struct json *document, int64_t offset);
void show_gains(struct screen *screen, const struct json *document, int64_t offset);
void show_states(struct screen *screen, const struct json *document, int64_t offset);
void show_tasks(struct screen *screen, const struct json *document, int64_t offset);
void show_requests(struct screen *screen, const struct json *document, int64_t offset);
void show_dry_run(struct screen *screen, const struct json *document, int64_t offset);
/* One task with its report, and a Gantt chart of its phases. */
void show_task(struct screen *screen, const struct json *task, int64_t offset);

/* A table of the tasks in the array `key`. */
void show_task_table(struct screen *screen, const struct json *object, const char *key, size_t indent);
/* Adds a task's outcome, or else its state with the phase and progress: "running: merge, 40%". */
void show_add_task_state(struct buffer *out, const struct json *task);
/* Adds a request as it was typed: "run wiki 2026-05-01/2026-05-02 --major". */
void show_add_command(struct buffer *out, const struct json *request);
