/* What makes files small: the choice of encoders and LZ4 for words, with the libraries as oracles. */
#include "common/random.h"
#include "segment/file/bytes.h"
#include "segment/file/encoding/blocks.h"
#include "segment/file/encoding/value_index.h"
#include "t/support/test.h"

#include <lz4hc.h>

enum shape {
    SMALL_LONGS,
    SIGNED_LONGS,
    TIMES,
    PRICES,
    WHOLE_DOUBLES,
    WHOLE_FLOATS,
    NULLS_THEN_LONGS,
    NOISE,
    SHAPE_COUNT,
};

static size_t width_of(enum shape shape)
{
    return shape == WHOLE_FLOATS ? 4 : 8;
}

static uint64_t bits_of(double value)
{
    uint64_t bits;
    return *(uint64_t *)memcpy(&bits, &value, sizeof bits);
}

static struct buffer make_words(enum shape shape, size_t size, uint64_t seed)
{
    struct random random = {seed};
    struct buffer bytes = {0};
    for (uint64_t time_ms = 1700000000000; bytes.size <= size; time_ms += random_below(&random, 100)) {
        uint64_t small = random_below(&random, 1000);
        const uint64_t words[SHAPE_COUNT] = {
            [SMALL_LONGS] = small,
            [SIGNED_LONGS] = small - 500,
            [TIMES] = time_ms,
            [PRICES] = bits_of((double)random_below(&random, 5000) / 100),
            [WHOLE_DOUBLES] = bits_of((double)small),
            [WHOLE_FLOATS] = float_to_bits((double)(small % 12)),
            [NULLS_THEN_LONGS] = bytes.size < BLOCK_MAX_BYTES ? 0 : small,
            [NOISE] = random_next(&random),
        };
        put_le(&bytes, words[shape], width_of(shape));
    }
    buffer_set_size(&bytes, size);
    return bytes;
}

static void assert_inflates_to(enum codec codec, const struct buffer *block, struct slice plain)
{
    struct error err;
    struct slice read;
    uint8_t *scratch = mem_resize(NULL, plain.size, 1); /* with no room to spare, LZ4 checks the rules for the end */
    ck_assert_ok(codec_inflate_up_to(codec, slice_of_buffer(block), scratch, plain.size, &read, &err));
    ck_assert(slice_equal(read, plain));
    mem_free(scratch);
}

TEST_EACH(the_library_reads_what_tamps_own_encoders_write, SHAPE_COUNT)
{
    static const size_t sizes[] = {1, 12, 55, 56, 57, 64, 300, 4099, BLOCK_MAX_BYTES};
    for (size_t i = 0; i < 8 * COUNT_OF(sizes); i++) {
        struct buffer words = make_words((enum shape)_i, sizes[i / 8], i), block = {0};
        struct slice plain = {mem_copy(words.data, words.size, 1), words.size};
        lz4_words_compress(plain, i % 3 == 0 ? 4 : 8, i % 8, &block);
        assert_inflates_to(CODEC_LZ4, &block, plain);
        buffer_set_size(&block, 0);
        lz4_times_compress(plain, &block);
        assert_inflates_to(CODEC_LZ4, &block, plain);
        buffer_set_size(&block, 0);
        lz4_long_compress(plain, &block);
        assert_inflates_to(CODEC_LZ4, &block, plain);
        mem_free((void *)plain.data);
        buffer_free(&block);
        buffer_free(&words);
    }
}

/* Steps of every size from none to years, forward and back, so that runs end in every kind of change. */
TEST_EACH(the_library_reads_times_that_repeat_and_jump, 20)
{
    struct random random = {(uint64_t)_i + 1};
    struct buffer words = {0}, block = {0};
    for (uint64_t time_ms = 1700000000000; words.size < BLOCK_MAX_BYTES;) {
        uint64_t step_ms = random_below(&random, 4) << 8 * random_below(&random, 1 + (uint64_t)_i % 6);
        time_ms += random_below(&random, 4) == 0 ? -step_ms : step_ms;
        put_le(&words, time_ms, 8);
    }
    lz4_times_compress(slice_of_buffer(&words), &block);
    assert_inflates_to(CODEC_LZ4, &block, slice_of_buffer(&words));
    buffer_free(&block);
    buffer_free(&words);
}

