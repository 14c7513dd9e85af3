#include "compactor/merge/sketch/hll_image.h"

#include "common/cpu.h"

enum {
    SERIAL_VERSION = 1,
    FAMILY = 7,

    MIN_LG_K = 4,
    MAX_LG_K = 21,
    MIN_SET_LG_K = 8,
    MAX_LIST_COUPONS = 7,
    LIST_LG_TABLE = 3,
    MIN_SET_LG_TABLE = 5,
    EXCEPTION_NIBBLE = 15,
    BLOCK = 1 << MIN_LG_K, /* registers; loops of this fixed length become vector instructions */
    SPAN = 128 * BLOCK,    /* registers that are unpacked at a time; a byte can count one of each block */
};

/* How many registers have each value. Every byte has an entry, so that damage can be counted too. */
struct histogram {
    uint32_t counts[UINT8_MAX + 1];
};

size_t hll_max_coupons(uint32_t lg_k)
{
    return lg_k < MIN_SET_LG_K ? MAX_LIST_COUPONS : (size_t)3 << (lg_k - 5);
}

/* Gives each register a byte. An exception reads as the least value that it could have. */
static inline __attribute__((always_inline)) void read_span(const struct hll_image *image, size_t first, size_t count,
                                                            uint8_t *restrict values)
{
    const uint8_t *stored = image->registers, floor = image->floor;
    if (image->width == HLL_4) {
#pragma omp simd
        for (size_t i = 0; i < count / 2; i++) {
            values[2 * i] = (uint8_t)(floor + stored[first / 2 + i] % 16);
            values[2 * i + 1] = (uint8_t)(floor + stored[first / 2 + i] / 16);
        }
    } else if (image->width == HLL_6) {
        for (size_t i = 0; i < count; i += 4) {
            uint64_t bits = load_le(stored + (first + i) / 4 * 3, 4);
            for (size_t j = 0; j < 4; j++)
                values[i + j] = (uint8_t)(bits >> (6 * j) & HLL_MAX_VALUE);
        }
    } else {
        memcpy(values, stored + first, count);
    }
}

VECTORIZED(raise_registers, (const struct hll_image *image, size_t register_count, uint8_t *registers),
           (image, register_count, registers))
{
    uint8_t values[SPAN];
    size_t count = MIN_OF(register_count, sizeof values);
    for (size_t first = 0; first < (size_t)1 << image->lg_k; first += count) {
        uint8_t *raised = registers + (first & (register_count - 1));
        read_span(image, first, count, values);
#pragma omp simd
        for (size_t i = 0; i < count; i++)
            raised[i] = MAX_OF(raised[i], values[i]);
    }
}

void hll_image_fold(const struct hll_image *image, uint32_t lg_k, uint8_t *restrict registers)
{
    size_t mask = ((size_t)1 << lg_k) - 1;
    if (image->registers != NULL)
        raise_registers(image, mask + 1, registers);
    for (size_t i = 0; i < image->coupon_count; i++) {
        uint32_t coupon = hll_coupon_at(image, i);
        uint8_t value = (uint8_t)(coupon >> HLL_ADDRESS_BITS);
        registers[coupon & mask] = MAX_OF(registers[coupon & mask], value);
    }
}

/* The values lie close together, and most are alike. Comparing all with each of the few is quicker than counting them
 * one by one, where each count waits for the last. */
static inline __attribute__((always_inline)) void count_span(const uint8_t *values, size_t count,
                                                             struct histogram *histogram)
{
    uint8_t least = UINT8_MAX, greatest = 0;
#pragma omp simd reduction(min : least) reduction(max : greatest)
    for (size_t i = 0; i < count; i++) {
        least = MIN_OF(least, values[i]);
        greatest = MAX_OF(greatest, values[i]);
    }
    for (unsigned value = least; value <= greatest; value++) {
        uint8_t counts[BLOCK] = {0};
#pragma GCC unroll 4
        for (size_t first = 0; first < count; first += BLOCK)
            for (size_t i = 0; i < BLOCK; i++)
                counts[i] = (uint8_t)(counts[i] + (values[first + i] == (uint8_t)value));
        for (size_t i = 0; i < BLOCK; i++)
            histogram->counts[value] += counts[i];
    }
}

