/* Druid always takes its libraries' slow settings: level 9 of LZ4's second encoder, and zstd's highest. Those run at 2
 * to 30 MB a second, and on many columns gain next to nothing. */
#include "segment/file/encoding/compressor.h"

#include "segment/file/bytes.h"
#include "segment/file/encoding/lz4_block.h"

#include <lz4hc.h>

enum {
    MIN_SAMPLE_BYTES = 1024,
    FAST_SAMPLE_BYTES = 16 * 1024,
    /* Trying the quick encoders then takes at most as long as the rest of the array, and mostly far less. */
    FAST_SAMPLE_SHARE = 16,
    /* To be taken, a slower encoder must save this share of the size: 1 in so many bytes. */
    WORDS_MIN_GAIN = 32,
    ZSTD_MIN_GAIN = 16,
    SMALL_MIN_GAIN = 128,
    INDEXED_MIN_GAIN = SMALL_MIN_GAIN / 2, /* the same share of the column, as bitmaps take about as much as ids */
    SMALL_MIN_BLOCKS = 8,                  /* for fewer, choosing would cost more than it saves */
};

static const struct block_encoder quick_encoder = {.level = CODEC_QUICK_LEVEL};
static const struct block_encoder times_encoder = {.method = BLOCK_LZ4_TIMES};
/* Ever slower; the last is Druid's. */
static const struct block_encoder lz4_encoders[] = {
    {.level = 4}, {.method = BLOCK_LZ4_LONG}, {.level = 8}, {.level = LZ4HC_CLEVEL_DEFAULT}};
static const struct block_encoder zstd_encoders[] = {{.level = 9}, {.level = 22}};

static void encode_block(enum codec codec, struct block_encoder encoder, struct slice plain, struct buffer *out)
{
    if (encoder.method == BLOCK_LZ4_WORDS)
        lz4_words_compress(plain, encoder.stride, encoder.phase, out);
    else if (encoder.method == BLOCK_LZ4_TIMES)
        lz4_times_compress(plain, out);
    else if (encoder.method == BLOCK_LZ4_LONG)
        lz4_long_compress(plain, out);
    else if (encoder.method == BLOCK_LZ4_LITERAL)
        lz4_block_end(lz4_block_begin(plain, out), plain, out);
    else
        codec_compress_at(codec, encoder.level, plain, out);
}

/* The end of the output serves as scratch space. */
static size_t measure(enum codec codec, struct block_encoder encoder, struct slice sample, struct buffer *out)
{
    size_t start = out->size;
    encode_block(codec, encoder, sample, out);
    size_t size = out->size - start;
    buffer_set_size(out, start);
    return size;
}

static bool gains(size_t size, size_t over_size, size_t min_gain)
{
    return size + size / min_gain < over_size;
}

/* Tries each byte of a word as its noisiest. Eight ids of one byte count as a word, which suits those of true and
 * false. */
static struct block_encoder choose_quick_lz4(size_t word_bytes, struct slice sample, struct buffer *out)
{
    struct block_encoder quickest = quick_encoder, best = quick_encoder;
    if (word_bytes != 1 && word_bytes != 4 && word_bytes != 8)
        return quick_encoder;
    size_t quickest_size = measure(CODEC_LZ4, quick_encoder, sample, out), best_size = SIZE_MAX;
    size_t times_size = word_bytes == 8 ? measure(CODEC_LZ4, times_encoder, sample, out) : SIZE_MAX;
    if (times_size < quickest_size) {
        quickest = times_encoder;
        quickest_size = times_size;
    }
    for (uint8_t phase = 0; quickest_size < sample.size && phase < word_bytes; phase++) {
        struct block_encoder words = {BLOCK_LZ4_WORDS, .stride = word_bytes == 4 ? 4 : 8, .phase = phase};
        size_t size = measure(CODEC_LZ4, words, sample, out);
        if (size < best_size) {
            best = words;
            best_size = size;
        }
    }
    return best_size != SIZE_MAX && gains(best_size, quickest_size, WORDS_MIN_GAIN) ? best : quickest;
}

