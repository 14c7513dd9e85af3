#include "metadata/ledger/archive.h"

#include "metadata/ledger/migrations.h"
#include "metadata/ledger/tables.h"

#include <pthread.h>
#include <stdatomic.h>

/* Each is null where the filter leaves it open, and PostgreSQL plans the statement knowing that. */
#define TASK_FILTER                                                                                                    \
    "WHERE (id = $1 OR $1 IS NULL) AND (datasource = $2 OR $2 IS NULL)"                                                \
    " AND (end_ms > $3 AND start_ms < $4 OR $3 IS NULL) AND (request_id = $5 AND request_id <> 0 OR $5 IS NULL)"       \
    " AND (outcome = $6 AND state IN ('finished', 'settled') OR $6 IS NULL)"
#define TASK_PAGE                                                                                                      \
    " AND ((created_ms, id COLLATE \"C\") < ($7, $8) OR $7 IS NULL)"                                                   \
    " ORDER BY created_ms DESC, id COLLATE \"C\" DESC OFFSET $9 LIMIT $10"

enum {
    FILTER_PARAMS = 6,
    PAGE_PARAMS = 10,
};

struct archive {
    struct arena arena; /* the options' strings */
    struct db_options options;
    atomic_bool is_shut;
    pthread_mutex_t mutex; /* guards the rest */
    struct db *db;
    bool has_ledger;
};

struct archive *archive_new(const struct db_options *options)
{
    struct archive *archive = mem_alloc(1, sizeof *archive);
    archive->options = db_options_copy(options, &archive->arena);
    pthread_mutex_init(&archive->mutex, NULL);
    return archive;
}

void archive_free(struct archive *archive)
{
    if (archive == NULL)
        return;
    db_close(archive->db);
    pthread_mutex_destroy(&archive->mutex);
    arena_free(&archive->arena);
    mem_free(archive);
}

bool archive_shut(struct archive *archive)
{
    archive->is_shut = true;
    if (pthread_mutex_trylock(&archive->mutex) != 0)
        return false;
    pthread_mutex_unlock(&archive->mutex);
    return true;
}

/* Takes the mutex, whatever the result. */
static bool begin(struct archive *archive, struct error *err)
{
    pthread_mutex_lock(&archive->mutex);
    if (archive->is_shut)
        return error_set(err, ERROR_UNAVAILABLE, "tampd is stopping");
    /* The server may have ended the session while it was idle. */
    if (archive->db != NULL)
        db_keep_alive(archive->db);
    if (archive->db == NULL || !db_is_alive(archive->db)) {
        db_close(archive->db);
        archive->db = db_open(&archive->options, err);
        archive->has_ledger = false;
    }
    if (archive->db == NULL)
        return false;
    if (archive->has_ledger)
        return true;
    int version;
    if (!migrations_read_version(archive->db, archive->options.ledger_schema, &version, err))
        return false;
    archive->has_ledger = version > 0;
    return true;
}

static bool end(struct archive *archive, bool ok, struct error *err)
{
    pthread_mutex_unlock(&archive->mutex);
    return ok || error_wrap(err, "can't read the ledger");
}

static const char *schema_of(struct archive *archive)
{
    return db_identifier(archive->db, archive->options.ledger_schema);
}

bool task_filter_selects(const struct task_filter *filter, const struct task_record *task)
{
    if (filter->id != NULL && !text_equal(task->id, filter->id))
        return false;
    if (filter->datasource != NULL && !text_equal(task->datasource, filter->datasource))
        return false;
    if (filter->overlapping != NULL && !interval_overlaps(task->interval, *filter->overlapping))
        return false;
    if (filter->request_id != 0 && task->request_id != filter->request_id)
        return false;
    return filter->outcome == OUTCOME_NONE || (task_has_ended(task) && task->outcome == filter->outcome);
}

void task_list_free(struct task_list *tasks)
{
    for (size_t i = 0; i < tasks->count; i++)
        task_record_release(tasks->items[i]);
    mem_free((void *)tasks->items);
    *tasks = (struct task_list){0};
}

static const char *bind_number(struct arena *arena, bool is_given, int64_t value)
{
    return is_given ? arena_strdup(arena, ledger_decimal(value).text) : NULL;
}

