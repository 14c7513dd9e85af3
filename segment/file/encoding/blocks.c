#include "segment/file/encoding/blocks.h"

#include "common/pool.h"

enum {
    THREAD_BYTES = 64 * BLOCK_MAX_BYTES, /* of a stream: worth waking a thread for */
};

static size_t bytes_for(size_t value_count, size_t value_bits)
{
    return (value_count * value_bits + 7) / 8;
}

static size_t blocks_for(size_t value_count, size_t values_per_block)
{
    return (value_count + values_per_block - 1) / values_per_block;
}

bool blocks_parse(struct cursor *in, const struct parse_context *context, struct blocks *blocks, struct error *err)
{
    if (blocks->codec == CODEC_NONE)
        return cursor_take(in, bytes_for(blocks->value_count, blocks->value_bits), &blocks->data, err);
    if (blocks->values_per_block == 0 || bytes_for(blocks->values_per_block, blocks->value_bits) > BLOCK_MAX_BYTES)
        return cursor_fail(in, err, "a block can't hold %zu values of %zu bits", blocks->values_per_block,
                           blocks->value_bits);
    if (!indexed_parse(in, context, &blocks->list, err))
        return false;
    if (blocks->list.count < blocks_for(blocks->value_count, blocks->values_per_block))
        return cursor_fail(in, err, "%zu blocks are too few for %zu values", blocks->list.count, blocks->value_count);
    return true;
}

struct blocks blocks_of_stream(enum codec codec, struct slice ends, struct slice data)
{
    return (struct blocks){
        .value_count = ends.size / STREAM_END_BYTES * BLOCK_MAX_BYTES,
        .value_bits = 8,
        .values_per_block = BLOCK_MAX_BYTES,
        .codec = codec == CODEC_NONE ? CODEC_UNCOMPRESSED : codec,
        .stream_ends = ends.data,
        .data = data,
    };
}

static bool find_block(const struct blocks *blocks, size_t index, struct slice *block, struct error *err)
{
    if (blocks->stream_ends == NULL) {
        return indexed_get(&blocks->list, index, block, err) &&
               (block->data != NULL || error_set(err, ERROR_CORRUPT, "it is null"));
    }
    const uint8_t *end_at = blocks->stream_ends + index * STREAM_END_BYTES;
    size_t start = index == 0 ? 0 : load_le(end_at - STREAM_END_BYTES, STREAM_END_BYTES);
    size_t end = load_le(end_at, STREAM_END_BYTES);
    if (start > end || end > blocks->data.size)
        return error_set(err, ERROR_CORRUPT, "it spans offsets %zu to %zu of %zu", start, end, blocks->data.size);
    *block = (struct slice){blocks->data.data + start, end - start};
    return true;
}

static bool inflate_span(const struct blocks *blocks, size_t index, uint8_t *scratch, struct block_span *span,
                         struct error *err)
{
    struct slice stored;
    struct slice plain;
    if (!find_block(blocks, index, &stored, err) || !codec_inflate(blocks->codec, stored, scratch, &plain, err))
        return false;
    size_t needed = bytes_for(span->first + span->count, blocks->value_bits);
    if (plain.size < needed)
        return error_set(err, ERROR_CORRUPT, "it inflates to %zu bytes, but %zu are needed", plain.size, needed);
    span->block = plain.data;
    return true;
}

bool blocks_read(const struct blocks *blocks, size_t first, size_t count,
                 void (*decode)(void *context, const struct block_span *span), void *context, struct error *err)
{
    if (first > blocks->value_count || count > blocks->value_count - first)
        return error_set(err, ERROR_CORRUPT, "need %zu values from position %zu, of %zu in all", count, first,
                         blocks->value_count);
    if (blocks->codec == CODEC_NONE) {
        decode(context, &(struct block_span){.block = blocks->data.data, .first = first, .count = count});
        return true;
    }
    uint8_t scratch[BLOCK_MAX_BYTES];
    for (struct block_span span = {0}; span.done < count; span.done += span.count) {
        size_t index = (first + span.done) / blocks->values_per_block;
        span.first = (first + span.done) % blocks->values_per_block;
        span.count = MIN_OF(count - span.done, blocks->values_per_block - span.first);
        if (!inflate_span(blocks, index, scratch, &span, err))
            return error_wrap(err, "block %zu", index);
        decode(context, &span);
    }
    return true;
}

