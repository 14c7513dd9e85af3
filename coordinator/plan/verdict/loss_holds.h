/* loss_holds.h: the checks of hold_check.h that keep a task from losing what nobody meant it to. docs/losses.md has the
 * rules. Each goes by what the inputs' rows tell, so it holds on every runner. */
#pragma once

#include "coordinator/plan/verdict/hold_check.h"

enum hold hold_find_clustered(const struct intended_task *task, struct buffer *why);
enum hold hold_find_missing_filter_column(const struct intended_task *task, struct buffer *why);
enum hold hold_find_missing_partition_key(const struct intended_task *task, struct buffer *why);
/* Those of segment/loss/inference.h. */
enum hold hold_find_wrong_inference(const struct intended_task *task, struct buffer *why);

/* A sentence on a column that a filter of the policy reads and no segment has, in `arena`; NULL if there is none. Such
 * a filter is not held if it keeps rows all the same. */
const char *note_on_filter_columns(const struct datasource_context *context, struct arena *arena);
