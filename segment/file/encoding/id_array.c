#include "segment/file/encoding/id_array.h"

#include "common/cpu.h"
#include "common/pager.h"
#include "segment/file/limit.h"

enum {
    VERSION_PLAIN = 0,
    VERSION_PLAIN_LISTS = 1,
    VERSION_COMPRESSED = 2,
    VERSION_COMPRESSED_LISTS_OLD = 2,
    VERSION_COMPRESSED_LISTS = 3,
    MAX_WIDTH = 4, /* plain ids are padded, so that Druid can load the last one at this width */
};

static bool parse_width(struct cursor *in, struct blocks *ids, struct error *err)
{
    uint8_t width;
    if (!cursor_u8(in, &width, err))
        return false;
    ids->value_bits = 8 * (size_t)width;
    return (width >= 1 && width <= MAX_WIDTH) || cursor_fail(in, err, "ids can't be %u bytes wide", width);
}

static bool parse_plain(struct cursor *in, struct id_array *array, struct error *err)
{
    bool has_lists = array->layout == IDS_PLAIN_LISTS;
    size_t size;
    struct cursor body;
    if (!cursor_version(in, has_lists ? VERSION_PLAIN_LISTS : VERSION_PLAIN, "an id array", err) ||
        !parse_width(in, &array->ids, err) || !cursor_count_be(in, &size, err) || !cursor_split(in, size, &body, err))
        return false;
    array->offsets = (struct blocks){.value_bits = 32, .codec = CODEC_NONE};
    if (has_lists &&
        (!cursor_count_be(&body, &array->offsets.value_count, err) || !blocks_parse(&body, NULL, &array->offsets, err)))
        return false;

    size_t width = array->ids.value_bits / 8;
    if (cursor_left(&body) < MAX_WIDTH - width)
        return cursor_fail(&body, err, "an id array lacks its padding");
    array->ids.codec = CODEC_NONE;
    array->ids.value_count = (cursor_left(&body) - (MAX_WIDTH - width)) / width;
    array->row_count = has_lists ? array->offsets.value_count : array->ids.value_count;
    return blocks_parse(&body, NULL, &array->ids, err);
}

static bool parse_compressed(struct cursor *in, const struct parse_context *context, bool has_width, struct blocks *ids,
                             struct error *err)
{
    uint8_t codec_id;
    ids->value_bits = 32;
    if (!cursor_version(in, VERSION_COMPRESSED, "a compressed id array", err) ||
        (has_width && !parse_width(in, ids, err)) || !cursor_count_be(in, &ids->value_count, err) ||
        !cursor_count_be(in, &ids->values_per_block, err) || !cursor_u8(in, &codec_id, err) ||
        !codec_from_id(in, codec_id, &ids->codec, err))
        return false;
    if (ids->codec == CODEC_NONE)
        return cursor_fail(in, err, "a compressed id array has no blocks");
    return blocks_parse(in, context, ids, err);
}

static bool parse_compressed_lists(struct cursor *in, const struct parse_context *context, struct id_array *array,
                                   struct error *err)
{
    bool is_old = array->layout == IDS_COMPRESSED_LISTS_OLD;
    if (!cursor_version(in, is_old ? VERSION_COMPRESSED_LISTS_OLD : VERSION_COMPRESSED_LISTS, "a multi-value array",
                        err) ||
        !parse_compressed(in, context, is_old, &array->offsets, err))
        return false;
    if (array->offsets.value_count == 0)
        return cursor_fail(in, err, "a multi-value array has no offsets");
    array->row_count = array->offsets.value_count - 1;
    return parse_compressed(in, context, true, &array->ids, err);
}

bool id_array_parse(struct cursor *in, const struct parse_context *context, enum id_layout layout,
                    struct id_array *array, struct error *err)
{
    *array = (struct id_array){.layout = layout};
    if (layout == IDS_PLAIN || layout == IDS_PLAIN_LISTS)
        return parse_plain(in, array, err);
    if (layout != IDS_COMPRESSED)
        return parse_compressed_lists(in, context, array, err);
    if (!parse_compressed(in, context, true, &array->ids, err))
        return false;
    array->row_count = array->ids.value_count;
    return true;
}

