/* task_new.h: makes major and minor tasks. Each constructor enforces its own conditions and sets whatever Druid needs,
 * so that no caller can make a task that loses rows or never converges. Pure: needs neither libcurl nor libpq. */
#pragma once

#include "metadata/ledger/record.h"

struct task_order {
    const char *id;
    const char *datasource;
    struct interval interval; /* closed: no target bucket or visible segment crosses its edge */
    const struct wanted_state *wanted;
    const struct task_options *options;
    const struct task_input *inputs; /* every visible segment in the interval, in the order of segment_compare() */
    size_t input_count;
    int32_t sub_tasks; /* maxNumConcurrentSubTasks, where the config leaves it open */
};

/* Both give a record in the state `intent` with its id, datasource, interval, mode, payload, inputs, input totals,
 * slots (as Druid counts them) and `may_drop_rows`; the caller fills in the rest. NULL if a condition fails. */
/* Rewrites every input. */
struct task_record *task_new_major(const struct task_order *order, struct error *err);
/* Rewrites the inputs marked `rewritten`. They form one chunk with the others, whose granularity stays, and the
 * partitioning is dynamic. */
struct task_record *task_new_minor(const struct task_order *order, struct error *err);

/* "tamp_<mode>_<datasource>_<time>_<salt>", with only characters that are safe in Druid's ids, URLs and paths. */
const char *task_make_id(struct arena *arena, enum task_mode mode, const char *datasource, int64_t now_ms,
                         uint64_t salt);
