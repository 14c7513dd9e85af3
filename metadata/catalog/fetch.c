#include "metadata/catalog/fetch.h"

enum {
    RECENT_SLOTS = 1024,
    RECENT_MAX_BYTES = 64 * 1024,
};

enum column {
    COLUMN_CTID,
    COLUMN_XMIN,
    COLUMN_UPGRADED,
    COLUMN_ID,
    COLUMN_DATASOURCE,
    COLUMN_CREATED,
    COLUMN_START,
    COLUMN_END,
    COLUMN_PAYLOAD,
};

/* The state that a datasource's last row had. Its next row most likely has the same bytes. */
struct recent {
    struct buffer bytes;
    struct state_text text;
    const struct compaction_state *state; /* NULL while the slot is empty */
};

/* Columns that an earlier row had, by a hash of their text. */
struct recent_columns {
    struct buffer bytes; /* its dimensions, then its metrics; empty while the slot is */
    size_t dimensions_size;
    const struct segment_detail *detail;
};

struct fetched_batch {
    struct buffer bytes;
    struct {
        struct row *items;
        size_t count, capacity;
    } rows;
    struct arena arena;
    struct state_cache *states;
    struct recent *recents;                /* those of the thread that decodes it, by a hash of the datasource */
    struct recent_columns *recent_columns; /* likewise that thread's */
};

struct fetch_run {
    struct fetch *fetch;
    struct copy copy;
    struct fetched_batch *batches; /* a ring: items end in order, so one window of them is enough */
    size_t window;
    struct recent *recents;
    struct recent_columns *recent_columns;
};

static const char *text_of(struct fetched_batch *batch, struct span column)
{
    return arena_strndup(&batch->arena, column.start, column.size);
}

static void remember(struct recent *recent, const struct state_text *text, const struct compaction_state *state)
{
    buffer_set_size(&recent->bytes, 0);
    buffer_add(&recent->bytes, text->head.start, text->head.size);
    buffer_add(&recent->bytes, text->tail.start, text->tail.size);
    recent->text.head = (struct span){recent->bytes.data, text->head.size};
    recent->text.tail = (struct span){recent->bytes.data + text->head.size, text->tail.size};
    recent->state = state;
}

/* A segment's own state says what was done, and a fingerprint only what was asked for, so the first is preferred. */
static bool find_state(struct fetched_batch *batch, const struct payload *payload, struct recent *recent,
                       struct row *row, struct error *err)
{
    if (payload->state_is_expected) {
        row->state = recent->state;
    } else if (payload->state.head.start != NULL) {
        row->state = state_cache_by_text(batch->states, &payload->state, err);
        if (row->state == NULL)
            return error_wrap(err, "lastCompactionState");
        if (payload->state.head.size + payload->state.tail.size <= RECENT_MAX_BYTES)
            remember(recent, &payload->state, row->state);
    } else if (payload->fingerprint != NULL) {
        row->state = state_cache_by_fingerprint(batch->states, payload->fingerprint);
    }
    return true;
}

static bool span_is(struct span span, const char *bytes, size_t size)
{
    return span.size == size && (size == 0 || memcmp(span.start, bytes, size) == 0);
}

static const struct segment_detail *find_columns(struct fetched_batch *batch, const struct columns_text *text)
{
    struct span dimensions = text->dimensions, metrics = text->metrics;
    if (text->is_clustered || dimensions.start == NULL || dimensions.size + metrics.size > RECENT_MAX_BYTES)
        return state_cache_columns(batch->states, text);
    struct recent_columns *recent =
        &batch->recent_columns[hash_bytes(dimensions.start, dimensions.size, metrics.size) % RECENT_SLOTS];
    if (recent->bytes.size > 0 && span_is(dimensions, recent->bytes.data, recent->dimensions_size) &&
        span_is(metrics, recent->bytes.data + dimensions.size, recent->bytes.size - dimensions.size))
        return recent->detail;
    buffer_set_size(&recent->bytes, 0);
    buffer_add(&recent->bytes, dimensions.start, dimensions.size);
    buffer_add(&recent->bytes, metrics.start, metrics.size);
    recent->dimensions_size = dimensions.size;
    recent->detail = state_cache_columns(batch->states, text);
    return recent->detail;
}

static void set_columns(struct fetched_batch *batch, const struct payload *payload, struct segment *segment)
{
    const struct segment_detail *shared = find_columns(batch, &payload->columns);
    if (segment->detail == NULL) {
        segment->detail = shared;
    } else if (shared != NULL) {
        struct segment_detail *own = arena_copy(&batch->arena, segment->detail, 1, sizeof *own);
        own->columns = shared->columns;
        segment->detail = own;
    }
}

static bool decode_payload(struct fetched_batch *batch, struct span text, struct row *row, struct error *err)
{
    if (text.start == NULL)
        return error_set(err, ERROR_LIMIT, "larger than %d MiB, or null", PAYLOAD_MAX_BYTES >> 20);
    struct recent *recent = &batch->recents[hash_bytes(row->datasource, strlen(row->datasource), 0) % RECENT_SLOTS];
    struct payload payload;
    if (!payload_scan(text, recent->state != NULL ? &recent->text : NULL, &batch->arena, &payload, err))
        return false;
    if (strcmp(payload.datasource, row->datasource) != 0)
        return error_set(err, ERROR_CORRUPT, "it names another datasource, \"%.255s\"", payload.datasource);
    row->segment = payload.segment;
    set_columns(batch, &payload, &row->segment);
    return find_state(batch, &payload, recent, row, err);
}

