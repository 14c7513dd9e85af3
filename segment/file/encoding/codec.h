/* codec.h: compresses and inflates one block. Equal input always gives equal output. */
#pragma once

#include "common/buffer.h"
#include "segment/file/cursor.h"
#include "segment/file/index_spec.h"

enum {
    CODEC_QUICK_LEVEL = 0,
    CODEC_LZ4_SKIPPING_LEVEL = -16, /* finds long repeats, and passes over the rest in steps of so many bytes */
    BLOCK_MAX_BYTES = 64 * 1024,    /* inflated; the size of Druid's read buffers */
};

/* Checks an id that was just read from `in`. */
bool codec_from_id(const struct cursor *in, uint8_t id, enum codec *codec, struct error *err);
/* Appends the block, from the library's quick encoder. */
void codec_compress(enum codec codec, struct slice plain, struct buffer *out);
/* The same at one of the levels of zstd, or of LZ4's slow encoder. */
void codec_compress_at(enum codec codec, int level, struct slice plain, struct buffer *out);
/* `plain` points into `scratch`, which holds BLOCK_MAX_BYTES, or into `block` if that is not compressed. */
bool codec_inflate(enum codec codec, struct slice block, uint8_t *scratch, struct slice *plain, struct error *err);
/* The same for a block of another size: `scratch` holds `room` bytes, at most INT32_MAX. */
bool codec_inflate_up_to(enum codec codec, struct slice block, uint8_t *scratch, size_t room, struct slice *plain,
                         struct error *err);

/* In lz4_words.c: an LZ4 block of at most BLOCK_MAX_BYTES, for words of `stride` bytes, 4 or 8, of which the one at
 * `phase` varies most. Any bytes, and any phase, give a valid block. */
void lz4_words_compress(struct slice plain, size_t stride, size_t phase, struct buffer *out);
/* In lz4_times.c. The same for words of 8 bytes that each lie close to the one before: as small, in a third of the
 * time. */
void lz4_times_compress(struct slice plain, struct buffer *out);
/* In lz4_long.c. The same for an array in which short strings recur often: slower, and about as small as LZ4's slow
 * encoder gives. */
void lz4_long_compress(struct slice plain, struct buffer *out);

/* In lzf_chunks.c: the same two for LZF. */
void lzf_chunks_compress(struct slice plain, struct buffer *out);
bool lzf_chunks_inflate(struct slice block, uint8_t *scratch, size_t room, size_t *size, struct error *err);