TEST_EACH(only_times_get_the_encoder_for_times, SHAPE_COUNT)
{
    enum shape shape = (enum shape)_i;
    struct buffer words = make_words(shape, BLOCK_MAX_BYTES, 1), block = {0};
    struct compressor compressor = {
        {CODEC_LZ4, .compression = COMPRESSION_FAST}, width_of(shape), .left_bytes = 10 * words.size};
    compressor_add(&compressor, slice_of_buffer(&words), (struct slice){0}, &block);
    ck_assert_int_eq(compressor.encoder.method == BLOCK_LZ4_TIMES, shape == TIMES);
    buffer_free(&block);
    buffer_free(&words);
}

static size_t compress_all(struct packing packing, enum shape shape, const struct buffer *words)
{
    struct compressor compressor = {packing, width_of(shape), .left_bytes = words->size};
    size_t total = 0;
    for (size_t at = 0; at < words->size; at += BLOCK_MAX_BYTES) {
        struct slice plain = {(const uint8_t *)words->data + at, BLOCK_MAX_BYTES};
        struct buffer block = {0};
        compressor_add(&compressor, plain, (struct slice){0}, &block);
        assert_inflates_to(packing.codec, &block, plain);
        total += block.size;
        buffer_free(&block);
    }
    return total;
}

static size_t compress_at(enum codec codec, int level, const struct buffer *words)
{
    struct buffer out = {0};
    for (size_t at = 0; at < words->size; at += BLOCK_MAX_BYTES)
        codec_compress_at(codec, level, (struct slice){(const uint8_t *)words->data + at, BLOCK_MAX_BYTES}, &out);
    size_t size = out.size;
    buffer_free(&out);
    return size;
}

TEST_EACH(numbers_come_within_a_tenth_of_druids_size_and_small_within_a_hundredth, SHAPE_COUNT)
{
    enum shape shape = (enum shape)_i;
    struct buffer words = make_words(shape, (size_t)10 * BLOCK_MAX_BYTES, 1);
    size_t druids = compress_at(CODEC_LZ4, LZ4HC_CLEVEL_DEFAULT, &words);
    ck_assert_uint_le(compress_all((struct packing){CODEC_LZ4, .compression = COMPRESSION_FAST}, shape, &words),
                      druids * 11 / 10);
    ck_assert_uint_le(compress_all((struct packing){CODEC_LZ4, .compression = COMPRESSION_SMALL}, shape, &words),
                      druids * 101 / 100);
    buffer_free(&words);
}

TEST(small_makes_the_ids_of_true_and_false_smaller_than_druid_does)
{
    struct random random = {1};
    struct buffer ids = {0};
    while (ids.size < (size_t)10 * BLOCK_MAX_BYTES)
        put_u8(&ids, random_below(&random, 3) == 0);
    ck_assert_uint_lt(compress_all((struct packing){CODEC_LZ4, .compression = COMPRESSION_SMALL}, NOISE, &ids),
                      compress_at(CODEC_LZ4, LZ4HC_CLEVEL_DEFAULT, &ids) * 95 / 100);
    buffer_free(&ids);
}

/* Mostly null, as a city is. There Druid's level takes four times as long as the one below it. */
TEST(small_weighs_what_the_ids_gain_against_their_whole_column)
{
    enum {
        ROWS = 10 * BLOCK_MAX_BYTES / 2,
        CARDINALITY = 1000
    };
    struct random random = {1};
    struct column_values values = {.row_count = ROWS, .ids = mem_alloc(ROWS, sizeof *values.ids)};
    struct buffer ids = {0}, bitmaps = {0};
    for (size_t row = 0; row < ROWS; row++) {
        if (random_below(&random, 8) == 0)
            values.ids[row] = (uint32_t)random_below(&random, 1 + random_below(&random, CARDINALITY));
        put_le(&ids, values.ids[row], 2);
    }
    value_index_write(&values, CARDINALITY, BITMAP_ROARING, &bitmaps);
    size_t druids = compress_at(CODEC_LZ4, LZ4HC_CLEVEL_DEFAULT, &ids);
    size_t alone = compress_all((struct packing){CODEC_LZ4, .compression = COMPRESSION_SMALL}, NOISE, &ids);
    size_t indexed = compress_all((struct packing){CODEC_LZ4, COMPRESSION_SMALL, .is_indexed = true}, NOISE, &ids);
    ck_assert_uint_le(alone, druids * 101 / 100);
    ck_assert_uint_gt(indexed, alone);
    ck_assert_uint_le(indexed + bitmaps.size, (druids + bitmaps.size) * 101 / 100);
    column_values_free(&values);
    buffer_free(&ids);
    buffer_free(&bitmaps);
}

