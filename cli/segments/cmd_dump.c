/* cmd_dump.c: a segment's rows as JSON lines, as Druid's dump-segment prints them. */
#include "cli/segments/commands.h"
#include "cli/terminal/progress_line.h"
#include "cli/terminal/screen.h"
#include "common/json_writer.h"
#include "compactor/merge/column/dump.h"

#include <stdio.h>
#include <unistd.h>

enum {
    DECODED_BYTES = 256 * 1024 * 1024, /* about how much of all columns is in memory at once */
    FLUSH_BYTES = 256 * 1024,
};

struct dumped_column {
    const struct column_info *info;
    struct buffer key; /* quoted, with its colon */
    struct dictionary dictionary;
    struct column_values values;
};

struct dump {
    const struct segment_reader *reader;
    struct dumped_column *columns;
    size_t column_count;
    struct buffer text;
    struct progress_line progress;
};

static bool add_column(struct dump *dump, const struct column_info *info, struct error *err)
{
    if (info->unsupported != NULL)
        return error_set(err, ERROR_UNSUPPORTED, "column \"%s\": %s", info->schema.name, info->unsupported);
    struct dumped_column *column = &dump->columns[dump->column_count++];
    column->info = info;
    json_write_string(&(struct json_writer){.out = &column->key}, NULL, info->schema.name);
    buffer_add_char(&column->key, ':');
    return info->schema.type != COLUMN_STRING || segment_read_dictionary(dump->reader, info, &column->dictionary, err);
}

static bool print_row(struct dump *dump, size_t row, struct error *err)
{
    for (size_t i = 0; i < dump->column_count; i++) {
        const struct dumped_column *column = &dump->columns[i];
        buffer_add_char(&dump->text, i == 0 ? '{' : ',');
        buffer_add(&dump->text, column->key.data, column->key.size);
        if (!column_put_json(&column->info->schema, &column->dictionary, &column->values, row, &dump->text, err))
            return error_wrap(err, "column \"%s\"", column->info->schema.name);
    }
    buffer_add_text(&dump->text, "}\n");
    return true;
}

static bool print_rows(struct dump *dump, size_t first, size_t count, struct error *err)
{
    for (size_t i = 0; i < dump->column_count; i++) {
        column_values_free(&dump->columns[i].values);
        if (!segment_read_rows(dump->reader, dump->columns[i].info, first, count, &dump->columns[i].values, err))
            return false;
    }
    for (size_t row = 0; row < count; row++) {
        if (!print_row(dump, row, err))
            return false;
        if (dump->text.size < FLUSH_BYTES && row + 1 < count)
            continue;
        if (!stdout_write(NULL, dump->text.data, dump->text.size, err))
            return false;
        buffer_set_size(&dump->text, 0);
        /* Rows that run down the screen are their own progress. */
        if (!isatty(STDOUT_FILENO))
            progress_line_show(&dump->progress, "dumping",
                               (double)(first + row) / (double)segment_reader_info(dump->reader)->row_count);
    }
    return true;
}

static bool print_segment(struct dump *dump, struct error *err)
{
    const struct segment_info *info = segment_reader_info(dump->reader);
    dump->columns = mem_alloc(info->column_count, sizeof *dump->columns);
    int64_t bytes = 0;
    for (size_t i = 0; i < info->column_count; i++) {
        if (!add_column(dump, &info->columns[i], err))
            return false;
        bytes += info->columns[i].values_bytes;
    }
    size_t step = info->row_count / (size_t)(bytes / DECODED_BYTES + 1) + 1;
    for (size_t first = 0; first < info->row_count; first += step) {
        if (!print_rows(dump, first, MIN_OF(step, info->row_count - first), err))
            return false;
    }
    return true;
}

bool command_dump(const struct segment_arguments *arguments, struct segment_files *files, struct error *err)
{
    struct segment_reader *reader = segment_files_open(files, arguments->segments[0], err);
    struct dump dump = {.reader = reader};
    bool ok = reader != NULL && print_segment(&dump, err);
    progress_line_end(&dump.progress);
    for (size_t i = 0; i < dump.column_count; i++) {
        buffer_free(&dump.columns[i].key);
        dictionary_free(&dump.columns[i].dictionary);
        column_values_free(&dump.columns[i].values);
    }
    mem_free(dump.columns);
    buffer_free(&dump.text);
    segment_reader_close(reader);
    return ok || error_wrap(err, "segment %s", arguments->segments[0]);
}