static bool read_instant(struct span column, int64_t *instant_ms)
{
    struct error ignored;
    return column.start != NULL && instant_parse(column.start, column.size, instant_ms, &ignored);
}

static const struct bad_row *describe_bad_row(struct fetched_batch *batch, const struct span *columns,
                                              const struct error *why)
{
    struct bad_row *bad = arena_alloc(&batch->arena, 1, sizeof *bad);
    bad->id = text_of(batch, columns[COLUMN_ID]);
    bad->message = arena_printf(&batch->arena, "payload: %s", why->message);
    if (!read_instant(columns[COLUMN_START], &bad->interval.start_ms) ||
        !read_instant(columns[COLUMN_END], &bad->interval.end_ms) || bad->interval.end_ms <= bad->interval.start_ms)
        bad->interval = INTERVAL_ETERNITY;
    return bad;
}

static void decode_row(void *context, const struct span *columns)
{
    struct fetched_batch *batch = context;
    struct row *row = LIST_PUSH(&batch->rows);
    struct error why;
    row->datasource = text_of(batch, columns[COLUMN_DATASOURCE]);
    row->row_version = copy_row_version(columns[COLUMN_CTID], columns[COLUMN_XMIN]);
    if (!decode_payload(batch, columns[COLUMN_PAYLOAD], row, &why)) {
        row->bad = describe_bad_row(batch, columns, &why);
        return;
    }
    row->segment.upgraded = copy_number(columns[COLUMN_UPGRADED]) != 0;
    if (!read_instant(columns[COLUMN_CREATED], &row->segment.created_ms))
        row->segment.created_ms = 0;
}

static bool read_batch(void *context, struct pool_item *item, struct error *err)
{
    struct fetch_run *run = context;
    struct fetched_batch *batch = item->value = &run->batches[item->index % run->window];
    bool ok = copy_read(&run->copy, &batch->bytes, err);
    item->end = batch->bytes.size == 0;
    return ok;
}

static bool decode_batch(void *context, struct pool_item *item, struct error *err)
{
    struct fetch_run *run = context;
    struct fetched_batch *batch = item->value;
    batch->rows.count = 0;
    arena_free(&batch->arena);
    batch->states = run->fetch->states;
    batch->recents = &run->recents[(size_t)item->worker * RECENT_SLOTS];
    batch->recent_columns = &run->recent_columns[(size_t)item->worker * RECENT_SLOTS];
    return copy_visit_batch(&batch->bytes, decode_row, batch, err);
}

static bool collect_batch(void *context, struct pool_item *item, struct error *err)
{
    (void)err;
    struct fetch_run *run = context;
    const struct fetched_batch *batch = item->value;
    for (size_t i = 0; i < batch->rows.count; i++)
        source_add_row(run->fetch->sources, &batch->rows.items[i]);
    run->fetch->row_count += (int64_t)batch->rows.count;
    return true;
}

/* An oversized payload stays on the server, which knows its length without unpacking it. */
static bool start(struct copy *copy, const struct row_version_list *row_versions, struct error *err)
{
    const struct schema *schema = &copy->session->schema;
    char *columns =
        mem_printf("%s, %s, id, datasource, created_date::text, start::text, \"end\"::text,"
                   " CASE WHEN octet_length(payload) <= %d THEN payload END",
                   schema->has_row_versions ? "ctid, xmin" : "NULL, NULL",
                   schema->has_upgraded_from ? "upgraded_from_segment_id <> ''" : "false", PAYLOAD_MAX_BYTES);
    bool ok = row_versions != NULL ? copy_start_row_versions(copy, columns, row_versions, err)
                                   : copy_start_all(copy, columns, err);
    mem_free(columns);
    return ok;
}

bool fetch_rows(struct fetch *fetch, const struct row_version_list *row_versions, struct error *err)
{
    static const struct pool_stage stages[] = {
        {.run = read_batch, .ordered = true},
        {.run = decode_batch},
        {.run = collect_batch, .ordered = true},
    };
    size_t threads = pool_threads(fetch->pool);
    struct fetch_run run = {.fetch = fetch, .copy.session = fetch->session, .window = threads + 2};
    run.batches = mem_alloc(run.window, sizeof *run.batches);
    run.recents = mem_alloc(threads * RECENT_SLOTS, sizeof *run.recents);
    run.recent_columns = mem_alloc(threads * RECENT_SLOTS, sizeof *run.recent_columns);
    struct pipeline pipeline = {.stages = stages,
                                .stage_count = COUNT_OF(stages),
                                .context = &run,
                                .item_count = SIZE_MAX,
                                .window = run.window};
    bool ok = start(&run.copy, row_versions, err) && pool_run(fetch->pool, &pipeline, err);

    for (size_t i = 0; i < run.window; i++) {
        buffer_free(&run.batches[i].bytes);
        mem_free(run.batches[i].rows.items);
        arena_free(&run.batches[i].arena);
    }
    for (size_t i = 0; i < threads * RECENT_SLOTS; i++) {
        buffer_free(&run.recents[i].bytes);
        buffer_free(&run.recent_columns[i].bytes);
    }
    mem_free(run.batches);
    mem_free(run.recents);
    mem_free(run.recent_columns);
    return ok;
}
