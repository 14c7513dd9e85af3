#include "segment/file/column/cell_streams.h"

#include "common/pager.h"
#include "common/pool.h"
#include "common/text.h"
#include "segment/file/limit.h"

#include <stdio.h>

#define OFFSETS_SUFFIX "_offsets" /* these two follow the suffix of the header */
#define BYTES_SUFFIX "_compressed"

enum {
    HEADER_VERSION = 1,
    STREAM_VERSION = 1,
    OFFSET_BYTES = 8,
    PIECE_BYTES = COMPRESSOR_BLOCKS_PER_CHOICE * BLOCK_MAX_BYTES, /* of a stream, which one thread compresses */
    PREFETCH_ROWS = 16,
    PREFETCH_BYTES = 512,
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
        !cursor_take(&in, STREAM_END_BYTES * block_count, &ends, err) ||
        !cursor_take(&in, cursor_left(&in), &data, err))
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

bool cell_streams_parse(struct part_input *part, struct slice base, const char *suffix, struct error *err)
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

static bool read_cells(const struct stored_column *column, size_t first_row, uint64_t *offsets, size_t *max_bytes,
                       struct column_values *values, struct error *err)
{
    if (!read_offsets(&column->cells, first_row, values->row_count, offsets, err))
        return error_wrap(err, "offsets");
    size_t size = offsets[values->row_count] - offsets[0];
    if (!limit_take(max_bytes, size, 1, err))
        return false;
    uint8_t *storage = values->storage = paged_piece(size);
    if (!blocks_read_bytes(&column->cells.bytes, offsets[0], size, storage, err) ||
        !part_read_nulls(column, first_row, values, err))
        return false;
    for (size_t row = 0; row < values->row_count; row++) {
        bool is_null = values->nulls != NULL && values->nulls[row];
        struct slice cell = {storage + (offsets[row] - offsets[0]), offsets[row + 1] - offsets[row]};
        values->cells[row] = is_null ? (struct slice){0} : cell;
    }
    mem_free(values->nulls);
    values->nulls = NULL;
    return true;
}

bool cell_streams_read(const struct stored_column *column, size_t first_row, size_t *max_bytes,
                       struct column_values *values, struct error *err)
{
    if (!limit_take(max_bytes, values->row_count, OFFSET_BYTES + sizeof(uint32_t) + 1, err))
        return false;
    uint64_t *offsets = mem_resize(NULL, values->row_count + 1, sizeof *offsets);
    bool ok = read_cells(column, first_row, offsets, max_bytes, values, err);
    mem_free(offsets);
    return ok;
}

/* Some blocks of a stream, which are compressed as they fill. Their plain bytes are never in memory all at once. */
struct piece_writer {
    struct compressor compressor;
    struct buffer *ends; /* within the piece */
    struct buffer *data;
    size_t size; /* of the block so far */
    uint8_t block[BLOCK_MAX_BYTES];
};

static void end_block(struct piece_writer *piece)
{
    blocks_write_stream((struct slice){piece->block, piece->size}, &piece->compressor, piece->ends, piece->data);
    piece->size = 0;
    /* Room that is made at once spares the buffer being copied as it grows. */
    size_t left_blocks = piece->compressor.left_bytes / BLOCK_MAX_BYTES;
    if (piece->ends->size == STREAM_END_BYTES && left_blocks > 0)
        buffer_grow(piece->data,
                    (piece->data->size + piece->data->size / 8) * left_blocks + 2 * (size_t)BLOCK_MAX_BYTES);
}

/* A full block is ended only when more follows, so that the caller always has one to end. */
static inline void add_to_piece(struct piece_writer *piece, struct slice bytes)
{
    for (size_t done = 0, size; done < bytes.size; done += size) {
        if (piece->size == BLOCK_MAX_BYTES)
            end_block(piece);
        size = MIN_OF(bytes.size - done, BLOCK_MAX_BYTES - piece->size);
        memcpy(piece->block + piece->size, bytes.data + done, size);
        piece->size += size;
    }
}

/* Takes the pieces, and frees the ends of each. */
static void add_stream(const struct part_output *part, const char *suffix, enum codec codec, struct buffer *ends,
                       struct buffer *pieces, size_t piece_count)
{
    size_t block_count = 0;
    for (size_t i = 0; i < piece_count; i++)
        block_count += ends[i].size / STREAM_END_BYTES;
    struct buffer *out = part_add_entry(part, suffix);
    put_u8(out, STREAM_VERSION);
    put_u8(out, codec);
    put_be(out, BLOCK_MAX_BYTES, 4);
    put_be(out, block_count, 4);
    for (size_t i = 0, start = 0; i < piece_count; start += pieces[i++].size) {
        for (size_t at = 0; at < ends[i].size; at += STREAM_END_BYTES)
            put_le(out, start + load_le((const uint8_t *)ends[i].data + at, STREAM_END_BYTES), STREAM_END_BYTES);
        buffer_free(&ends[i]);
    }
    part_last_entry(part)->pieces = pieces;
    part_last_entry(part)->piece_count = piece_count;
}

