/* hll_image.h: the stored forms of an HLL sketch. A small one lists coupons, each a value above a 26-bit address. A
 * larger one has 2^lgK registers, each with the greatest value of the coupons whose addresses end in its number. */
#pragma once

#include "compactor/merge/sketch/kind.h"

enum {
    HLL_ADDRESS_BITS = 26,
    HLL_MAX_VALUE = 63,
};

/* An image, read. An empty one has no registers and no coupons. */
struct hll_image {
    uint32_t lg_k;
    enum hll_width width;
    const uint8_t *coupons; /* beside registers, they are the values that are too large for HLL_4 */
    size_t coupon_count;

    const uint8_t *registers; /* NULL if there are only coupons */
    uint8_t floor;            /* HLL_4 counts from here */
    bool has_stale_sums;
    /* The estimate that was kept while coupons came one by one, which is closer than one from the registers. 0 once two
     * sets of registers have met. */
    double running_estimate;
};

/* The sum of 2^-value over the registers, in the two parts in which doubles hold it exactly. */
struct hll_sums {
    double low_values;
    double high_values;
};

static inline uint32_t hll_coupon_at(const struct hll_image *image, size_t index)
{
    return (uint32_t)load_le(image->coupons + 4 * index, 4);
}

static inline void hll_sums_add(struct hll_sums *sums, unsigned value, double register_count)
{
    double inverse_power = double_of_bits((uint64_t)(1023 - value) << 52);
    *(value < 32 ? &sums->low_values : &sums->high_values) += register_count * inverse_power;
}

bool hll_image_check(struct slice bytes, struct error *err);
struct hll_image hll_image_read(struct slice bytes);
/* Raises 2^lg_k registers of a byte each to the image's. One with registers has that lgK or a larger one. */
void hll_image_fold(const struct hll_image *image, uint32_t lg_k, uint8_t *restrict registers);
struct hll_sums hll_sums_of(const uint8_t *registers, uint32_t lg_k);

/* The most coupons that a sketch lists before it turns to registers. */
size_t hll_max_coupons(uint32_t lg_k);
void hll_put_coupons(const struct sketch_settings *settings, const uint64_t *coupons, size_t count, struct buffer *out);
void hll_put_registers(const uint8_t *registers, uint32_t lg_k, enum hll_width width, double running_estimate,
                       struct buffer *out);