VECTORIZED(add_to_histogram, (const struct hll_image *image, struct histogram *histogram), (image, histogram))
{
    uint8_t values[SPAN];
    size_t register_count = (size_t)1 << image->lg_k, count = MIN_OF(register_count, sizeof values);
    for (size_t first = 0; first < register_count; first += count) {
        read_span(image, first, count, values);
        count_span(values, count, histogram);
    }
}

static struct histogram count_values(const struct hll_image *image)
{
    struct histogram histogram = {0};
    add_to_histogram(image, &histogram);
    return histogram;
}

static struct histogram count_bytes(const uint8_t *registers, uint32_t lg_k)
{
    return count_values(&(struct hll_image){.lg_k = lg_k, .width = HLL_8, .registers = registers});
}

static struct hll_sums sums_of(const struct histogram *histogram)
{
    struct hll_sums sums = {0};
    for (unsigned value = 0; value <= HLL_MAX_VALUE; value++)
        hll_sums_add(&sums, value, histogram->counts[value]);
    return sums;
}

struct hll_sums hll_sums_of(const uint8_t *registers, uint32_t lg_k)
{
    struct histogram histogram = count_bytes(registers, lg_k);
    return sums_of(&histogram);
}

/* Moves the exceptions' counts to their true values. */
static bool count_exceptions(const struct hll_image *image, struct histogram *histogram, struct error *err)
{
    unsigned least = image->floor + (unsigned)EXCEPTION_NIBBLE;
    if (histogram->counts[least] != image->coupon_count)
        return sketch_damaged(err, "%u registers are exceptions, and it lists %zu", histogram->counts[least],
                              image->coupon_count);
    for (size_t i = 0; i < image->coupon_count; i++) {
        uint32_t coupon = hll_coupon_at(image, i), number = coupon & ((UINT32_C(1) << image->lg_k) - 1);
        unsigned nibble = ((unsigned)image->registers[number / 2] >> (number % 2 * 4)) % 16,
                 value = coupon >> HLL_ADDRESS_BITS;
        if (nibble != EXCEPTION_NIBBLE || value < least)
            return sketch_damaged(err, "register %u is listed as an exception, and is none", number);
        histogram->counts[least]--;
        histogram->counts[value]++;
    }
    return true;
}

/* Queries estimate from the header alone, so it must fit the registers. Beside a floor above 0, the wider forms don't
 * keep their count up to date. */
static bool check_registers(struct slice bytes, const struct hll_image *image, struct error *err)
{
    uint8_t floor = bytes.data[HLL_FLOOR_AT];
    if (floor > HLL_MAX_VALUE)
        return sketch_damaged(err, "it claims a least register of %u", floor);
    struct histogram histogram = count_values(image);
    if (image->width == HLL_4 && !count_exceptions(image, &histogram, err))
        return false;
    uint32_t in_range = 0;
    for (unsigned value = 0; value <= HLL_MAX_VALUE; value++)
        in_range += histogram.counts[value];
    if (in_range != UINT32_C(1) << image->lg_k || histogram.counts[0] == in_range)
        return sketch_damaged(err, "its registers are out of range, or all 0");
    if ((bytes.data[HLL_FLAGS_AT] & HLL_FLAG_OUT_OF_ORDER) == 0 &&
        !(image->running_estimate > 0 && isfinite(image->running_estimate)))
        return sketch_damaged(err, "its estimate is out of range");
    struct hll_sums sums = sums_of(&histogram);
    bool has_count = image->width == HLL_4 || floor == 0;
    bool fits = sums.low_values == load_double(bytes.data + HLL_LOW_SUM_AT) &&
                sums.high_values == load_double(bytes.data + HLL_HIGH_SUM_AT) &&
                (!has_count || histogram.counts[floor] == load_le(bytes.data + HLL_FLOOR_COUNT_AT, 4));
    return fits || image->has_stale_sums || sketch_damaged(err, "its header does not fit its registers");
}

