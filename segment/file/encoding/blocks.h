/* blocks.h: an array of values of one width, cut into blocks that are compressed one by one. Ids, numbers and streams
 * of bytes are all stored so. This finds and inflates the blocks; what the bits mean is up to the caller. */
#pragma once

#include "segment/file/encoding/compressor.h"
#include "segment/file/encoding/indexed.h"

enum {
    STREAM_END_BYTES = 4 /* each of `stream_ends` */
};

struct blocks {
    size_t value_count; /* of a stream: the most that its blocks could hold */
    size_t value_bits;
    size_t values_per_block;
    enum codec codec;

    /* Where the blocks are. With CODEC_NONE there are none, and `data` holds the values. */
    struct indexed list;
    const uint8_t *stream_ends; /* if not NULL, in place of `list`: where each block ends in `data`, little-endian */
    struct slice data;
};

/* Reads the blocks, or the bare values, of an array whose first four fields are set. */
bool blocks_parse(struct cursor *in, const struct parse_context *context, struct blocks *blocks, struct error *err);
/* A stream of bytes in blocks of BLOCK_MAX_BYTES. `ends` holds a 32-bit offset into `data` for each. */
struct blocks blocks_of_stream(enum codec codec, struct slice ends, struct slice data);

/* Some values in an inflated block. */
struct block_span {
    const uint8_t *block;
    size_t first; /* among the block's values */
    size_t count;
    size_t done; /* how many values the earlier spans had */
};

/* Passes the values [first, first + count) to `decode`, a span at a time. It is an error if they do not all exist. */
bool blocks_read(const struct blocks *blocks, size_t first, size_t count,
                 void (*decode)(void *context, const struct block_span *span), void *context, struct error *err);
/* Copies bytes out of a stream. */
bool blocks_read_bytes(const struct blocks *stream, size_t offset, size_t size, void *out, struct error *err);

/* An array to be written. */
struct block_source {
    size_t value_count;
    size_t value_bits;
    size_t padding_bytes; /* zeros after each block, which let Druid load a packed value as a whole word */
    /* Stores the values [first, first + count) at `block`. It may overwrite BLOCK_SLACK_BYTES after them. */
    void (*encode)(const void *context, size_t first, size_t count, uint8_t *block);
    const void *context;
};

enum {
    BLOCK_SLACK_BYTES = 8
};

/* The largest power of two that fits a block. */
size_t blocks_values_per_block(const struct block_source *source);
/* Appends what blocks_parse() reads. Its first blocks may be copied from the packing's `earlier` array, as far as that
 * has the same. */
void blocks_write(const struct block_source *source, struct packing packing, struct buffer *out);
/* Appends to both what blocks_of_stream() reads. There is at least one block. */
void blocks_write_stream(struct slice plain, struct compressor *compressor, struct buffer *ends, struct buffer *data);
