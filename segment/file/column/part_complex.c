/* A complex column. By default it is a list with an item for each row. With `complexMetricCompression` the values lie
 * back to back in a compressed stream, and a second stream holds where each ends. */
#include "common/text.h"
#include "segment/file/column/pair.h"
#include "segment/file/column/part.h"
#include "segment/file/limit.h"

#include <stdio.h>

#define CELLS_SUFFIX ".__complexColumn"
#define OFFSETS_SUFFIX "_offsets" /* these two follow the suffix of the header */
#define BYTES_SUFFIX "_compressed"
#define NULLS_SUFFIX ".__nullIndex"

enum {
    COMPRESSED_FOLLOWS = 0x7F, /* in place of a list's version */
    COMPRESSED_VERSION = 0,
    HEADER_VERSION = 1,
    STREAM_VERSION = 1,
    OFFSET_BYTES = 8,
};

static bool parse_stream(struct part_input *part, struct slice base, const char *suffix, struct blocks *stream,
                         struct error *err)
{
    struct cursor in;
    uint8_t codec_id;
    enum codec codec;
    size_t block_bytes;
    size_t block_count;
    struct slice ends;
    struct slice data;
    if (!part_open_entry(part, base, suffix, &in, err) || !cursor_version(&in, STREAM_VERSION, "a stream", err) ||
        !cursor_u8(&in, &codec_id, err) || !codec_from_id(&in, codec_id, &codec, err) ||
        !cursor_count_be(&in, &block_bytes, err) || !cursor_count_be(&in, &block_count, err) ||
        !cursor_take(&in, 4 * block_count, &ends, err) || !cursor_take(&in, cursor_left(&in), &data, err))
        return false;
    *stream = blocks_of_stream(codec, ends, data);
    return block_bytes == BLOCK_MAX_BYTES || error_set(err, ERROR_CORRUPT, "a stream has blocks of %zu", block_bytes);
}

static struct short_text join_suffixes(const char *first, const char *second)
{
    struct short_text both;
    snprintf(both.text, sizeof both.text, "%s%s", first, second);
    return both;
}

bool complex_part_parse_streams(struct part_input *part, struct slice base, const char *suffix, struct error *err)
{
    struct stored_column *column = part->column;
    struct cursor in;
    column->cells.layout = CELLS_COMPRESSED;
    return part_open_entry(part, base, suffix, &in, err) &&
           cursor_version(&in, HEADER_VERSION, "a compressed column", err) &&
           cursor_count_be(&in, &column->row_count, err) &&
           parse_stream(part, base, join_suffixes(suffix, OFFSETS_SUFFIX).text, &column->cells.offsets, err) &&
           parse_stream(part, base, join_suffixes(suffix, BYTES_SUFFIX).text, &column->cells.bytes, err);
}

static bool parse_compressed_entries(struct part_input *part, const struct json *json, struct error *err)
{
    struct stored_column *column = part->column;
    struct slice base = slice_of_text(json_get_string(json, "fileNameBase", ""));
    struct cursor in;
    if (!part_parse_settings(json, column, err) || !complex_part_parse_streams(part, base, CELLS_SUFFIX, err))
        return false;
    return !json_get_bool(json, "hasNulls", false) ||
           (part_open_entry(part, base, NULLS_SUFFIX, &in, err) && cursor_sized(&in, &column->null_rows, err));
}

static bool parse_compressed(struct part_input *part, struct error *err)
{
    if (!cursor_version(&part->in, COMPRESSED_FOLLOWS, "a compressed column", err) ||
        !cursor_version(&part->in, COMPRESSED_VERSION, "a compressed column", err))
        return false;
    struct json *json = cursor_json(&part->in, err);
    bool ok = json != NULL && parse_compressed_entries(part, json, err);
    json_free(json);
    return ok;
}

static bool parse_cells(struct part_input *part, struct error *err)
{
    struct stored_column *column = part->column;
    const char *name = json_get_string(part->json, "typeName", "");
    enum complex_type type = complex_type_parse(name);
    if (type == COMPLEX_NONE)
        return error_set(err, ERROR_UNSUPPORTED, "it is of the complex type \"%s\"", name);
    column->info->schema.type = COLUMN_COMPLEX;
    column->info->schema.complex_type = type;

    uint8_t first;
    if (!cursor_peek(&part->in, &first, err))
        return false;
    if (complex_type_is_pair(type) && (type != COMPLEX_PAIR_STRING || first > 2))
        return pair_part_parse_cells(part, err);
    if (first == COMPRESSED_FOLLOWS)
        return parse_compressed(part, err);
    if (!indexed_parse(&part->in, &part->context, &column->cells.list, err))
        return false;
    column->row_count = column->cells.list.count;
    return true;
}