struct piece_start {
    size_t row;
    size_t skipped_bytes; /* of its cell */
};

struct cell_writing {
    const struct part_output *part;
    enum codec codec;
    struct cell_source source;
    size_t size; /* of all the cells */
    struct {
        struct piece_start *items;
        size_t count;
        size_t capacity;
    } starts;
    struct buffer *ends; /* these two for each piece */
    struct buffer *pieces;
};

static struct slice cell_of(const struct cell_writing *writing, size_t row, struct buffer *scratch)
{
    struct slice cell = writing->source.cells != NULL ? writing->source.cells[row] : (struct slice){0};
    if (cell.data != NULL || writing->source.put_other == NULL)
        return cell;
    buffer_set_size(scratch, 0);
    writing->source.put_other(writing->part->values, row, scratch);
    return slice_of_buffer(scratch);
}

/* Also finds where the pieces of the cells start. */
static void write_offsets(struct cell_writing *writing, const char *suffix)
{
    const struct part_output *part = writing->part;
    size_t row_count = part->values->row_count;
    struct buffer ends = {0}, scratch = {0};
    struct piece_writer piece = {
        .compressor = {part_packing(part, writing->codec, &part->earlier->cells.offsets), OFFSET_BYTES,
                       .left_bytes = row_count * OFFSET_BYTES},
        .ends = &ends,
        .data = mem_copy(&(struct buffer){.pager = part->spec->pager}, 1, sizeof(struct buffer)),
    };
    LIST_PUSH(&writing->starts);
    for (size_t row = 0; row < row_count; row++) {
        size_t start = writing->size;
        writing->size += cell_of(writing, row, &scratch).size;
        for (size_t next; (next = writing->starts.count * PIECE_BYTES) < writing->size;)
            *LIST_PUSH(&writing->starts) = (struct piece_start){row, next - start};
        uint8_t offset[OFFSET_BYTES];
        store_le(offset, writing->size, OFFSET_BYTES);
        add_to_piece(&piece, (struct slice){offset, OFFSET_BYTES});
    }
    end_block(&piece);
    buffer_free(&scratch);
    add_stream(part, suffix, writing->codec, &ends, piece.data, 1);
}

/* The cells of merged rows lie scattered over the inputs, and most are a few lines of the cache long. */
static void prefetch_cell(struct slice cell)
{
    for (size_t at = 0; at < MIN_OF(cell.size, PREFETCH_BYTES); at += 64)
        __builtin_prefetch(cell.data + at);
}

static bool write_piece(void *context, size_t index, struct error *err)
{
    (void)err;
    const struct cell_writing *writing = context;
    const struct part_output *part = writing->part;
    size_t left_bytes = MIN_OF(writing->size - index * PIECE_BYTES, (size_t)PIECE_BYTES);
    struct piece_writer piece = {.compressor = {part_packing(part, writing->codec, &part->earlier->cells.bytes),
                                                .left_bytes = left_bytes,
                                                .block_number = index * COMPRESSOR_BLOCKS_PER_CHOICE},
                                 .ends = &writing->ends[index],
                                 .data = &writing->pieces[index]};
    piece.data->pager = part->spec->pager;
    struct buffer scratch = {0};
    for (struct piece_start at = writing->starts.items[index]; left_bytes > 0;
         at = (struct piece_start){at.row + 1, 0}) {
        if (writing->source.cells != NULL && at.row + PREFETCH_ROWS < part->values->row_count)
            prefetch_cell(writing->source.cells[at.row + PREFETCH_ROWS]);
        struct slice cell = cell_of(writing, at.row, &scratch);
        if (cell.data == NULL)
            continue;
        size_t size = MIN_OF(cell.size - at.skipped_bytes, left_bytes);
        add_to_piece(&piece, (struct slice){cell.data + at.skipped_bytes, size});
        left_bytes -= size;
    }
    end_block(&piece);
    buffer_free(&scratch);
    return true;
}

void cell_streams_write(const struct part_output *part, const char *suffix, enum codec codec, struct cell_source source)
{
    struct buffer *header = part_add_entry(part, suffix);
    put_u8(header, HEADER_VERSION);
    put_be(header, part->values->row_count, 4);

    struct cell_writing writing = {part, codec, .source = source};
    write_offsets(&writing, join_suffixes(suffix, OFFSETS_SUFFIX).text);
    size_t count = writing.starts.count;
    writing.ends = mem_alloc(count, sizeof *writing.ends);
    writing.pieces = mem_alloc(count, sizeof *writing.pieces);
    struct error never;
    pool_for_each(count, write_piece, &writing, &never);
    add_stream(part, join_suffixes(suffix, BYTES_SUFFIX).text, codec, writing.ends, writing.pieces, count);
    mem_free(writing.ends);
    mem_free(writing.starts.items);
}
