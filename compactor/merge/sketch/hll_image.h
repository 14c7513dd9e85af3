/* hll_image.h: the stored forms of an HLL sketch. A small one lists coupons, each a value above a 26-bit address. A
 * larger one has 2^lgK registers, each with the greatest value of the coupons whose addresses end in its number. */
#pragma once

#include "compactor/merge/sketch/kind.h"

enum {
    HLL_ADDRESS_BITS = 26,
    HLL_MAX_VALUE = 63,
};

/* The header. */
enum {
    HLL_HEADER_INTS_AT = 0,
    HLL_VERSION_AT = 1,
    HLL_FAMILY_AT = 2,
    HLL_LG_K_AT = 3,
    HLL_LG_TABLE_AT = 4, /* the size of the hash table into which a reader puts the coupons */
    HLL_FLAGS_AT = 5,
    HLL_LIST_COUNT_AT = 6,
    HLL_FLOOR_AT = 6,
    HLL_MODE_AT = 7, /* and above its two bits, the width */
    HLL_LIST_AT = 8,
    HLL_SET_COUNT_AT = 8,
    HLL_SET_AT = 12,
    HLL_RUNNING_ESTIMATE_AT = 8,
    HLL_LOW_SUM_AT = 16,
    HLL_HIGH_SUM_AT = 24,
    HLL_FLOOR_COUNT_AT = 32,
    HLL_EXCEPTION_COUNT_AT = 36,
    HLL_REGISTERS_AT = 40,

    HLL_FLAG_EMPTY = 0x04,
    HLL_FLAG_COMPACT = 0x08,
    HLL_FLAG_OUT_OF_ORDER = 0x10,
    HLL_FLAG_STALE_SUMS = 0x20,
};

enum hll_mode {
    HLL_MODE_LIST,
    HLL_MODE_SET,
    HLL_MODE_REGISTERS,
};

static const uint8_t hll_header_bytes[] = {
    [HLL_MODE_LIST] = HLL_LIST_AT, [HLL_MODE_SET] = HLL_SET_AT, [HLL_MODE_REGISTERS] = HLL_REGISTERS_AT};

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

static inline size_t hll_register_bytes(uint32_t lg_k, enum hll_width width)
{
    size_t count = (size_t)1 << lg_k;
    return width == HLL_4 ? count / 2 : width == HLL_6 ? count / 4 * 3 + 1 : count;
}

/* Inline, because most images hold a coupon or two, and cost less to read than to pass on. */
static inline struct hll_image hll_image_read(struct slice bytes)
{
    if (bytes.size == 0 || (bytes.data[HLL_FLAGS_AT] & HLL_FLAG_EMPTY) != 0)
        return (struct hll_image){0};
    enum hll_mode mode = bytes.data[HLL_MODE_AT] % 4;
    struct hll_image image = {.lg_k = bytes.data[HLL_LG_K_AT], .width = bytes.data[HLL_MODE_AT] / 4};
    size_t coupons_at = hll_header_bytes[mode];
    if (mode == HLL_MODE_REGISTERS) {
        uint8_t flags = bytes.data[HLL_FLAGS_AT];
        image.registers = bytes.data + HLL_REGISTERS_AT;
        image.floor = image.width == HLL_4 ? bytes.data[HLL_FLOOR_AT] : 0;
        image.has_stale_sums = (flags & HLL_FLAG_STALE_SUMS) != 0;
        image.running_estimate =
            (flags & HLL_FLAG_OUT_OF_ORDER) != 0 ? 0 : load_double(bytes.data + HLL_RUNNING_ESTIMATE_AT);
        coupons_at += hll_register_bytes(image.lg_k, image.width);
    }
    image.coupons = bytes.data + coupons_at;
    image.coupon_count = (bytes.size - coupons_at) / 4;
    return image;
}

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
/* Raises 2^lg_k registers of a byte each to the image's. One with registers has that lgK or a larger one. */
void hll_image_fold(const struct hll_image *image, uint32_t lg_k, uint8_t *restrict registers);
struct hll_sums hll_sums_of(const uint8_t *registers, uint32_t lg_k);

/* The most coupons that a sketch lists before it turns to registers. */
size_t hll_max_coupons(uint32_t lg_k);
void hll_put_coupons(const struct sketch_settings *settings, const uint64_t *coupons, size_t count, struct buffer *out);
void hll_put_registers(const uint8_t *registers, uint32_t lg_k, enum hll_width width, double running_estimate,
                       struct buffer *out);