static bool complex_part_parse(struct part_input *part, struct error *err)
{
    if (!parse_cells(part, err))
        return false;
    const struct stored_column *column = part->column;
    size_t copied_bytes = complex_type_is_pair(column->info->schema.complex_type) ? column->cells.list.size_bytes : 0;
    column->info->values_bytes =
        (int64_t)(column->row_count * sizeof(struct slice) + column->cells.bytes.value_count + copied_bytes);
    return true;
}

/* Fills `offsets`, one more than the rows, and checks that they ascend. Only pairs store the leading 0. */
static bool read_offsets(const struct cell_array *cells, size_t first_row, size_t row_count, uint64_t *offsets,
                         struct error *err)
{
    size_t unstored = cells->layout != CELLS_PAIRS;
    size_t implied = first_row == 0 ? unstored : 0;
    offsets[0] = 0;
    if (!blocks_read_bytes(&cells->offsets, (first_row + implied - unstored) * OFFSET_BYTES,
                           (row_count + 1 - implied) * OFFSET_BYTES, offsets + implied, err))
        return false;
    for (size_t i = 0; i <= row_count; i++) {
        offsets[i] = le64toh(offsets[i]);
        if (offsets[i] > cells->bytes.value_count || (i > 0 && offsets[i] < offsets[i - 1]))
            return error_set(err, ERROR_CORRUPT, "that of row %zu is out of order or range", first_row + i);
    }
    return true;
}

static bool read_streams(const struct stored_column *column, size_t first_row, uint64_t *offsets, size_t *max_bytes,
                         struct column_values *values, struct error *err)
{
    if (!read_offsets(&column->cells, first_row, values->row_count, offsets, err))
        return error_wrap(err, "offsets");
    size_t size = offsets[values->row_count] - offsets[0];
    if (!limit_take(max_bytes, size, 1, err))
        return false;
    uint8_t *storage = values->storage = mem_resize(NULL, size, 1);
    if (!blocks_read_bytes(&column->cells.bytes, offsets[0], size, storage, err) ||
        !part_read_nulls(column, first_row, values, err))
        return false;
    for (size_t row = 0; row < values->row_count; row++) {
        bool is_null = values->nulls != NULL && values->nulls[row];
        struct slice cell = {storage + (offsets[row] - offsets[0]), offsets[row + 1] - offsets[row]};
        values->cells[row] = is_null ? (struct slice){0} : cell;
    }
    free(values->nulls);
    values->nulls = NULL;
    return true;
}

static bool complex_part_read(const struct stored_column *column, size_t first_row, size_t max_bytes,
                              struct column_values *values, struct error *err)
{
    size_t working_bytes = column->cells.layout == CELLS_LIST ? 0 : OFFSET_BYTES + sizeof(uint32_t) + 1;
    if (!limit_take(&max_bytes, values->row_count, sizeof *values->cells + working_bytes, err))
        return false;
    values->cells = mem_resize(NULL, values->row_count, sizeof *values->cells);
    bool ok;
    if (column->cells.layout == CELLS_LIST) {
        ok = indexed_get_range(&column->cells.list, first_row, values->row_count, values->cells, err);
    } else {
        uint64_t *offsets = mem_resize(NULL, values->row_count + 1, sizeof *offsets);
        ok = read_streams(column, first_row, offsets, &max_bytes, values, err);
        free(offsets);
    }
    return ok && (!complex_type_is_pair(column->info->schema.complex_type) ||
                  pair_part_convert(column, max_bytes, values, err));
}

/* A stream that is compressed as it grows, so that its plain bytes are never in memory all at once. */
struct stream_writer {
    struct compressor compressor;
    size_t done_bytes;
    struct buffer plain; /* what follows those */
    struct buffer ends;
    struct buffer data;
};

static void stream_write_full_blocks(struct stream_writer *stream)
{
    size_t rest = stream->plain.size % BLOCK_MAX_BYTES, size = stream->plain.size - rest;
    if (size == 0)
        return;
    blocks_write_stream((struct slice){(uint8_t *)stream->plain.data, size}, &stream->compressor, &stream->ends,
                        &stream->data);
    memmove(stream->plain.data, stream->plain.data + size, rest);
    buffer_set_size(&stream->plain, rest);
    stream->done_bytes += size;
}

