#include "compactor/audit/drift.h"

#include "compactor/publish/visible_segments.h"
#include "metadata/ledger/record.h"

static bool shows_in(const struct shown *shown, struct interval interval)
{
    for (size_t i = 0; i < shown->slice_count; i++) {
        if (interval_overlaps(shown->slices[i], interval))
            return true;
    }
    return false;
}

static enum drift compare_with_inputs(const struct listing *listing, const struct task_record *task)
{
    size_t visible = 0;
    size_t inputs = 0;
    for (const struct shown *shown = listing->items; shown < listing->items + listing->count; shown++) {
        if (!shows_in(shown, task->interval))
            continue;
        if (!interval_contains(task->interval, shown->row->segment.interval))
            return DRIFT_UNSAFE;
        visible++;
        inputs += task_find_input(task, &shown->row->segment) != NULL;
    }
    return inputs == visible && inputs == task->input_count ? DRIFT_NONE : DRIFT_INSIDE;
}

bool drift_measure(struct db *db, const struct task_record *task, enum drift *drift, struct error *err)
{
    struct row_list rows = {0};
    bool readable = rows_read(db, &(struct row_filter){task->datasource, .interval = task->interval}, &rows, err);
    *drift = DRIFT_UNSAFE;
    if (readable) {
        struct listing listing = listing_build(&rows);
        *drift = compare_with_inputs(&listing, task);
    }
    row_list_free(&rows);
    return readable || err->kind == ERROR_CORRUPT;
}
