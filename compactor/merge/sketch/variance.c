/* Variances: a count, a sum, and the sum of the squared deviations from the mean, all big-endian. */
#include "compactor/merge/sketch/kind.h"

enum {
    COUNT_AT = 0,
    SUM_AT = 8,
    SQUARES_AT = 16,
    IMAGE_BYTES = 24,
};

struct variance {
    uint64_t count;
    double sum;
    double squares;
};

static struct variance read_variance(struct slice image)
{
    if (image.size == 0)
        return (struct variance){0};
    return (struct variance){load_be(image.data + COUNT_AT, 8), double_of_bits(load_be(image.data + SUM_AT, 8)),
                             double_of_bits(load_be(image.data + SQUARES_AT, 8))};
}

static void put_variance(struct variance variance, struct buffer *out)
{
    uint8_t *image = put_space(out, IMAGE_BYTES);
    store_be(image + COUNT_AT, variance.count, 8);
    store_be(image + SUM_AT, bits_of_double(variance.sum), 8);
    store_be(image + SQUARES_AT, bits_of_double(variance.squares), 8);
}

static bool check_variance(const struct sketch_settings *settings __attribute__((unused)), struct slice image,
                           struct error *err)
{
    if (image.size != IMAGE_BYTES)
        return sketch_damaged(err, "it should have %d", IMAGE_BYTES);
    struct variance variance = read_variance(image);
    if (variance.count > SKETCH_MAX_SEEN || variance.squares < 0)
        return sketch_damaged(err, "its count or its sum of squares is out of range");
    return true;
}

/* Druid can't read a cell of no bytes. */
static bool variance_fits(const struct sketch_settings *settings __attribute__((unused)), struct slice image)
{
    return image.size > 0;
}

static void put_variance_value(const struct sketch_settings *settings __attribute__((unused)), union sketch_value value,
                               const double *numbers __attribute__((unused)), struct buffer *out)
{
    put_variance((struct variance){.count = 1, .sum = value.number}, out);
}

/* The pairwise formula of Chan, Golub and LeVeque, rounded at the same steps as in Druid. */
static struct variance join(struct variance a, struct variance b)
{
    if (a.count == 0 || b.count == 0)
        return b.count == 0 ? a : b;
    double ratio = (double)a.count / (double)b.count;
    double gap = a.sum / ratio - b.sum;
    double between = ratio / (double)(a.count + b.count) * gap * gap;
    return (struct variance){a.count + b.count, a.sum + b.sum, a.squares + (b.squares + between)};
}

static bool unite_variances(struct sketch_union *work __attribute__((unused)), struct image_list images,
                            struct buffer *out)
{
    struct variance total = {0};
    for (size_t i = 0; i < images.count; i++) {
        total = join(total, read_variance(images.items[i]));
        if (total.count > SKETCH_MAX_SEEN)
            return false;
    }
    put_variance(total, out);
    return true;
}

/* The squares of the parts are a lower bound, as the gaps between their means only add. A NaN compares with nothing. */
static bool is_variance_union(struct sketch_union *work __attribute__((unused)), struct image_list images,
                              struct slice result)
{
    struct variance parts = {0}, united = read_variance(result);
    for (size_t i = 0; i < images.count; i++) {
        struct variance part = read_variance(images.items[i]);
        if (part.count > 0)
            parts = (struct variance){parts.count + part.count, parts.sum + part.sum, parts.squares + part.squares};
    }
    return result.size > 0 && united.count == parts.count && !(united.squares < parts.squares) &&
           (united.sum == parts.sum || (isnan(united.sum) && isnan(parts.sum)));
}

const struct sketch_kind variance_kind = {
    "a variance", check_variance, variance_fits, put_variance_value, unite_variances, is_variance_union, NULL,
};