TEST_EACH(the_encoder_for_recurring_strings_comes_within_three_percent_of_druids_on_random_longs, 2)
{
    struct buffer words = make_words(_i == 0 ? SMALL_LONGS : SIGNED_LONGS, BLOCK_MAX_BYTES, 1), block = {0};
    lz4_long_compress(slice_of_buffer(&words), &block);
    ck_assert_uint_le(block.size, compress_at(CODEC_LZ4, LZ4HC_CLEVEL_DEFAULT, &words) * 103 / 100);
    buffer_free(&block);
    buffer_free(&words);
}

TEST(small_zstd_is_as_small_as_its_highest_level)
{
    struct buffer words = make_words(PRICES, (size_t)2 * BLOCK_MAX_BYTES, 1);
    size_t small = compress_all((struct packing){CODEC_ZSTD, .compression = COMPRESSION_SMALL}, PRICES, &words);
    ck_assert_uint_le(small, compress_at(CODEC_ZSTD, 22, &words));
    ck_assert_uint_lt(small,
                      compress_all((struct packing){CODEC_ZSTD, .compression = COMPRESSION_FAST}, PRICES, &words));
    buffer_free(&words);
}

struct stream {
    struct buffer ends, data;
};

static struct blocks blocks_of(const struct stream *stream, enum codec codec)
{
    return blocks_of_stream(codec, slice_of_buffer(&stream->ends), slice_of_buffer(&stream->data));
}

static bool have_same_block(const struct stream *a, const struct stream *b, size_t index)
{
    struct slice blocks[2];
    for (size_t i = 0; i < 2; i++) {
        const struct stream *stream = i == 0 ? a : b;
        const uint8_t *end_at = (const uint8_t *)stream->ends.data + 4 * index;
        size_t start = index > 0 ? load_le(end_at - 4, 4) : 0;
        blocks[i] = (struct slice){(const uint8_t *)stream->data.data + start, load_le(end_at, 4) - start};
    }
    return slice_equal(blocks[0], blocks[1]);
}

static const struct earlier_case {
    enum codec codec;
    int level;
    size_t changed_block;
    bool is_damaged; /* in that block, in place of a change */
    size_t copied_count;
} earlier_cases[] = {
    {CODEC_LZ4, LZ4HC_CLEVEL_MAX, 5, false, 5}, /* which is where the earlier array ends */
    {CODEC_LZ4, LZ4HC_CLEVEL_MAX, 2, false, 2},
    {CODEC_LZ4, LZ4HC_CLEVEL_MAX, 0, false, 0},
    {CODEC_LZ4, LZ4HC_CLEVEL_MAX, 3, true, 3},
    {CODEC_LZ4, CODEC_QUICK_LEVEL, 5, false, 0}, /* far larger than they need be */
    {CODEC_ZSTD, CODEC_QUICK_LEVEL, 5, false, 0},
};

TEST_EACH(unchanged_blocks_are_copied_up_to_the_first_change_unless_encoding_gains, COUNT_OF(earlier_cases))
{
    const struct earlier_case *own = &earlier_cases[_i];
    struct buffer words = make_words(SMALL_LONGS, (size_t)7 * BLOCK_MAX_BYTES, 1);
    struct stream earlier = {0}, written = {0};
    for (size_t i = 0; i < 5; i++) {
        struct slice plain = {(const uint8_t *)words.data + i * BLOCK_MAX_BYTES, BLOCK_MAX_BYTES};
        codec_compress_at(own->codec, own->level, plain, &earlier.data);
        buffer_set_size(&earlier.data, earlier.data.size - (own->is_damaged && i == own->changed_block));
        put_le(&earlier.ends, earlier.data.size, 4);
    }
    if (!own->is_damaged)
        words.data[own->changed_block * BLOCK_MAX_BYTES + 40000] ^= 1;
    struct blocks stored = blocks_of(&earlier, own->codec);
    struct compressor compressor = {{CODEC_LZ4, COMPRESSION_FAST, .earlier = &stored}, 8, .left_bytes = words.size};
    blocks_write_stream(slice_of_buffer(&words), &compressor, &written.ends, &written.data);
    for (size_t i = 0; i < 5; i++)
        ck_assert_msg(have_same_block(&earlier, &written, i) == (i < own->copied_count), "block %zu", i);

    struct error err;
    struct blocks read = blocks_of(&written, CODEC_LZ4);
    uint8_t *bytes = mem_resize(NULL, words.size, 1);
    ck_assert_ok(blocks_read_bytes(&read, 0, words.size, bytes, &err));
    ck_assert(memcmp(bytes, words.data, words.size) == 0);
    mem_free(bytes);
    struct buffer *buffers[] = {&words, &earlier.ends, &earlier.data, &written.ends, &written.data};
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        buffer_free(buffers[i]);
}
