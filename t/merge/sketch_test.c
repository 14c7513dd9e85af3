/* The unions and the readers of sketches, on images alone. t/system/SketchOracle.java holds them against Apache's. */
#include "common/random.h"
#include "compactor/merge/sketch/sketch.h"
#include "segment/file/bytes.h"
#include "t/merge/sketch_model.h"

#define THETA                                                                                                          \
    {                                                                                                                  \
        COMPLEX_THETA_SKETCH, 64, HLL_4, 0                                                                             \
    }
#define HLL(width)                                                                                                     \
    {                                                                                                                  \
        COMPLEX_HLL_SKETCH, 8, width, 0                                                                                \
    }
#define QUANTILES                                                                                                      \
    {                                                                                                                  \
        COMPLEX_QUANTILES_SKETCH, 16, HLL_4, 0                                                                         \
    }
#define KLL                                                                                                            \
    {                                                                                                                  \
        COMPLEX_KLL_DOUBLES_SKETCH, 32, HLL_4, 0                                                                       \
    }
#define TUPLE                                                                                                          \
    {                                                                                                                  \
        COMPLEX_TUPLE_SKETCH, 64, HLL_4, 2                                                                             \
    }
#define VARIANCE                                                                                                       \
    {                                                                                                                  \
        COMPLEX_VARIANCE, 0, HLL_4, 0                                                                                  \
    }

static const struct sketch_settings all_settings[] = {
    THETA, HLL(HLL_4), HLL(HLL_6), HLL(HLL_8), QUANTILES, KLL, {COMPLEX_KLL_FLOATS_SKETCH, 32, HLL_4, 0},
    TUPLE, VARIANCE,
};

static struct buffer unite(struct sketch_settings settings, const struct slice *images, size_t count)
{
    struct error err;
    struct buffer united = {0};
    struct sketch_union *work = sketch_union_new(settings);
    ck_assert_ok(sketch_unite(work, (struct image_list){images, count}, &united, &err));
    sketch_union_free(work);
    return united;
}

static struct sketch_model model_of_buffer(enum complex_type type, const struct buffer *image)
{
    return model_of_image(type, slice_of_buffer(image));
}

TEST_EACH(a_union_is_not_verified_if_it_lacks_an_input_or_has_one_too_many, 3 * COUNT_OF(all_settings))
{
    const uint64_t sizes[] = {2, 9, 700}, size = sizes[_i % 3];
    struct sketch_settings settings = all_settings[_i / 3];
    struct buffer parts[3];
    struct slice images[3];
    for (size_t i = 0; i < 3; i++) {
        parts[i] = sketch_of_range(settings, i * size, size);
        images[i] = slice_of_buffer(&parts[i]);
    }
    struct error err;
    struct sketch_union *work = sketch_union_new(settings);
    for (size_t united = 1; united <= 3; united++) {
        struct buffer result = unite(settings, images, united);
        bool is_right = sketch_verify_union(work, (struct image_list){images, 2}, slice_of_buffer(&result), &err);
        ck_assert(is_right == (united == 2));
        if (!is_right) {
            ck_assert_int_eq(err.kind, ERROR_FAILED);
            ck_assert_contains(err.message, "is not the union of its 2 inputs");
        }
        buffer_free(&result);
    }
    sketch_union_free(work);
    for (size_t i = 0; i < 3; i++)
        buffer_free(&parts[i]);
}

