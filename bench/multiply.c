/* multiply FROM TO N: writes copy N of one of bench/merge's segments. The times move on, round the segment's interval,
 * and every page gets a new name, so that the copies interleave and the largest dictionary grows with the rows. */
#include "common/arena.h"
#include "common/text.h"
#include "compactor/merge/input.h"
#include "segment/file/writer.h"

#include <stdio.h>

enum {
    SHIFT_MS = 332309,
};

struct copy {
    struct arena arena;
    struct input from;
    const struct segment_info *info;
    int number;
    uint32_t *rows; /* in the order of the new times */
    struct index_spec spec;
    struct segment_writer *writer;
};

static int64_t shifted(const struct copy *copy, int64_t time_ms)
{
    const struct segment_info *info = copy->info;
    return info->start_ms +
           (time_ms - info->start_ms + (int64_t)copy->number * SHIFT_MS) % (info->end_ms - info->start_ms);
}

/* The rows that pass the interval's end come first. */
static void order_rows(struct copy *copy, const struct column_values *times)
{
    size_t first = 0;
    while (first < times->row_count && shifted(copy, times->numbers[first].as_long) >= times->numbers[first].as_long)
        first++;
    copy->rows = arena_alloc(&copy->arena, times->row_count, sizeof *copy->rows);
    for (size_t i = 0; i < times->row_count; i++)
        copy->rows[i] = (uint32_t)((first + i) % times->row_count);
}

/* A tab sorts below every character of a name, so the dictionary keeps its order. */
static void rename_values(struct copy *copy, struct dictionary *dictionary)
{
    for (struct slice *value = dictionary->values; value < dictionary->values + dictionary->count; value++)
        *value = slice_of_text(
            arena_printf(&copy->arena, "%.*s\t%d", (int)value->size, (const char *)value->data, copy->number));
}

static bool copy_column(struct copy *copy, const struct column_schema *schema, struct error *err)
{
    struct vector old;
    if (!input_read(&copy->from, schema->name, input_all_rows(&copy->from), &old, err)) {
        vector_free(&old);
        return false;
    }
    if (text_equal(schema->name, TIME_COLUMN)) {
        order_rows(copy, &old.values);
        for (size_t row = 0; row < old.values.row_count; row++)
            old.values.numbers[row].as_long = shifted(copy, old.values.numbers[row].as_long);
    } else if (text_equal(schema->name, "page")) {
        rename_values(copy, &old.dictionary);
    }
    struct vector moved = vector_gather(&old, copy->rows, old.values.row_count);
    struct encoded_column *encoded =
        column_encode(schema, moved.type == COLUMN_STRING ? &moved.dictionary : NULL, &moved.values, &copy->spec, err);
    bool ok = encoded != NULL && segment_writer_add(copy->writer, encoded, err);
    encoded_column_free(encoded);
    vector_free(&moved);
    vector_free(&old);
    return ok;
}

/* __time is the first column, and all others are dimensions. */
static bool copy_segment(struct copy *copy, const char *to, struct error *err)
{
    const struct segment_info *info = copy->info = segment_reader_info(copy->from.reader);
    const char **names = arena_alloc(&copy->arena, info->column_count, sizeof *names);
    copy->from.row_count = info->row_count;
    if (!index_spec_parse(NULL, &copy->spec, err) || (copy->writer = segment_writer_new(to, &copy->spec, err)) == NULL)
        return false;
    for (size_t i = 0; i < info->column_count; i++) {
        names[i] = info->columns[i].schema.name;
        if (!copy_column(copy, &info->columns[i].schema, err))
            return false;
    }
    int64_t size_bytes;
    return segment_writer_finish(copy->writer, names + 1, info->column_count - 1, info->start_ms, info->end_ms,
                                 info->metadata, &size_bytes, err);
}

int main(int argc, char **argv)
{
    int64_t number;
    if (argc != 4 || !text_to_int64(argv[3], &number) || number < 1 || number > 99) {
        fputs("usage: multiply FROM TO N, with N from 1 to 99\n", stderr);
        return 2;
    }
    struct error err;
    struct copy copy = {.from = {.id = argv[1], .reader = segment_reader_open(argv[1], INT32_MAX, &err)},
                        .number = (int)number};
    bool ok = copy.from.reader != NULL && copy_segment(&copy, argv[2], &err);
    if (!ok)
        fprintf(stderr, "multiply: %s\n", err.message);
    segment_writer_free(copy.writer);
    segment_reader_close(copy.from.reader);
    arena_free(&copy.arena);
    return ok ? 0 : 1;
}
