/* The union of HLL sketches. Its coupons or registers don't depend on the order of the images; its running estimate
 * does, as in Druid. */
#include "compactor/merge/sketch/hll_image.h"

enum {
    /* Clearing a slot costs far less than a collision, whose branch can't be predicted, in a cached table. */
    SLOTS_PER_COUPON = 8,
    CACHED_SLOTS = 8192,
};

/* What the images' headers say of their union. */
struct hll_survey {
    size_t coupon_count;    /* of the images without registers, repeats included */
    size_t register_images; /* the number of the others */
    uint32_t lg_k;          /* the least of theirs and the aggregator's */
};

/* Registers that take coupons one by one, and keep the estimate that Apache's library calls HIP. */
struct hll_counter {
    uint8_t *registers;
    uint32_t lg_k;
    struct hll_sums sums;
    double estimate;
};

static bool check_hll(const struct sketch_settings *settings __attribute__((unused)), struct slice image,
                      struct error *err)
{
    return hll_image_check(image, err);
}

static bool hll_fits(const struct sketch_settings *settings, struct slice bytes)
{
    struct hll_image image = hll_image_read(bytes);
    if (image.registers != NULL)
        return image.lg_k <= settings->precision && image.width == settings->hll_width && !image.has_stale_sums;
    if (image.coupon_count == 0)
        return bytes.size == 0;
    return image.lg_k == settings->precision && image.width == settings->hll_width &&
           image.coupon_count <= hll_max_coupons(image.lg_k);
}

static void put_hll_value(const struct sketch_settings *settings, union sketch_value value,
                          const double *numbers __attribute__((unused)), struct buffer *out)
{
    uint64_t zeros = (uint64_t)__builtin_clzll(value.hash.high | 2); /* at most 62 */
    uint64_t coupon = (zeros + 1) << HLL_ADDRESS_BITS | value.hash.low % (UINT64_C(1) << HLL_ADDRESS_BITS);
    hll_put_coupons(settings, &coupon, 1, out);
}

static struct hll_survey survey_images(const struct sketch_settings *settings, struct image_list images)
{
    struct hll_survey survey = {.lg_k = settings->precision};
    for (size_t i = 0; i < images.count; i++) {
        struct hll_image image = hll_image_read(images.items[i]);
        if (image.registers != NULL) {
            survey.register_images++;
            survey.lg_k = MIN_OF(survey.lg_k, image.lg_k);
        } else {
            survey.coupon_count += image.coupon_count;
        }
    }
    return survey;
}

/* Leaves the first `limit` distinct coupons in the union's `keys`, in their order of arrival. Sorted by value, they
 * would bias the running estimate of a later union. */
static void gather_coupons(struct sketch_union *work, struct image_list images, size_t limit)
{
    size_t least_slots = MAX_OF(2 * limit, MIN_OF(SLOTS_PER_COUPON * limit, CACHED_SLOTS));
    int lg_slots = 64 - __builtin_clzll(MAX_OF(least_slots, 2) - 1);
    size_t mask = ((size_t)1 << lg_slots) - 1, count = 0;
    uint32_t *slots = key_list_lend(&work->spare, (mask + 1) * sizeof *slots);
    work->keys.count = 0;
    uint64_t *distinct = key_list_reserve(&work->keys, limit);
    for (size_t i = 0; i < images.count && count < limit; i++) {
        struct hll_image image = hll_image_read(images.items[i]);
        for (size_t c = 0; c < image.coupon_count && count < limit; c++) {
            uint32_t coupon = hll_coupon_at(&image, c);
            size_t slot = (coupon * UINT32_C(0x9E3779B1)) >> (32 - lg_slots);
            while (MIN_OF(slots[slot], slots[slot] ^ coupon) != 0) /* one branch for a free slot and a repeat */
                slot = (slot + 1) & mask;
            distinct[count] = coupon;
            count += slots[slot] == 0;
            slots[slot] = coupon;
        }
    }
    work->keys.count = count;
}

/* A coupon that raises a register stands for as many values as it takes, on average, to raise one. */
static void count_coupon(struct hll_counter *counter, uint32_t coupon)
{
    uint32_t register_count = UINT32_C(1) << counter->lg_k;
    uint8_t value = (uint8_t)(coupon >> HLL_ADDRESS_BITS), *old = &counter->registers[coupon & (register_count - 1)];
    if (value <= *old)
        return;
    counter->estimate += register_count / (counter->sums.low_values + counter->sums.high_values);
    hll_sums_add(&counter->sums, *old, -1);
    hll_sums_add(&counter->sums, value, 1);
    *old = value;
}