/* A sketch of so many values, in which one byte is changed. A negative place counts from the end. */
static const struct flaw {
    struct sketch_settings settings;
    uint64_t size;
    int at;
    uint8_t flipped_bits;
    enum error_kind kind;
    const char *reason;
} flaws[] = {
    {THETA, 9, 1, 0x07, ERROR_UNSUPPORTED, "a theta sketch of 88 bytes: any but the compact form of serial version 3"},
    {THETA, 9, 2, 0x40, ERROR_CORRUPT, "a theta sketch of 88 bytes is damaged: it has version 3 and family 67"},
    {THETA, 9, 0, 0x04, ERROR_CORRUPT, "a header of 48 bytes"},
    {THETA, 9, 8, 0x01, ERROR_CORRUPT, "it claims 8 hashes"},
    {THETA, 9, 5, 0x04, ERROR_CORRUPT, "to be empty, with 9"},
    {THETA, 9, 6, 0x01, ERROR_UNSUPPORTED, "another seed"},
    {THETA, 9, -1, 0x80, ERROR_CORRUPT, "hash 8 is out of order or range"},
    {THETA, 99, 23, 0x80, ERROR_CORRUPT, "its theta is out of range"},
    {TUPLE, 9, 3, 0x01, ERROR_UNSUPPORTED, "any but the compact form"},
    {TUPLE, 9, 5, 0x01, ERROR_CORRUPT, "9 entries of 3 values"},
    {TUPLE, 9, 4, 0x04, ERROR_CORRUPT, "to be empty"},
    {HLL(HLL_4), 3, 6, 0x01, ERROR_CORRUPT, "its header claims 16 bytes"},
    {HLL(HLL_4), 3, 3, 0x10, ERROR_CORRUPT, "it claims lgK 24"},
    {HLL(HLL_4), 700, -1, 0xFF, ERROR_CORRUPT, "an HLL sketch of 168 bytes is damaged"},
    {HLL(HLL_4), 700, 6, 0x80, ERROR_CORRUPT, "a least register"},
    {HLL(HLL_4), 700, 15, 0x80, ERROR_CORRUPT, "its estimate is out of range"},
    {HLL(HLL_6), 700, 50, 0x01, ERROR_CORRUPT, "its header does not fit its registers"},
    {HLL(HLL_8), 700, 32, 0x01, ERROR_CORRUPT, "its header does not fit its registers"},
    {HLL(HLL_8), 700, -1, 0x40, ERROR_CORRUPT, "its registers are out of range"},
    {QUANTILES, 9, 3, 0x08, ERROR_UNSUPPORTED, "any but the compact form"},
    {QUANTILES, 9, 4, 0x01, ERROR_CORRUPT, "9 values at a k of 17"},
    {QUANTILES, 9, 8, 0x01, ERROR_CORRUPT, "its 8 values at a k of 16 take 96"},
    {QUANTILES, 99, -1, 0x80, ERROR_CORRUPT, "sample 15 of level 2 is out of order or range"},
    {KLL, 9, 1, 0x02, ERROR_UNSUPPORTED, "the updatable form"},
    {KLL, 9, 18, 0x40, ERROR_CORRUPT, "it claims 65 levels"},
    {KLL, 9, 20, 0x01, ERROR_CORRUPT, "it claims 10 samples of 8 bytes"},
    {KLL, 99, 8, 0x01, ERROR_CORRUPT, "stand for more than its 98 values"},
    {KLL, 99, 8, 0x04, ERROR_CORRUPT, "stand for fewer than its 103 values"},
    {VARIANCE, 9, 0, 0x80, ERROR_CORRUPT, "its count or its sum of squares"},
};

TEST_EACH(a_flawed_image_is_refused_with_its_flaw, COUNT_OF(flaws))
{
    const struct flaw *flaw = &flaws[_i];
    struct error err;
    struct buffer image = sketch_of_range(flaw->settings, 1, flaw->size);
    ((uint8_t *)image.data)[flaw->at < 0 ? (int)image.size + flaw->at : flaw->at] ^= flaw->flipped_bits;
    ck_assert(!sketch_check(flaw->settings.type, slice_of_buffer(&image), &err));
    ck_assert_contains(err.message, flaw->reason);
    ck_assert_int_eq(err.kind, flaw->kind);
    buffer_free(&image);
}

/* Each prefix has an allocation of its own, so that ASan sees a read past it. */
TEST_EACH(no_image_that_is_cut_short_passes, 2 * COUNT_OF(all_settings))
{
    struct error err;
    struct sketch_settings settings = all_settings[_i / 2];
    struct buffer image = sketch_of_range(settings, 1, _i % 2 == 0 ? 9 : 700);
    size_t passed = 0;
    for (size_t size = 1; size < image.size; size++) {
        uint8_t *prefix = mem_copy(image.data, size, 1);
        passed += sketch_check(settings.type, (struct slice){prefix, size}, &err);
        mem_free(prefix);
    }
    ck_assert_uint_eq(passed, 0);
    buffer_free(&image);
}