static bool check_size(struct slice bytes, enum hll_mode mode, enum hll_width width, struct error *err)
{
    size_t count = bytes.data[HLL_LIST_COUNT_AT], size = hll_header_bytes[mode];
    if (mode == HLL_MODE_SET)
        count = load_le(bytes.data + HLL_SET_COUNT_AT, 4);
    if (mode == HLL_MODE_REGISTERS) {
        count = width == HLL_4 ? load_le(bytes.data + HLL_EXCEPTION_COUNT_AT, 4) : 0;
        size += hll_register_bytes(bytes.data[HLL_LG_K_AT], width);
    }
    bool may_have_table =
        (bytes.data[HLL_FLAGS_AT] & HLL_FLAG_COMPACT) == 0 && (mode != HLL_MODE_REGISTERS || width == HLL_4);
    if (may_have_table && bytes.size > size + 4 * count)
        return sketch_never_stored(err, "the updatable form");
    if (bytes.size != size + 4 * count ||
        ((bytes.data[HLL_FLAGS_AT] & HLL_FLAG_EMPTY) != 0 && bytes.size > HLL_LIST_AT))
        return sketch_damaged(err, "its header claims %zu bytes",
                              (bytes.data[HLL_FLAGS_AT] & HLL_FLAG_EMPTY) != 0 ? HLL_LIST_AT : size + 4 * count);
    return true;
}

bool hll_image_check(struct slice bytes, struct error *err)
{
    unsigned lg_k = bytes.data[HLL_LG_K_AT], mode = bytes.data[HLL_MODE_AT] % 4, width = bytes.data[HLL_MODE_AT] / 4;
    if (bytes.data[HLL_VERSION_AT] != SERIAL_VERSION || bytes.data[HLL_FAMILY_AT] != FAMILY)
        return sketch_damaged(err, "it has version %u and family %u", bytes.data[HLL_VERSION_AT],
                              bytes.data[HLL_FAMILY_AT]);
    if (lg_k < MIN_LG_K || lg_k > MAX_LG_K || mode > HLL_MODE_REGISTERS || width > HLL_8 ||
        bytes.data[HLL_HEADER_INTS_AT] != hll_header_bytes[mode] / 4 || bytes.size < hll_header_bytes[mode])
        return sketch_damaged(err, "it claims lgK %u, mode %u and type %u", lg_k, mode, width);
    if (!check_size(bytes, mode, width, err))
        return false;
    struct hll_image image = hll_image_read(bytes);
    if (image.registers != NULL)
        return check_registers(bytes, &image, err);
    for (size_t i = 0; i < image.coupon_count; i++)
        if (hll_coupon_at(&image, i) >> HLL_ADDRESS_BITS == 0)
            return sketch_damaged(err, "coupon %zu has no value", i);
    return true;
}

/* Fills in what all modes have. */
static inline uint8_t *put_header(enum hll_mode mode, uint32_t lg_k, enum hll_width width, size_t body_bytes,
                                  struct buffer *out)
{
    uint8_t *image = memset(put_space(out, hll_header_bytes[mode] + body_bytes), 0, SKETCH_HEADER_BYTES);
    image[HLL_HEADER_INTS_AT] = hll_header_bytes[mode] / 4;
    image[HLL_VERSION_AT] = SERIAL_VERSION;
    image[HLL_FAMILY_AT] = FAMILY;
    image[HLL_LG_K_AT] = (uint8_t)lg_k;
    image[HLL_FLAGS_AT] = mode != HLL_MODE_REGISTERS || width == HLL_4 ? HLL_FLAG_COMPACT : 0;
    image[HLL_MODE_AT] = (uint8_t)(width * 4 + mode);
    return image;
}