/* Gives the entry's bytes. The header is put before the data where that lies, so that it is not in memory twice. */
static struct buffer stream_finish(struct stream_writer *stream)
{
    if (stream->plain.size > 0 || stream->done_bytes == 0)
        blocks_write_stream(slice_of_buffer(&stream->plain), &stream->compressor, &stream->ends, &stream->data);
    struct buffer header = {0}, entry = stream->data;
    put_u8(&header, STREAM_VERSION);
    put_u8(&header, stream->compressor.packing.codec);
    put_be(&header, BLOCK_MAX_BYTES, 4);
    put_be(&header, stream->ends.size / 4, 4);
    put_slice(&header, slice_of_buffer(&stream->ends));
    put_space(&entry, header.size);
    memmove(entry.data + header.size, entry.data, entry.size - header.size);
    memcpy(entry.data, header.data, header.size);
    buffer_free(&header);
    buffer_free(&stream->plain);
    buffer_free(&stream->ends);
    return entry;
}

void complex_part_write_streams(const struct part_output *part, const char *suffix, enum codec codec,
                                void (*put_cell)(const struct column_values *values, size_t row, struct buffer *out))
{
    struct buffer *header = part_add_entry(part, suffix);
    put_u8(header, HEADER_VERSION);
    put_be(header, part->values->row_count, 4);

    /* Cells are no smaller than their offsets, as a rule. */
    size_t least_bytes = part->values->row_count * OFFSET_BYTES;
    struct stream_writer offsets = {.compressor = {part_packing(part, codec), OFFSET_BYTES, .left_bytes = least_bytes},
                                    .data.pager = part->spec->pager};
    struct stream_writer bytes = {.compressor = {part_packing(part, codec), .left_bytes = least_bytes},
                                  .data.pager = part->spec->pager};
    for (size_t row = 0; row < part->values->row_count; row++) {
        put_cell(part->values, row, &bytes.plain);
        put_le(&offsets.plain, bytes.done_bytes + bytes.plain.size, OFFSET_BYTES);
        stream_write_full_blocks(&bytes);
        stream_write_full_blocks(&offsets);
    }
    *part_add_entry(part, join_suffixes(suffix, OFFSETS_SUFFIX).text) = stream_finish(&offsets);
    *part_add_entry(part, join_suffixes(suffix, BYTES_SUFFIX).text) = stream_finish(&bytes);
}

static void put_stored_cell(const struct column_values *values, size_t row, struct buffer *out)
{
    put_slice(out, values->cells[row]);
}

static void write_compressed(const struct part_output *part, struct buffer *out)
{
    bool has_nulls = part_has_nulls(part);
    struct json *json = part_new_json(NULL, part->spec);
    json_set_string(json, "fileNameBase", part->entry_name);
    json_set_bool(json, "hasNulls", has_nulls);
    put_u8(out, COMPRESSED_FOLLOWS);
    put_u8(out, COMPRESSED_VERSION);
    part_put_json(out, json);
    complex_part_write_streams(part, CELLS_SUFFIX, part->spec->complex_codec, put_stored_cell);
    if (has_nulls)
        part_put_nulls(part, part_add_entry(part, NULLS_SUFFIX));
}

static void complex_part_write(const struct part_output *part)
{
    struct json *json = json_new_object();
    json_set_string(json, "type", "complex");
    json_set_string(json, "typeName", column_type_name(part->schema));
    struct buffer *out = part_begin(part, "COMPLEX", json);
    if (complex_type_is_pair(part->schema->complex_type))
        pair_part_write_cells(part, out);
    else if (part->spec->complex_codec != CODEC_UNCOMPRESSED)
        write_compressed(part, out);
    else
        indexed_write(out, part->values->cells, part->values->row_count, false);
}

static bool is_complex_part(const struct json *json)
{
    return part_has_type(json, "complex");
}

static bool is_complex(const struct column_schema *schema)
{
    return schema->type == COLUMN_COMPLEX;
}

const struct part_kind complex_part = {
    .is_described = is_complex_part,
    .keys = (const char *const[]){"type", "typeName", NULL},
    .parse = complex_part_parse,
    .read = complex_part_read,
    .is_wanted = is_complex,
    .write = complex_part_write,
};