static struct db_params bind_tasks(const struct task_filter *filter, struct task_page page, size_t count,
                                   struct arena *arena)
{
    struct interval interval = filter->overlapping != NULL ? *filter->overlapping : INTERVAL_ETERNITY;
    const char *const values[PAGE_PARAMS] = {
        filter->id,
        filter->datasource,
        bind_number(arena, filter->overlapping != NULL, interval.start_ms),
        bind_number(arena, filter->overlapping != NULL, interval.end_ms),
        bind_number(arena, filter->request_id != 0, filter->request_id),
        task_outcome_names[filter->outcome],
        page.after != NULL ? bind_number(arena, true, page.after->created_ms) : NULL,
        page.after != NULL ? page.after->id : NULL,
        bind_number(arena, true, page.offset),
        bind_number(arena, true, page.limit),
    };
    return (struct db_params){(const char *const *)arena_copy(arena, (const void *)values, count, sizeof *values),
                              count};
}

/* Frees `rows`, which is NULL if the query failed. */
static bool take_count(struct db_rows *rows, int64_t *count)
{
    if (rows == NULL)
        return false;
    *count = db_int64(rows, 0, 0);
    db_rows_free(rows);
    return true;
}

bool archive_count_tasks(struct archive *archive, const struct task_filter *filter, int64_t *count, struct error *err)
{
    struct arena arena = {0};
    struct db_params params = bind_tasks(filter, (struct task_page){0}, FILTER_PARAMS, &arena);
    *count = 0;
    bool ok = begin(archive, err);
    if (ok && archive->has_ledger)
        ok = take_count(
            db_query(archive->db, params, err, "SELECT count(*) FROM %s.tasks " TASK_FILTER, schema_of(archive)),
            count);
    arena_free(&arena);
    return end(archive, ok, err);
}

static bool read_tasks(struct archive *archive, const struct task_filter *filter, struct task_page page,
                       struct task_list *tasks, struct error *err)
{
    struct arena arena = {0};
    const char *const omitted[] = {"payload", "inputs", page.with_reports ? NULL : "report", NULL};
    struct db_rows *rows =
        ledger_table_select(&tasks_table, archive->db, archive->options.ledger_schema, TASK_FILTER TASK_PAGE,
                            bind_tasks(filter, page, PAGE_PARAMS, &arena), omitted, err);
    arena_free(&arena);
    bool ok = rows != NULL;
    for (size_t i = 0; ok && i < db_row_count(rows); i++) {
        struct task_record *task = task_record_new();
        *LIST_PUSH(tasks) = task;
        ok = ledger_table_decode(&tasks_table, rows, i, &task->arena, task, err);
    }
    db_rows_free(rows);
    return ok;
}

bool archive_list_tasks(struct archive *archive, const struct task_filter *filter, struct task_page page,
                        struct task_list *tasks, struct error *err)
{
    bool ok = begin(archive, err);
    if (ok && archive->has_ledger)
        ok = read_tasks(archive, filter, page, tasks, err);
    return end(archive, ok, err);
}

static int compare_with_listed(const void *id, const void *listed)
{
    int64_t a = *(const int64_t *)id, b = ((const struct listed_request *)listed)->request.id;
    return (a < b) - (a > b);
}

static bool count_tasks_of_requests(struct archive *archive, struct request_list *requests, struct error *err)
{
    struct short_text first = ledger_decimal(requests->items[requests->count - 1].request.id);
    struct short_text last = ledger_decimal(requests->items[0].request.id);
    struct db_rows *rows = db_query(archive->db, DB_PARAMS(first.text, last.text), err,
                                    "SELECT request_id, CASE WHEN state = 'settled' THEN outcome END, count(*)"
                                    " FROM %s.tasks WHERE request_id <> 0 AND request_id BETWEEN $1 AND $2"
                                    " GROUP BY 1, 2",
                                    schema_of(archive));
    if (rows == NULL)
        return false;
    for (size_t i = 0; i < db_row_count(rows); i++) {
        int64_t id = db_int64(rows, i, 0);
        const char *outcome = db_text(rows, i, 1);
        int index = outcome != NULL ? text_find(outcome, task_outcome_names, OUTCOME_COUNT) : -1;
        struct listed_request *listed =
            bsearch(&id, requests->items, requests->count, sizeof *requests->items, compare_with_listed);
        if (listed != NULL)
            *(index >= 0 ? &listed->tasks_by_outcome[index] : &listed->open_tasks) += db_int64(rows, i, 2);
    }
    db_rows_free(rows);
    return true;
}

