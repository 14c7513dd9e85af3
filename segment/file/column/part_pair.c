/* The pairs of first and last aggregators. Numbers are always in format 3: two LZ4 streams, of offsets and of cells,
 * with times as distances from a base. Strings are in a list by default, which can't tell "" from null; so a column
 * that holds "" is written in format 3 too. */
#include "segment/file/column/pair.h"
#include "segment/file/column/part.h"
#include "segment/file/limit.h"

#define EMPTY_TEXT_SIZE UINT32_MAX

enum {
    FORMAT_VERSION = 3,
    FLAG_SHORT_TIMES = 0x80,
    MAX_GROWTH_BYTES = 16, /* from a stored cell to one of pair.h */
};

static bool parse_stream(struct cursor *in, struct blocks *stream, struct error *err)
{
    size_t size;
    struct cursor body;
    struct cursor starts;
    struct slice ends;
    struct slice data;
    if (!cursor_count_le(in, &size, err) || !cursor_split(in, size, &body, err) ||
        !cursor_count_le(&body, &size, err) || !cursor_split(&body, size, &starts, err))
        return false;
    /* After the leading 0, each block's start is the end of the one before. A stream of nothing lacks even that. */
    if (!cursor_take(&starts, MIN_OF(size, 4), &ends, err) || !cursor_take(&starts, cursor_left(&starts), &ends, err) ||
        !cursor_count_le(&body, &size, err) || !cursor_take(&body, size, &data, err))
        return false;
    *stream = blocks_of_stream(CODEC_LZ4, ends, data);
    return true;
}

/* The number of rows is stored nowhere in the column, so it keeps that of __time. */
bool pair_part_parse_cells(struct part_input *part, struct error *err)
{
    struct cell_array *cells = &part->column->cells;
    uint8_t version;
    uint64_t flags;
    if (!cursor_u8(&part->in, &version, err))
        return false;
    if (version != FORMAT_VERSION)
        return error_set(err, ERROR_UNSUPPORTED, "its pairs are in format %u", version);
    if (!cursor_le(&part->in, 3, &flags, err) || !cursor_le(&part->in, 8, &cells->base_time_ms, err))
        return false;
    cells->layout = CELLS_PAIRS;
    cells->time_bytes = flags & FLAG_SHORT_TIMES ? 4 : 8;
    return parse_stream(&part->in, &cells->offsets, err) && parse_stream(&part->in, &cells->bytes, err);
}

static bool parse_listed_pair(struct cursor *in, struct pair *pair, struct error *err)
{
    uint64_t time_ms;
    if (!cursor_be(in, 8, &time_ms, err) || !cursor_sized(in, &pair->text, err))
        return false;
    pair->time_ms = (int64_t)time_ms;
    pair->is_null = pair->text.size == 0;
    return true;
}

static bool parse_text(struct cursor *in, struct pair *pair, struct error *err)
{
    uint64_t size;
    if (!cursor_le(in, 4, &size, err))
        return false;
    pair->is_null = size == 0;
    return cursor_take(in, size == EMPTY_TEXT_SIZE ? 0 : size, &pair->text, err);
}

static bool parse_number(struct cursor *in, enum complex_type type, struct pair *pair, struct error *err)
{
    uint8_t is_null;
    if (!cursor_u8(in, &is_null, err))
        return false;
    pair->is_null = is_null;
    if (is_null)
        return true;
    if (!cursor_le(in, type == COMPLEX_PAIR_FLOAT ? 4 : 8, &pair->number.bits, err))
        return false;
    if (type == COMPLEX_PAIR_FLOAT)
        pair->number.as_double = float_from_bits(pair->number.bits);
    return true;
}

static bool parse_pair(const struct stored_column *column, struct slice cell, struct pair *pair, struct error *err)
{
    enum complex_type type = column->info->schema.complex_type;
    struct cursor in = cursor_over(cell);
    if (column->cells.layout == CELLS_LIST)
        return parse_listed_pair(&in, pair, err);
    uint64_t distance;
    if (!cursor_le(&in, column->cells.time_bytes, &distance, err))
        return false;
    if (column->cells.time_bytes == 4)
        distance = (uint64_t)(int32_t)distance;
    pair->time_ms = (int64_t)(column->cells.base_time_ms + distance);
    return type == COMPLEX_PAIR_STRING ? parse_text(&in, pair, err) : parse_number(&in, type, pair, err);
}

/* Packs the pairs back to back into `packed`, and leaves only the size of each in its cell. */
static bool pack_cells(const struct stored_column *column, struct column_values *values, struct buffer *packed,
                       struct error *err)
{
    for (size_t row = 0; row < values->row_count; row++) {
        struct slice *cell = &values->cells[row];
        struct pair pair = {0};
        size_t start = packed->size;
        if (cell->size > 0) {
            if (!parse_pair(column, *cell, &pair, err))
                return error_wrap(err, "a pair");
            pair_pack(column->info->schema.complex_type, &pair, packed);
        }
        *cell = (struct slice){.size = packed->size - start};
    }
    return true;
}

