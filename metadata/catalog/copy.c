#include "metadata/catalog/copy.h"

#include <inttypes.h>

enum {
    TURN_BYTES = 64 * 1024, /* less than a socket holds, so that no server stalls while the others have their turns */
    BATCH_BYTES = 256 * 1024,
    HEADER_BYTES = 19,
    TRAILER = 0xFFFF,      /* in place of a row's count of columns */
    HEADER_START = 0x5047, /* likewise: the "PG" of the signature */
};

/* The condition for the rows of the range numbered `range`, as a format that takes RANGE_BLOCKS twice. */
#define IN_RANGE "ctid >= ('(' || range * %d || ',0)')::tid AND ctid < ('(' || (range + 1) * %d || ',0)')::tid"

size_t range_count(const struct schema *schema)
{
    return schema->has_ranges ? (size_t)(schema->block_count + RANGE_BLOCKS - 1) / RANGE_BLOCKS : 0;
}

int row_version_compare(const void *left, const void *right)
{
    const struct row_version *a = left;
    const struct row_version *b = right;
    if (a->block != b->block)
        return a->block < b->block ? -1 : 1;
    if (a->item != b->item)
        return a->item < b->item ? -1 : 1;
    return (a->xmin > b->xmin) - (a->xmin < b->xmin);
}

static bool start(struct copy *copy, struct db *db, const struct buffer *query, struct error *err)
{
    char *sql = mem_printf("COPY (%s) TO STDOUT (FORMAT binary)", buffer_text(query));
    bool ok = db_copy_start(db, sql, err);
    if (ok)
        copy->open[copy->open_count++] = db;
    mem_free(sql);
    return ok;
}

/* With stale statistics the planner might scan the table, or the index on `used`, once for each range. */
static bool start_by_ctid(struct copy *copy, struct db *db, const struct buffer *query, struct error *err)
{
    return db_execute(db, DB_NO_PARAMS, err,
                      "SET LOCAL enable_tidscan = on; SET LOCAL enable_seqscan = off;"
                      " SET LOCAL enable_indexscan = off; SET LOCAL enable_bitmapscan = off") &&
           start(copy, db, query, err);
}

bool copy_start_query(struct copy *copy, struct error *err, const char *format, ...)
{
    struct buffer query = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&query, format, arguments);
    va_end(arguments);
    bool ok = start(copy, copy->session->links[0], &query, err);
    buffer_free(&query);
    return ok;
}

static const char *segments_table(const struct copy *copy)
{
    return db_table(copy->session->links[0], "segments");
}

/* Runs `query` for each range. The links take ranges in turn, which shares the work evenly wherever the rows lie. */
static bool start_ranges(struct copy *copy, const char *query, const struct range_list *ranges, struct error *err)
{
    size_t link_count = MIN_OF(copy->session->link_count, ranges->count);
    bool ok = true;
    for (size_t link = 0; ok && link < link_count; link++) {
        struct buffer sql = {0};
        buffer_add_text(&sql, "SELECT found.* FROM unnest('{");
        for (size_t i = link; i < ranges->count; i += link_count)
            buffer_printf(&sql, "%s%" PRIu32, i == link ? "" : ",", ranges->items[i]);
        buffer_printf(&sql, "}'::int8[]) AS ranges (range), LATERAL (%s OFFSET 0) AS found", query);
        ok = start_by_ctid(copy, copy->session->links[link], &sql, err);
        buffer_free(&sql);
    }
    return ok;
}

static struct range_list every_range(const struct schema *schema)
{
    struct range_list ranges = {0};
    for (uint32_t range = 0; range < range_count(schema); range++)
        *LIST_PUSH(&ranges) = range;
    return ranges;
}

bool copy_start_ranges(struct copy *copy, const char *columns, const struct range_list *ranges, struct error *err)
{
    char *query = mem_printf("SELECT %s FROM %s WHERE used AND " IN_RANGE, columns, segments_table(copy), RANGE_BLOCKS,
                             RANGE_BLOCKS);
    bool ok = start_ranges(copy, query, ranges, err);
    mem_free(query);
    return ok;
}