struct id_decoder {
    size_t width;
    bool is_big_endian;
    uint32_t *out;
    uint32_t greatest; /* that is allowed, which is below 2^31 */
    uint32_t excess;   /* has its top bit set once an id was greater */
};

/* Inlined with a constant width and byte order. */
static inline __attribute__((always_inline)) void widen_span(struct id_decoder *decoder, const struct block_span *span,
                                                             size_t width, bool is_big_endian)
{
    const uint8_t *in = span->block + span->first * width;
    uint32_t *out = decoder->out + span->done, greatest = decoder->greatest, excess = 0;
#pragma omp simd reduction(| : excess)
    for (size_t i = 0; i < span->count; i++) {
        uint32_t id = 0;
#pragma GCC unroll 4
        for (size_t byte = 0; byte < width; byte++)
            id |= (uint32_t)in[i * width + byte] << 8 * (is_big_endian ? width - 1 - byte : byte);
        out[i] = id;
        excess |= id | (greatest - id);
    }
    decoder->excess |= excess;
}

static inline __attribute__((always_inline)) void widen_in_order(struct id_decoder *decoder,
                                                                 const struct block_span *span, bool is_big_endian)
{
    if (decoder->width == 1)
        widen_span(decoder, span, 1, is_big_endian);
    else if (decoder->width == 2)
        widen_span(decoder, span, 2, is_big_endian);
    else if (decoder->width == 3)
        widen_span(decoder, span, 3, is_big_endian);
    else
        widen_span(decoder, span, 4, is_big_endian);
}

VECTORIZED(decode_ids, (void *context, const struct block_span *span), (context, span))
{
    struct id_decoder *decoder = context;
    if (decoder->is_big_endian)
        widen_in_order(decoder, span, true);
    else
        widen_in_order(decoder, span, false);
}

/* Reads numbers that must be below `limit`. */
static bool read_below(const struct blocks *blocks, size_t first, size_t count, size_t limit, uint32_t *out,
                       struct error *err)
{
    struct id_decoder decoder = {.width = blocks->value_bits / 8,
                                 .is_big_endian = blocks->codec == CODEC_NONE,
                                 .greatest = (uint32_t)MIN_OF(limit, (size_t)INT32_MAX + 1) - 1};
    decoder.out = out;
    if (!blocks_read(blocks, first, count, decode_ids, &decoder, err))
        return false;
    for (size_t i = 0; decoder.excess > INT32_MAX && i < count; i++)
        if (out[i] >= limit)
            return error_set(err, ERROR_CORRUPT, "found %u, but all must be below %zu", out[i], limit);
    return true;
}

/* Plain lists store where each ends, in bytes. The others store where each starts, and the last one's end, in ids. */
static bool read_raw_offsets(const struct id_array *array, size_t first_row, size_t row_count, uint32_t *offsets,
                             struct error *err)
{
    if (array->layout != IDS_PLAIN_LISTS)
        return read_below(&array->offsets, first_row, row_count + 1, array->ids.value_count + 1, offsets, err);
    size_t implied = first_row == 0;
    offsets[0] = 0;
    if (!read_below(&array->offsets, first_row + implied - 1, row_count + 1 - implied, array->ids.data.size + 1,
                    offsets + implied, err))
        return false;
    for (size_t i = 0; i <= row_count; i++)
        offsets[i] /= (uint32_t)(array->ids.value_bits / 8);
    return true;
}

static bool read_offsets(const struct id_array *array, size_t first_row, struct column_values *values, size_t *first_id,
                         struct error *err)
{
    uint32_t *offsets = values->offsets = mem_resize(NULL, values->row_count + 1, sizeof *offsets);
    if (!read_raw_offsets(array, first_row, values->row_count, offsets, err))
        return false;
    for (size_t i = 0; i < values->row_count; i++) {
        if (offsets[i] > offsets[i + 1])
            return error_set(err, ERROR_CORRUPT, "row %zu ends before it starts", first_row + i);
    }
    *first_id = offsets[0];
    for (size_t i = 0; i <= values->row_count; i++)
        offsets[i] -= (uint32_t)*first_id;
    return true;
}