void hll_put_coupons(const struct sketch_settings *settings, const uint64_t *coupons, size_t count, struct buffer *out)
{
    if (count == 0)
        return;
    enum hll_mode mode = count <= MAX_LIST_COUPONS ? HLL_MODE_LIST : HLL_MODE_SET;
    uint8_t *image = put_header(mode, settings->precision, settings->hll_width, 4 * count, out);
    if (mode == HLL_MODE_LIST) {
        image[HLL_LG_TABLE_AT] = LIST_LG_TABLE;
        image[HLL_LIST_COUNT_AT] = (uint8_t)count;
    } else {
        image[HLL_LG_TABLE_AT] = MIN_SET_LG_TABLE;
        while (4 * count > (size_t)3 << image[HLL_LG_TABLE_AT])
            image[HLL_LG_TABLE_AT]++;
        store_le(image + HLL_SET_COUNT_AT, count, 4);
    }
    for (size_t i = 0; i < count; i++)
        store_le(image + hll_header_bytes[mode] + 4 * i, coupons[i], 4);
}

static void store_nibbles(const uint8_t *registers, size_t count, uint8_t floor, uint8_t *restrict out)
{
    for (size_t first = 0; first < count; first += BLOCK) {
        uint8_t nibbles[BLOCK];
        for (size_t i = 0; i < BLOCK; i++)
            nibbles[i] = (uint8_t)MIN_OF((uint8_t)(registers[first + i] - floor), EXCEPTION_NIBBLE);
        for (size_t i = 0; i < BLOCK / 2; i++)
            out[first / 2 + i] = (uint8_t)(nibbles[2 * i] | nibbles[2 * i + 1] << 4);
    }
}

static void store_exceptions(const uint8_t *registers, uint8_t floor, size_t count, uint8_t *out)
{
    for (size_t number = 0, found = 0; found < count; number++)
        if (registers[number] - floor >= EXCEPTION_NIBBLE)
            store_le(out + 4 * found++, (uint64_t)registers[number] << HLL_ADDRESS_BITS | number, 4);
}

/* Each store of four bytes has a zero at its end, which the next overwrites; the last is part of the form. */
static void store_six_bits(const uint8_t *registers, size_t count, uint8_t *out)
{
    for (size_t first = 0; first < count; first += 4) {
        uint32_t bits = 0;
        for (size_t i = 0; i < 4; i++)
            bits |= (uint32_t)registers[first + i] << (6 * i);
        store_le(out + first / 4 * 3, bits, 4);
    }
}

void hll_put_registers(const uint8_t *registers, uint32_t lg_k, enum hll_width width, double running_estimate,
                       struct buffer *out)
{
    struct histogram histogram = count_bytes(registers, lg_k);
    size_t count = (size_t)1 << lg_k, exception_count = 0, size = hll_register_bytes(lg_k, width);
    uint8_t floor = 0;
    while (width == HLL_4 && histogram.counts[floor] == 0)
        floor++;
    for (unsigned value = floor + (unsigned)EXCEPTION_NIBBLE; width == HLL_4 && value <= HLL_MAX_VALUE; value++)
        exception_count += histogram.counts[value];

    uint8_t *image = put_header(HLL_MODE_REGISTERS, lg_k, width, size + 4 * exception_count, out);
    struct hll_sums sums = sums_of(&histogram);
    image[HLL_FLAGS_AT] |= running_estimate == 0 ? HLL_FLAG_OUT_OF_ORDER : 0;
    image[HLL_FLOOR_AT] = floor;
    store_double(image + HLL_RUNNING_ESTIMATE_AT, running_estimate);
    store_double(image + HLL_LOW_SUM_AT, sums.low_values);
    store_double(image + HLL_HIGH_SUM_AT, sums.high_values);
    store_le(image + HLL_FLOOR_COUNT_AT, histogram.counts[floor], 4);
    store_le(image + HLL_EXCEPTION_COUNT_AT, exception_count, 4);
    if (width == HLL_4) {
        store_nibbles(registers, count, floor, image + HLL_REGISTERS_AT);
        store_exceptions(registers, floor, exception_count, image + HLL_REGISTERS_AT + size);
    } else if (width == HLL_6) {
        store_six_bits(registers, count, image + HLL_REGISTERS_AT);
    } else {
        memcpy(image + HLL_REGISTERS_AT, registers, count);
    }
}