TEST(a_theta_sketch_in_no_order_is_sorted)
{
    struct error err;
    struct sketch_settings settings = THETA;
    struct buffer sorted = sketch_of_range(settings, 1, 9), shuffled = sketch_of_range(settings, 1, 9);
    memcpy(shuffled.data + 16, sorted.data + 80, 8);
    memcpy(shuffled.data + 80, sorted.data + 16, 8);
    shuffled.data[5] ^= 0x10;
    struct slice image = slice_of_buffer(&shuffled);
    ck_assert_ok(sketch_accept(&settings, image, &err));
    ck_assert(!sketch_fits(&settings, image));
    struct buffer united = unite(settings, &image, 1);
    ck_assert(slice_equal(slice_of_buffer(&united), slice_of_buffer(&sorted)));
    buffer_free(&sorted);
    buffer_free(&shuffled);
    buffer_free(&united);
}

TEST(tuples_of_another_width_are_not_united)
{
    struct error err;
    struct buffer image = sketch_of_range((struct sketch_settings)TUPLE, 1, 3);
    ck_assert(
        !sketch_accept(&(struct sketch_settings){COMPLEX_TUPLE_SKETCH, 64, HLL_4, 1}, slice_of_buffer(&image), &err));
    ck_assert_contains(err.message, "it has 2 values for each key, but the numberOfValues is 1");
    ck_assert_int_eq(err.kind, ERROR_UNSUPPORTED);
    buffer_free(&image);
}

static const struct sketch_settings counting_settings[] = {QUANTILES, KLL, VARIANCE};

TEST_EACH(a_sketch_that_doubles_stops_at_the_limit, COUNT_OF(counting_settings))
{
    struct error err;
    struct sketch_union *work = sketch_union_new(counting_settings[_i]);
    struct buffer image = sketch_of_range(counting_settings[_i], 1, 1), doubled = {0};
    int doublings = 0;
    for (;; doublings++) {
        struct slice twice[] = {slice_of_buffer(&image), slice_of_buffer(&image)};
        if (!sketch_unite(work, (struct image_list){twice, 2}, &doubled, &err))
            break;
        buffer_free(&image);
        image = doubled;
        doubled = (struct buffer){0};
    }
    ck_assert_int_eq(doublings, 60);
    ck_assert_int_eq(err.kind, ERROR_LIMIT);
    sketch_union_free(work);
    buffer_free(&image);
}

/* Always moving the first, or the second, of each pair up would put every rank off to one side. */
TEST_EACH(ranks_do_not_drift_over_many_compactions, 2)
{
    struct sketch_settings settings = counting_settings[_i];
    struct random random = {1};
    const uint64_t part_size = 25, part_count = 40, rounds = 100;
    double drift = 0;
    for (uint64_t round = 0; round < rounds; round++) {
        uint64_t first = random_below(&random, 1000000), middle = first + part_size * part_count / 2 + round;
        struct buffer whole = {0};
        for (uint64_t part = 0; part < part_count; part++) {
            struct buffer next = sketch_of_range(settings, first + part * 7 % part_count * part_size, part_size);
            struct buffer united =
                unite(settings, (struct slice[]){slice_of_buffer(&whole), slice_of_buffer(&next)}, 2);
            buffer_free(&whole);
            buffer_free(&next);
            whole = united;
        }
        struct sketch_model model = model_of_buffer(settings.type, &whole);
        for (size_t i = 0; i < model.count && model.items[i].values[0] < (double)middle; i++)
            drift += (double)model.items[i].key;
        drift -= (double)(middle - first);
        model_free(&model);
        buffer_free(&whole);
    }
    ck_assert_double_lt(fabs(drift) / (double)(rounds * part_size * part_count), 0.003);
}

/* Past 65,536 samples the pool is thinned on the way, and a theta sketch's is trimmed sooner. */
TEST_EACH(a_union_of_very_many_images_agrees_with_the_model, COUNT_OF(all_settings))
{
    enum {
        COUNT = 70000
    };
    struct sketch_settings settings = all_settings[_i];
    struct sketch_model expected = model_new(settings.type);
    for (uint64_t value = 0; value < COUNT; value++)
        model_add(&expected, model_of_number(settings.type, (double)value, (double[]){(double)value, 1}));
    model_settle(&expected, settings.precision);
    struct buffer image = sketch_of_range(settings, 0, COUNT);
    struct sketch_model found = model_of_buffer(settings.type, &image);
    expected.estimate = settings.type == COMPLEX_HLL_SKETCH ? COUNT : 0;
    assert_models_agree(&found, &expected, 1, "the union");
    model_free(&found);
    model_free(&expected);
    buffer_free(&image);
}