bool id_array_read(const struct id_array *array, size_t first_row, uint32_t cardinality, size_t max_bytes,
                   struct column_values *values, struct error *err)
{
    size_t first_id = first_row;
    if (id_layout_has_lists(array->layout) && (!limit_take(&max_bytes, values->row_count, sizeof(uint32_t), err) ||
                                               !read_offsets(array, first_row, values, &first_id, err)))
        return error_wrap(err, "list offsets");
    size_t count = column_values_id_count(values);
    if (!limit_take(&max_bytes, count, sizeof(uint32_t), err))
        return false;
    values->ids = (values->offsets != NULL ? paged_resize : mem_resize)(NULL, count, sizeof *values->ids);
    return read_below(&array->ids, first_id, count, cardinality, values->ids, err) || error_wrap(err, "ids");
}

struct id_encoder {
    const uint32_t *ids;
    size_t width;
};

/* Inlined with a constant width. */
static inline __attribute__((always_inline)) void narrow(const uint32_t *ids, size_t count, size_t width,
                                                         uint8_t *block)
{
#pragma omp simd
    for (size_t i = 0; i < count; i++) {
#pragma GCC unroll 4
        for (size_t byte = 0; byte < width; byte++)
            block[i * width + byte] = (uint8_t)(ids[i] >> 8 * byte);
    }
}

VECTORIZED(encode_little_endian, (const void *context, size_t first, size_t count, uint8_t *block),
           (context, first, count, block))
{
    const struct id_encoder encoder = *(const struct id_encoder *)context;
    if (encoder.width == 1) {
        narrow(encoder.ids + first, count, 1, block);
    } else if (encoder.width == 2) {
        narrow(encoder.ids + first, count, 2, block);
    } else {
        /* Each id is stored at full width, and the next one overwrites what is too much. */
        for (size_t i = 0; i < count; i++)
            store_le(block + i * encoder.width, encoder.ids[first + i], MAX_WIDTH);
    }
}

static void encode_big_endian(const void *context, size_t first, size_t count, uint8_t *block)
{
    const struct id_encoder encoder = *(const struct id_encoder *)context;
    for (size_t i = 0; i < count; i++)
        store_be(block + i * encoder.width, encoder.ids[first + i] << 8 * (MAX_WIDTH - encoder.width), MAX_WIDTH);
}

static void write_plain(const struct column_values *values, size_t width, struct buffer *out)
{
    put_u8(out, values->offsets == NULL ? VERSION_PLAIN : VERSION_PLAIN_LISTS);
    put_u8(out, (unsigned)width);
    size_t size_at = put_size_begin(out);
    if (values->offsets != NULL) {
        put_be(out, values->row_count, 4);
        for (size_t row = 0; row < values->row_count; row++)
            put_be(out, values->offsets[row + 1] * width, 4);
    }
    struct block_source source = {
        .value_count = column_values_id_count(values),
        .value_bits = 8 * width,
        .padding_bytes = MAX_WIDTH - width,
        .encode = encode_big_endian,
        .context = &(struct id_encoder){values->ids, width},
    };
    blocks_write(&source, (struct packing){.codec = CODEC_NONE}, out);
    put_size_end(out, size_at);
}

/* All of a compressed array that follows its version and width. */
static void write_blocks(const uint32_t *ids, size_t count, size_t width, struct packing packing, struct buffer *out)
{
    struct block_source source = {
        .value_count = count,
        .value_bits = 8 * width,
        .encode = encode_little_endian,
        .context = &(struct id_encoder){ids, width},
    };
    put_be(out, count, 4);
    put_be(out, blocks_values_per_block(&source), 4);
    put_u8(out, packing.codec);
    blocks_write(&source, packing, out);
}

void id_array_write(const struct column_values *values, uint32_t cardinality, struct packing packing,
                    struct buffer *out)
{
    size_t width = 1;
    while (width < MAX_WIDTH && (cardinality - 1) >> 8 * width != 0)
        width++;
    if (packing.codec == CODEC_UNCOMPRESSED) {
        write_plain(values, width, out);
        return;
    }
    if (values->offsets != NULL) {
        put_u8(out, VERSION_COMPRESSED_LISTS);
        put_u8(out, VERSION_COMPRESSED);
        write_blocks(values->offsets, values->row_count + 1, MAX_WIDTH, packing, out);
    }
    put_u8(out, VERSION_COMPRESSED);
    put_u8(out, (unsigned)width);
    write_blocks(values->ids, column_values_id_count(values), width, packing, out);
}