bool pair_part_convert(const struct stored_column *column, size_t max_bytes, struct column_values *values,
                       struct error *err)
{
    size_t size = 0;
    for (size_t row = 0; row < values->row_count; row++)
        size += values->cells[row].size + MAX_GROWTH_BYTES;
    if (!limit_take(&max_bytes, size, 1, err))
        return false;
    struct buffer packed = {0};
    bool ok = pack_cells(column, values, &packed, err);
    mem_free(values->storage);
    const uint8_t *at = values->storage = buffer_take(&packed);
    for (size_t row = 0; ok && row < values->row_count; at += values->cells[row++].size)
        values->cells[row].data = values->cells[row].size == 0 ? NULL : at;
    return ok;
}

struct pair_survey {
    int64_t least_ms;
    int64_t greatest_ms;
    bool has_empty_text;
};

static struct pair_survey survey_pairs(enum complex_type type, const struct column_values *values)
{
    struct pair_survey survey = {.least_ms = INT64_MAX, .greatest_ms = INT64_MIN};
    for (size_t row = 0; row < values->row_count; row++) {
        if (values->cells[row].data == NULL)
            continue;
        struct pair pair = pair_unpack(type, values->cells[row]);
        survey.least_ms = MIN_OF(survey.least_ms, pair.time_ms);
        survey.greatest_ms = MAX_OF(survey.greatest_ms, pair.time_ms);
        survey.has_empty_text |= type == COMPLEX_PAIR_STRING && !pair.is_null && pair.text.size == 0;
    }
    return survey;
}

static void write_list(const struct column_values *values, struct buffer *out)
{
    struct indexed_writer list = indexed_begin(out, values->row_count, false);
    for (size_t row = 0; row < values->row_count; row++) {
        bool is_null = values->cells[row].data == NULL;
        indexed_open_item(&list, is_null);
        if (!is_null) {
            struct pair pair = pair_unpack(COMPLEX_PAIR_STRING, values->cells[row]);
            put_be(out, (uint64_t)pair.time_ms, 8);
            put_be(out, pair.text.size, 4);
            put_slice(out, pair.text);
        }
        indexed_close_item(&list);
    }
    indexed_end(&list);
}

static void write_value(enum complex_type type, const struct pair *pair, struct buffer *out)
{
    if (type == COMPLEX_PAIR_STRING) {
        put_le(out, !pair->is_null && pair->text.size == 0 ? EMPTY_TEXT_SIZE : pair->text.size, 4);
        put_slice(out, pair->text);
        return;
    }
    put_u8(out, pair->is_null);
    if (!pair->is_null && type == COMPLEX_PAIR_FLOAT)
        put_le(out, float_to_bits(pair->number.as_double), 4);
    else if (!pair->is_null)
        put_le(out, pair->number.bits, 8);
}

/* Frees `plain`. */
static void write_stream(const struct part_output *part, struct buffer *plain, struct buffer *out)
{
    struct buffer starts = {0};
    struct buffer data = {0};
    put_le(&starts, 0, 4);
    struct compressor compressor = {part_packing(part, CODEC_LZ4, NULL), .left_bytes = plain->size};
    blocks_write_stream(slice_of_buffer(plain), &compressor, &starts, &data);
    buffer_free(plain);
    put_le(out, 4 + starts.size + 4 + data.size, 4);
    put_le(out, starts.size, 4);
    put_slice(out, slice_of_buffer(&starts));
    put_le(out, data.size, 4);
    put_slice(out, slice_of_buffer(&data));
    buffer_free(&starts);
    buffer_free(&data);
}

void pair_part_write_cells(const struct part_output *part, struct buffer *out)
{
    enum complex_type type = part->schema->complex_type;
    const struct column_values *values = part->values;
    struct pair_survey survey = survey_pairs(type, values);
    if (type == COMPLEX_PAIR_STRING && !survey.has_empty_text) {
        write_list(values, out);
        return;
    }
    bool has_short_times = (uint64_t)survey.greatest_ms - (uint64_t)survey.least_ms <= INT32_MAX;
    uint64_t base_ms = has_short_times ? (uint64_t)survey.least_ms : 0;
    struct buffer offsets = {0};
    struct buffer cells = {0};
    put_le(&offsets, 0, 8);
    for (size_t row = 0; row < values->row_count; row++) {
        if (values->cells[row].data != NULL) {
            struct pair pair = pair_unpack(type, values->cells[row]);
            put_le(&cells, (uint64_t)pair.time_ms - base_ms, has_short_times ? 4 : 8);
            write_value(type, &pair, &cells);
        }
        put_le(&offsets, cells.size, 8);
    }
    put_u8(out, FORMAT_VERSION);
    put_le(out, has_short_times ? FLAG_SHORT_TIMES : 0, 3);
    put_le(out, base_ms, 8);
    write_stream(part, &offsets, out);
    write_stream(part, &cells, out);
}
