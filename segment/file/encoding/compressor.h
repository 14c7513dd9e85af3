/* compressor.h: compresses the blocks of one array, with the encoder that gains most on a sample of them. All encoders
 * of a codec write the same format. The choice goes by sizes and never by time, so equal input gives equal output. */
#pragma once

#include "segment/file/encoding/codec.h"

enum {
    COMPRESSOR_BLOCKS_PER_CHOICE = 128
};

/* How an array is to be compressed. */
struct packing {
    enum codec codec;
    enum compression compression;
    const struct blocks *earlier; /* an array that may begin with the same blocks, or NULL; see blocks.h */
    bool is_indexed;              /* its values have bitmaps too */
};

enum block_method {
    BLOCK_BY_LIBRARY,
    BLOCK_LZ4_WORDS,
    BLOCK_LZ4_TIMES,
    BLOCK_LZ4_LONG,
    BLOCK_LZ4_LITERAL, /* the bytes as they are */
};

struct block_encoder {
    enum block_method method;
    int level;             /* of the codec's library */
    uint8_t stride, phase; /* for lz4_words_compress() */
};

/* Set the first three members, and `block_number` to begin amid an array. Zero the rest. */
struct compressor {
    struct packing packing;
    size_t word_bytes; /* of the array's values; 0 for a stream of bytes */
    size_t left_bytes; /* of all the blocks to come, or a guess */

    size_t block_number; /* of the next in the array */
    struct block_encoder encoder;
    bool copies;        /* a block that is stored already is no larger than that encoder would make it */
    size_t blocks_left; /* until the next choice */
    size_t usual_bytes; /* what the block of the last choice came to */
};

/* Appends the next block, of at most BLOCK_MAX_BYTES. `stored` is null, or the same bytes in this codec, which are
 * copied unless encoding them gains. */
void compressor_add(struct compressor *compressor, struct slice plain, struct slice stored, struct buffer *out);