static void copy_bytes(void *context, const struct block_span *span)
{
    memcpy((uint8_t *)context + span->done, span->block + span->first, span->count);
}

struct stream_reading {
    const struct blocks *stream;
    size_t offset, size;
    uint8_t *out;
};

static bool read_some_bytes(void *context, size_t index, struct error *err)
{
    const struct stream_reading *reading = context;
    size_t done = index * THREAD_BYTES;
    return blocks_read(reading->stream, reading->offset + done, MIN_OF(reading->size - done, THREAD_BYTES), copy_bytes,
                       reading->out + done, err);
}

bool blocks_read_bytes(const struct blocks *stream, size_t offset, size_t size, void *out, struct error *err)
{
    return pool_for_each(size / THREAD_BYTES + 1, read_some_bytes, &(struct stream_reading){stream, offset, size, out},
                         err);
}

size_t blocks_values_per_block(const struct block_source *source)
{
    size_t count = 1;
    while (bytes_for(2 * count, source->value_bits) + source->padding_bytes <= BLOCK_MAX_BYTES)
        count *= 2;
    return count;
}

/* Returns the block's size. */
static size_t encode_block(const struct block_source *source, size_t first, size_t count, uint8_t *block)
{
    size_t size = bytes_for(count, source->value_bits);
    source->encode(source->context, first, count, block);
    memset(block + size, 0, source->padding_bytes);
    return size + source->padding_bytes;
}

/* The earlier array's block at the compressor's place, if it holds these bytes; else null. */
static struct slice find_unchanged(const struct compressor *compressor, struct slice plain)
{
    const struct blocks *earlier = compressor->packing.earlier;
    if (earlier == NULL || earlier->codec != compressor->packing.codec || earlier->codec == CODEC_UNCOMPRESSED ||
        compressor->block_number * earlier->values_per_block >= earlier->value_count)
        return (struct slice){0};
    uint8_t scratch[BLOCK_MAX_BYTES];
    struct slice stored, inflated;
    struct error ignored; /* damage is for the reader of its rows to report */
    bool is_same = find_block(earlier, compressor->block_number, &stored, &ignored) &&
                   codec_inflate(earlier->codec, stored, scratch, &inflated, &ignored) && slice_equal(inflated, plain);
    return is_same ? stored : (struct slice){0};
}

/* A row that comes in shifts all later ones, so the first block that differs ends the search. */
static void add_block(struct compressor *compressor, struct slice plain, struct buffer *out)
{
    struct slice stored = find_unchanged(compressor, plain);
    compressor_add(compressor, plain, stored, out);
    if (stored.data == NULL)
        compressor->packing.earlier = NULL;
}

void blocks_write(const struct block_source *source, struct packing packing, struct buffer *out)
{
    if (packing.codec == CODEC_NONE) {
        size_t room = bytes_for(source->value_count, source->value_bits) + source->padding_bytes + BLOCK_SLACK_BYTES;
        size_t size = encode_block(source, 0, source->value_count, (uint8_t *)buffer_reserve(out, room));
        buffer_set_size(out, out->size + size);
        return;
    }
    uint8_t block[BLOCK_MAX_BYTES + BLOCK_SLACK_BYTES];
    size_t per_block = blocks_values_per_block(source);
    struct compressor compressor = {packing, (source->value_bits + 7) / 8,
                                    .left_bytes = bytes_for(source->value_count, source->value_bits)};
    struct indexed_writer list = indexed_begin(out, blocks_for(source->value_count, per_block), false);
    for (size_t first = 0; first < source->value_count; first += per_block) {
        size_t size = encode_block(source, first, MIN_OF(per_block, source->value_count - first), block);
        indexed_open_item(&list, false);
        add_block(&compressor, (struct slice){block, size}, out);
        indexed_close_item(&list);
    }
    indexed_end(&list);
}

void blocks_write_stream(struct slice plain, struct compressor *compressor, struct buffer *ends, struct buffer *data)
{
    size_t done = 0;
    do {
        size_t size = MIN_OF(plain.size - done, (size_t)BLOCK_MAX_BYTES);
        add_block(compressor, (struct slice){plain.data + done, size}, data);
        put_le(ends, data->size, STREAM_END_BYTES);
        done += size;
    } while (done < plain.size);
}