static bool read_requests(struct archive *archive, int64_t id, int64_t offset, int64_t limit,
                          struct request_list *requests, struct error *err)
{
    struct arena *arena = &requests->arena;
    const char *only = bind_number(arena, id != 0, id);
    if (!take_count(db_query(archive->db, DB_PARAMS(only), err,
                             "SELECT count(*) FROM %s.requests WHERE id = $1 OR $1 IS NULL", schema_of(archive)),
                    &requests->total))
        return false;
    struct db_rows *rows = ledger_table_select(
        &requests_table, archive->db, archive->options.ledger_schema,
        "WHERE id = $1 OR $1 IS NULL ORDER BY id DESC OFFSET $2 LIMIT $3",
        DB_PARAMS(only, bind_number(arena, true, offset), bind_number(arena, true, limit)), NULL, err);
    if (rows == NULL)
        return false;
    requests->count = db_row_count(rows);
    requests->items = arena_alloc(arena, requests->count, sizeof *requests->items);
    bool ok = true;
    for (size_t i = 0; ok && i < requests->count; i++)
        ok = ledger_table_decode(&requests_table, rows, i, arena, &requests->items[i].request, err);
    db_rows_free(rows);
    return ok && (requests->count == 0 || count_tasks_of_requests(archive, requests, err));
}

bool archive_list_requests(struct archive *archive, int64_t id, int64_t offset, int64_t limit,
                           struct request_list *requests, struct error *err)
{
    bool ok = begin(archive, err);
    if (ok && archive->has_ledger)
        ok = read_requests(archive, id, offset, limit, requests, err);
    return end(archive, ok, err);
}

/* The rows hold running totals, so each entry is the difference to the row before it. */
static bool decode_gains(const struct db_rows *rows, int64_t since_ms, struct gain_list *gains, struct error *err)
{
    gains->items = arena_alloc(&gains->arena, db_row_count(rows), sizeof *gains->items);
    struct account earlier = {0};
    for (size_t i = 0; i < db_row_count(rows); i++) {
        struct account total = {0};
        if (!ledger_table_decode(&gains_table, rows, i, &gains->arena, &total, err))
            return false;
        if (!text_equal(total.datasource, earlier.datasource))
            earlier.gain = (struct gain){0};
        if (total.gain.hour_ms >= since_ms)
            gains->items[gains->count++] =
                (struct listed_gain){total.datasource, gain_since(&total.gain, &earlier.gain)};
        earlier = total;
    }
    return true;
}

static bool read_gains(struct archive *archive, const char *datasource, int64_t since_ms, struct gain_list *gains,
                       struct error *err)
{
    int version;
    if (!migrations_read_version(archive->db, archive->options.ledger_schema, &version, err))
        return false;
    if (version < 2)
        return true;
    /* The last row before the period, and the last of each entry. */
    const char *clauses =
        arena_printf(&gains->arena,
                     "WHERE (datasource, gain_hour_ms) IN (SELECT datasource, max(gain_hour_ms) FROM %s.gains"
                     " WHERE datasource = $1 OR $1 IS NULL GROUP BY datasource,"
                     " CASE WHEN gain_hour_ms < $2 THEN -1 WHEN $1 IS NULL THEN 0 ELSE gain_hour_ms / 86400000 END)"
                     " ORDER BY datasource COLLATE \"C\", gain_hour_ms",
                     schema_of(archive));
    struct db_rows *rows =
        ledger_table_select(&gains_table, archive->db, archive->options.ledger_schema, clauses,
                            DB_PARAMS(datasource, bind_number(&gains->arena, true, since_ms)), NULL, err);
    bool ok = rows != NULL && decode_gains(rows, since_ms, gains, err);
    db_rows_free(rows);
    return ok;
}

bool archive_list_gains(struct archive *archive, const char *datasource, int64_t since_ms, struct gain_list *gains,
                        struct error *err)
{
    bool ok = begin(archive, err) && read_gains(archive, datasource, gain_hour_of(since_ms), gains, err);
    return end(archive, ok, err);
}
