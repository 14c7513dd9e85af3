#include "compactor/runner/rows_ahead.h"

enum {
    MAX_SEGMENTS = 200,
    LIFE_MS = 1000,
};

static bool serves(const struct rows_ahead *ahead, const struct job *job)
{
    return text_equal(ahead->datasource, job->datasource) && interval_contains(ahead->interval, job->task->interval) &&
           job->task->created_ms <= ahead->read_ms && llabs(clock_now_ms() - ahead->read_ms) < LIFE_MS;
}

/* Of the first job and of the queued ones that go on from it without a gap, in which any number of rows might lie. */
static struct interval span_neighbours(struct job *const *jobs, size_t count)
{
    struct interval span = jobs[0]->task->interval;
    int64_t segments = jobs[0]->task->input_segments;
    for (size_t i = 1; i < count && jobs[i]->phase == JOB_QUEUED; i++) {
        struct interval next = jobs[i]->task->interval;
        segments += jobs[i]->task->input_segments;
        if (segments > MAX_SEGMENTS || !text_equal(jobs[i]->datasource, jobs[0]->datasource) ||
            (next.start_ms != span.end_ms && next.end_ms != span.start_ms))
            break;
        span = interval_umbrella(span, next);
    }
    return span;
}

const struct row_list *rows_ahead_find(struct rows_ahead *ahead, struct db *db, struct job *const *jobs, size_t count)
{
    if (serves(ahead, jobs[0]))
        return &ahead->rows;
    rows_ahead_free(ahead);
    ahead->interval = span_neighbours(jobs, count);
    ahead->read_ms = clock_now_ms();
    /* After a failure each job's own query tells whom it concerns. */
    if (interval_equal(ahead->interval, jobs[0]->task->interval) ||
        !rows_read(db, &(struct row_query){jobs[0]->datasource, .interval = ahead->interval}, &ahead->rows,
                   &(struct error){0}))
        return NULL;
    ahead->datasource = arena_strdup(&ahead->rows.arena, jobs[0]->datasource);
    return &ahead->rows;
}

void rows_ahead_free(struct rows_ahead *ahead)
{
    row_list_free(&ahead->rows);
    ahead->datasource = NULL;
}
