#include "compactor/merge/segment_check.h"

#include "common/text.h"
#include "compactor/merge/sketch/sketch.h"
#include "segment/file/encoding/smile.h"

struct segment_check {
    int64_t checked_bytes, size_bytes;
    void (*on_progress)(void *context, double fraction);
    void *context;
    struct error unread; /* the first thing that could not be read, and is not known to be damaged */
};

static bool check_times(const struct segment_info *info, const struct column_values *times, struct error *err)
{
    /* Segments from before Druid 31 name no ordering, and are all sorted by time. */
    const struct json *first_key = json_at(json_get(info->metadata, "ordering"), 0);
    bool are_sorted = first_key == NULL || text_equal(json_get_string(first_key, "columnName", NULL), TIME_COLUMN);
    for (size_t row = 0; row < times->row_count; row++) {
        int64_t time_ms = times->numbers[row].as_long;
        if (time_ms < info->start_ms || time_ms >= info->end_ms)
            return error_set(err, ERROR_CORRUPT, "row %zu lies outside the segment's interval", row);
        if (are_sorted && row > 0 && time_ms < times->numbers[row - 1].as_long)
            return error_set(err, ERROR_CORRUPT, "row %zu is out of order", row);
    }
    return true;
}

static bool check_sketches(enum complex_type type, const struct column_values *values, struct error *err)
{
    for (size_t row = 0; row < values->row_count; row++) {
        if (values->cells[row].size > 0 && !sketch_check(type, values->cells[row], err))
            return error_wrap(err, "row %zu", row);
    }
    return true;
}

static bool check_documents(const struct slice *documents, size_t row_count, struct error *err)
{
    struct smile_tree tree = {0};
    bool ok = true;
    for (size_t row = 0; ok && row < row_count; row++)
        ok = documents[row].size == 0 || smile_parse(documents[row], &tree, err) || error_wrap(err, "row %zu", row);
    mem_free(tree.items);
    return ok;
}

static bool check_values(const struct segment_info *table, bool is_base, const struct column_schema *schema,
                         const struct column_values *values, struct error *err)
{
    if (is_base && text_equal(schema->name, TIME_COLUMN))
        return check_times(table, values, err);
    if (schema->type == COLUMN_COMPLEX)
        return check_sketches(schema->complex_type, values, err);
    if (schema->type == COLUMN_NESTED && values->nested->documents != NULL)
        return check_documents(values->nested->documents, values->row_count, err);
    return true;
}

static bool check_column(const struct segment_reader *reader, bool is_base, const struct column_info *column,
                         struct error *err)
{
    const struct segment_info *table = segment_reader_info(reader);
    bool ok = false;
    struct dictionary dictionary = {0};
    struct column_values values = {0};
    if (column->schema.type == COLUMN_STRING && !segment_read_dictionary(reader, column, &dictionary, err))
        goto out;
    if (!segment_read_rows(reader, column, 0, table->row_count, &values, err))
        goto out;
    if (!segment_check_index(reader, column, &values, err))
        goto out;
    ok = check_values(table, is_base, &column->schema, &values, err) ||
         error_wrap(err, "column \"%s\"", column->schema.name);
out:
    dictionary_free(&dictionary);
    column_values_free(&values);
    segment_release_pages(reader, column);
    return ok;
}

static bool check_table(struct segment_check *check, const struct segment_reader *reader, bool is_base,
                        struct error *err)
{
    const struct segment_info *table = segment_reader_info(reader);
    for (size_t i = 0; i < table->column_count; i++) {
        check->on_progress(check->context, (double)check->checked_bytes / (double)check->size_bytes);
        check->checked_bytes += table->columns[i].stored_bytes;
        if (check_column(reader, is_base, &table->columns[i], err))
            continue;
        if (err->kind == ERROR_CORRUPT)
            return false;
        /* Damage further on is the more useful thing to learn. */
        if (check->unread.kind == ERROR_NONE)
            check->unread = *err;
    }
    return true;
}

bool segment_check(const struct segment_reader *reader, void (*on_progress)(void *context, double fraction),
                   void *context, struct error *err)
{
    const struct segment_info *info = segment_reader_info(reader);
    struct segment_check check = {.size_bytes = info->size_bytes, .on_progress = on_progress, .context = context};
    if (!check_table(&check, reader, true, err))
        return false;
    for (size_t i = 0; i < info->projection_count; i++) {
        struct segment_reader *table = segment_reader_open_projection(reader, &info->projections[i], err);
        bool ok = table != NULL && check_table(&check, table, false, err);
        segment_reader_close(table);
        if (!ok)
            return error_wrap(err, "projection \"%s\"", info->projections[i].name);
    }
    *err = check.unread;
    return err->kind == ERROR_NONE;
}