static struct block_encoder choose_quick(const struct compressor *compressor, struct slice block, size_t left_bytes,
                                         struct buffer *out)
{
    size_t size = MIN_OF(MAX_OF(left_bytes / FAST_SAMPLE_SHARE, (size_t)MIN_SAMPLE_BYTES), (size_t)FAST_SAMPLE_BYTES);
    if (size > block.size)
        return quick_encoder;
    struct slice sample = {block.data + (block.size - size) / 16 * 8, size}; /* from the middle, at a whole word */
    if (compressor->packing.codec == CODEC_LZ4)
        return choose_quick_lz4(compressor->word_bytes, sample, out);
    size_t quick_size = measure(CODEC_ZSTD, quick_encoder, sample, out);
    struct block_encoder slower = zstd_encoders[0];
    return gains(measure(CODEC_ZSTD, slower, sample, out), quick_size, ZSTD_MIN_GAIN) ? slower : quick_encoder;
}

/* The quickest encoder on which Druid's own does not gain. */
static struct block_encoder choose_small(const struct compressor *compressor, struct slice block, size_t left_bytes,
                                         struct buffer *out)
{
    enum codec codec = compressor->packing.codec;
    const struct block_encoder *slower = codec == CODEC_LZ4 ? lz4_encoders : zstd_encoders;
    const struct block_encoder *druids =
        slower + (codec == CODEC_LZ4 ? COUNT_OF(lz4_encoders) : COUNT_OF(zstd_encoders)) - 1;
    if (left_bytes < (size_t)SMALL_MIN_BLOCKS * BLOCK_MAX_BYTES)
        return *druids;
    size_t druids_size = measure(codec, *druids, block, out);
    size_t min_gain = compressor->packing.is_indexed ? INDEXED_MIN_GAIN : SMALL_MIN_GAIN;
    struct block_encoder encoder = choose_quick(compressor, block, left_bytes, out);
    while (slower <= druids && gains(druids_size, measure(codec, encoder, block, out), min_gain))
        encoder = *slower++;
    return encoder;
}

/* Spilled numbers are read once, and finding short matches takes longer than writing what they would save. */
static struct block_encoder choose_for_spill(struct slice block, struct buffer *out)
{
    struct block_encoder skipping = {.level = CODEC_LZ4_SKIPPING_LEVEL};
    struct slice sample = {block.data, MIN_OF(block.size, (size_t)FAST_SAMPLE_BYTES)};
    return measure(CODEC_LZ4, skipping, sample, out) <= sample.size / 2
               ? skipping
               : (struct block_encoder){.method = BLOCK_LZ4_LITERAL};
}

static struct block_encoder choose_encoder(const struct compressor *compressor, struct slice block, size_t left_bytes,
                                           struct buffer *out)
{
    enum codec codec = compressor->packing.codec;
    enum compression compression = compressor->packing.compression;
    if (compression == COMPRESSION_QUICKEST && codec == CODEC_LZ4 && compressor->word_bytes > 1)
        return choose_for_spill(block, out);
    if ((codec != CODEC_LZ4 && codec != CODEC_ZSTD) || compression == COMPRESSION_QUICKEST)
        return quick_encoder;
    return (compression == COMPRESSION_SMALL ? choose_small : choose_quick)(compressor, block, left_bytes, out);
}

void compressor_add(struct compressor *compressor, struct slice plain, struct slice stored, struct buffer *out)
{
    enum codec codec = compressor->packing.codec;
    size_t left_bytes = MAX_OF(compressor->left_bytes, plain.size), start = out->size;
    compressor->left_bytes = left_bytes - plain.size;
    compressor->block_number++;
    if (compressor->blocks_left > 0) {
        if (compressor->copies && stored.data != NULL)
            put_slice(out, stored);
        else
            encode_block(codec, compressor->encoder, plain, out);
        compressor->blocks_left--;
        /* A block that is far larger holds other data than the sample did, as after a long run of nulls. */
        if (out->size - start <= 2 * compressor->usual_bytes + MIN_SAMPLE_BYTES)
            return;
        buffer_set_size(out, start);
    }
    compressor->encoder = choose_encoder(compressor, plain, left_bytes, out);
    encode_block(codec, compressor->encoder, plain, out);
    compressor->copies = stored.data != NULL && !gains(out->size - start, stored.size, SMALL_MIN_GAIN);
    if (compressor->copies) {
        buffer_set_size(out, start);
        put_slice(out, stored);
    }
    compressor->blocks_left = COMPRESSOR_BLOCKS_PER_CHOICE - 1;
    compressor->usual_bytes = out->size - start;
}