/* Turns the gathered coupons into registers. Their estimate allows for the values that shared a coupon. */
static void count_gathered(struct hll_counter *counter, const struct key_list *coupons)
{
    hll_sums_add(&counter->sums, 0, (double)(UINT32_C(1) << counter->lg_k));
    for (size_t i = 0; i < coupons->count; i++)
        count_coupon(counter, (uint32_t)coupons->items[i]);
    double count = (double)coupons->count;
    counter->estimate = count + count * (count - 1) / (6.0 * (1 << HLL_ADDRESS_BITS));
}

static void fold_registers(struct hll_counter *counter, struct image_list images, size_t register_images)
{
    for (size_t i = 0; i < images.count; i++) {
        struct hll_image image = hll_image_read(images.items[i]);
        if (image.registers == NULL)
            continue;
        hll_image_fold(&image, counter->lg_k, counter->registers);
        counter->estimate = register_images == 1 ? image.running_estimate : 0;
    }
    if (counter->estimate != 0)
        counter->sums = hll_sums_of(counter->registers, counter->lg_k);
}

/* Those that the registers hold already change nothing. */
static void add_coupons(struct hll_counter *counter, struct image_list images)
{
    for (size_t i = 0; i < images.count; i++) {
        struct hll_image image = hll_image_read(images.items[i]);
        if (image.registers != NULL)
            continue;
        if (counter->estimate == 0)
            hll_image_fold(&image, counter->lg_k, counter->registers);
        for (size_t c = 0; counter->estimate != 0 && c < image.coupon_count; c++)
            count_coupon(counter, hll_coupon_at(&image, c));
    }
}

__attribute__((flatten)) static bool unite_hll(struct sketch_union *work, struct image_list images, struct buffer *out)
{
    struct hll_survey survey = survey_images(&work->settings, images);
    if (survey.register_images == 0) {
        size_t max_coupons = hll_max_coupons(survey.lg_k);
        gather_coupons(work, images, MIN_OF(survey.coupon_count, max_coupons + 1));
        if (work->keys.count <= max_coupons) {
            hll_put_coupons(&work->settings, work->keys.items, work->keys.count, out);
            return true;
        }
    }
    struct hll_counter counter = {key_list_lend(&work->spare, (size_t)1 << survey.lg_k), .lg_k = survey.lg_k};
    if (survey.register_images == 0)
        count_gathered(&counter, &work->keys);
    else
        fold_registers(&counter, images, survey.register_images);
    add_coupons(&counter, images);
    hll_put_registers(counter.registers, counter.lg_k, work->settings.hll_width, counter.estimate, out);
    return true;
}

static inline void mark_coupons(struct hash_marks marks, uint64_t *side, struct hll_image image)
{
    for (size_t c = 0; c < image.coupon_count; c++)
        hash_marks_set(&marks, side, murmur_mix(hll_coupon_at(&image, c)));
}

static bool has_the_coupons(struct sketch_union *work, struct image_list images, const struct hll_image *united)
{
    struct hash_marks marks = hash_marks_new(work, united->coupon_count);
    mark_coupons(marks, marks.written, *united);
    for (size_t i = 0; i < images.count; i++) {
        struct hll_image image = hll_image_read(images.items[i]);
        if (image.registers != NULL)
            return false;
        mark_coupons(marks, marks.read, image);
    }
    return hash_marks_agree(&marks);
}

static bool has_the_registers(struct sketch_union *work, struct image_list images, const struct hll_image *united)
{
    if (united->lg_k != survey_images(&work->settings, images).lg_k)
        return false;
    size_t count = (size_t)1 << united->lg_k;
    uint8_t *read = key_list_lend(&work->spare, 2 * count), *written = read + count;
    hll_image_fold(united, united->lg_k, written);
    for (size_t i = 0; i < images.count; i++) {
        struct hll_image image = hll_image_read(images.items[i]);
        hll_image_fold(&image, united->lg_k, read);
    }
    return memcmp(read, written, count) == 0;
}

__attribute__((flatten)) static bool is_hll_union(struct sketch_union *work, struct image_list images,
                                                  struct slice result)
{
    struct hll_image united = hll_image_read(result);
    return united.registers != NULL ? has_the_registers(work, images, &united) : has_the_coupons(work, images, &united);
}

__attribute__((flatten)) static size_t count_fitting_hll(const struct sketch_settings *settings,
                                                         struct image_list images)
{
    return images_count_fitting(settings, images, check_hll, hll_fits);
}

const struct sketch_kind hll_kind = {
    "an HLL sketch", check_hll, hll_fits, put_hll_value, unite_hll, is_hll_union, count_fitting_hll,
};