bool copy_start_hashes(struct copy *copy, const char *column, struct error *err)
{
    char *query = mem_printf("SELECT range, hash_array_extended(ARRAY(SELECT %s FROM %s WHERE " IN_RANGE "), 0)",
                             column, segments_table(copy), RANGE_BLOCKS, RANGE_BLOCKS);
    struct range_list ranges = every_range(&copy->session->schema);
    bool ok = start_ranges(copy, query, &ranges, err);
    mem_free(ranges.items);
    mem_free(query);
    return ok;
}

bool copy_start_all(struct copy *copy, const char *columns, struct error *err)
{
    if (copy->session->link_count == 1)
        return copy_start_query(copy, err, "SELECT %s FROM %s WHERE used", columns, segments_table(copy));
    struct range_list ranges = every_range(&copy->session->schema);
    bool ok = copy_start_ranges(copy, columns, &ranges, err);
    mem_free(ranges.items);
    return ok;
}

bool copy_start_row_versions(struct copy *copy, const char *columns, const struct row_version_list *row_versions,
                             struct error *err)
{
    struct buffer query = {0};
    buffer_printf(&query, "SELECT %s FROM %s WHERE ctid = ANY ('{", columns, segments_table(copy));
    for (size_t i = 0; i < row_versions->count; i++)
        buffer_printf(&query, "%s\"(%" PRIu32 ",%u)\"", i == 0 ? "" : ",", row_versions->items[i].block,
                      row_versions->items[i].item);
    buffer_add_text(&query, "}'::tid[])");
    bool ok = start_by_ctid(copy, copy->session->links[0], &query, err);
    buffer_free(&query);
    return ok;
}

bool copy_read(struct copy *copy, struct buffer *batch, struct error *err)
{
    buffer_set_size(batch, 0);
    while (copy->open_count > 0 && batch->size < BATCH_BYTES) {
        struct db **db = &copy->open[copy->turn++ % copy->open_count];
        bool ended = false;
        for (size_t limit = batch->size + TURN_BYTES; !ended && batch->size < limit;)
            if (!db_copy_read(*db, batch, &ended, err))
                return false;
        if (ended)
            *db = copy->open[--copy->open_count];
    }
    return true;
}

static bool take(struct span *rest, size_t size, struct span *taken)
{
    if (size > rest->size)
        return false;
    *taken = (struct span){rest->start, size};
    *rest = (struct span){rest->start + size, rest->size - size};
    return true;
}

static bool take_columns(struct span *rest, size_t count, struct span *columns)
{
    for (size_t i = 0; i < count; i++) {
        struct span length;
        if (!take(rest, sizeof(uint32_t), &length))
            return false;
        uint64_t size = copy_number(length);
        if (size != UINT32_MAX && !take(rest, size, &columns[i]))
            return false;
    }
    return true;
}

static bool visit_next(struct span *rest, copy_visitor *visit, void *context)
{
    struct span word;
    if (!take(rest, sizeof(uint16_t), &word))
        return false;
    uint64_t count = copy_number(word);
    if (count == HEADER_START)
        return take(rest, HEADER_BYTES - word.size, &word);
    if (count == TRAILER)
        return true;
    struct span columns[COPY_MAX_COLUMNS] = {0};
    if (count > COPY_MAX_COLUMNS || !take_columns(rest, count, columns))
        return false;
    visit(context, columns);
    return true;
}

bool copy_visit_batch(const struct buffer *batch, copy_visitor *visit, void *context, struct error *err)
{
    for (struct span rest = {batch->data, batch->size}; rest.size > 0;)
        if (!visit_next(&rest, visit, context))
            return error_set(err, ERROR_CORRUPT, "PostgreSQL sent malformed COPY data");
    return true;
}

bool copy_visit(struct copy *copy, copy_visitor *visit, void *context, struct error *err)
{
    struct buffer batch = {0};
    bool ok;
    do
        ok = copy_read(copy, &batch, err) && copy_visit_batch(&batch, visit, context, err);
    while (ok && batch.size > 0);
    buffer_free(&batch);
    return ok;
}

uint64_t copy_number(struct span column)
{
    uint64_t number = 0;
    for (size_t i = 0; i < column.size; i++)
        number = number << 8 | (unsigned char)column.start[i];
    return number;
}

struct row_version copy_row_version(struct span ctid, struct span xmin)
{
    uint64_t position = copy_number(ctid);
    return (struct row_version){
        .block = (uint32_t)(position >> 16), .item = (uint16_t)position, .xmin = (uint32_t)copy_number(xmin)};
}
