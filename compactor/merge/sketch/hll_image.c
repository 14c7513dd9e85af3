#include "compactor/merge/sketch/hll_image.h"

enum {
    HEADER_INTS_AT = 0,
    VERSION_AT = 1,
    FAMILY_AT = 2,
    LG_K_AT = 3,
    LG_TABLE_AT = 4, /* the size of the hash table into which a reader puts the coupons */
    FLAGS_AT = 5,
    LIST_COUNT_AT = 6,
    FLOOR_AT = 6,
    MODE_AT = 7, /* and above its two bits, the width */
    LIST_AT = 8,
    SET_COUNT_AT = 8,
    SET_AT = 12,
    RUNNING_ESTIMATE_AT = 8,
    LOW_SUM_AT = 16,
    HIGH_SUM_AT = 24,
    FLOOR_COUNT_AT = 32,
    EXCEPTION_COUNT_AT = 36,
    REGISTERS_AT = 40,

    SERIAL_VERSION = 1,
    FAMILY = 7,
    FLAG_EMPTY = 0x04,
    FLAG_COMPACT = 0x08,
    FLAG_OUT_OF_ORDER = 0x10,
    FLAG_STALE_SUMS = 0x20,

    MIN_LG_K = 4,
    MAX_LG_K = 21,
    MIN_SET_LG_K = 8,
    MAX_LIST_COUPONS = 7,
    LIST_LG_TABLE = 3,
    MIN_SET_LG_TABLE = 5,
    EXCEPTION_NIBBLE = 15,
    BLOCK = 1 << MIN_LG_K,      /* registers; loops of this fixed length become vector instructions */
    COUNTED_SPAN = 128 * BLOCK, /* a byte can count one register of each block */
};

enum mode {
    MODE_LIST,
    MODE_SET,
    MODE_REGISTERS,
};

static const uint8_t header_bytes[] = {[MODE_LIST] = LIST_AT, [MODE_SET] = SET_AT, [MODE_REGISTERS] = REGISTERS_AT};

/* How many registers have each value. Every byte has an entry, so that damage can be counted too. */
struct histogram {
    uint32_t counts[UINT8_MAX + 1];
};

static size_t register_bytes(uint32_t lg_k, enum hll_width width)
{
    size_t count = (size_t)1 << lg_k;
    return width == HLL_4 ? count / 2 : width == HLL_6 ? count / 4 * 3 + 1 : count;
}

size_t hll_max_coupons(uint32_t lg_k)
{
    return lg_k < MIN_SET_LG_K ? MAX_LIST_COUPONS : (size_t)3 << (lg_k - 5);
}

struct hll_image hll_image_read(struct slice bytes)
{
    if (bytes.size == 0 || (bytes.data[FLAGS_AT] & FLAG_EMPTY) != 0)
        return (struct hll_image){0};
    enum mode mode = bytes.data[MODE_AT] % 4;
    struct hll_image image = {.lg_k = bytes.data[LG_K_AT], .width = bytes.data[MODE_AT] / 4};
    size_t coupons_at = header_bytes[mode];
    if (mode == MODE_REGISTERS) {
        uint8_t flags = bytes.data[FLAGS_AT];
        image.registers = bytes.data + REGISTERS_AT;
        image.floor = image.width == HLL_4 ? bytes.data[FLOOR_AT] : 0;
        image.has_stale_sums = (flags & FLAG_STALE_SUMS) != 0;
        image.running_estimate = (flags & FLAG_OUT_OF_ORDER) != 0 ? 0 : load_double(bytes.data + RUNNING_ESTIMATE_AT);
        coupons_at += register_bytes(image.lg_k, image.width);
    }
    image.coupons = bytes.data + coupons_at;
    image.coupon_count = (bytes.size - coupons_at) / 4;
    return image;
}

/* An exception reads as the least value that it could have. */
static inline void read_block(const struct hll_image *image, size_t first, uint8_t *restrict values)
{
    if (image->width == HLL_4) {
        const uint8_t *pairs = image->registers + first / 2;
        for (size_t i = 0; i < BLOCK / 2; i++) {
            values[2 * i] = (uint8_t)(image->floor + pairs[i] % 16);
            values[2 * i + 1] = (uint8_t)(image->floor + pairs[i] / 16);
        }
    } else if (image->width == HLL_6) {
        for (size_t i = 0; i < BLOCK; i += 4) {
            uint64_t bits = load_le(image->registers + (first + i) / 4 * 3, 4);
            for (size_t j = 0; j < 4; j++)
                values[i + j] = (uint8_t)(bits >> (6 * j) & HLL_MAX_VALUE);
        }
    } else {
        memcpy(values, image->registers + first, BLOCK);
    }
}

void hll_image_fold(const struct hll_image *image, uint32_t lg_k, uint8_t *restrict registers)
{
    size_t mask = ((size_t)1 << lg_k) - 1;
    for (size_t first = 0; image->registers != NULL && first < (size_t)1 << image->lg_k; first += BLOCK) {
        uint8_t values[BLOCK], *block = registers + (first & mask);
        read_block(image, first, values);
        for (size_t i = 0; i < BLOCK; i++)
            block[i] = MAX_OF(block[i], values[i]);
    }
    for (size_t i = 0; i < image->coupon_count; i++) {
        uint32_t coupon = hll_coupon_at(image, i);
        uint8_t value = (uint8_t)(coupon >> HLL_ADDRESS_BITS);
        registers[coupon & mask] = MAX_OF(registers[coupon & mask], value);
    }
}

/* The values lie close together, and most are alike. Comparing all with each of the few is quicker than counting them
 * one by one, where each count waits for the last. */
static void count_span(const uint8_t *values, size_t count, struct histogram *histogram)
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

static struct histogram count_values(const struct hll_image *image)
{
    struct histogram histogram = {0};
    uint8_t values[COUNTED_SPAN];
    size_t register_count = (size_t)1 << image->lg_k, count = MIN_OF(register_count, sizeof values);
    for (size_t first = 0; first < register_count; first += count) {
        for (size_t i = 0; i < count; i += BLOCK)
            read_block(image, first + i, values + i);
        count_span(values, count, &histogram);
    }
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
    uint8_t floor = bytes.data[FLOOR_AT];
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
    if ((bytes.data[FLAGS_AT] & FLAG_OUT_OF_ORDER) == 0 &&
        !(image->running_estimate > 0 && isfinite(image->running_estimate)))
        return sketch_damaged(err, "its estimate is out of range");
    struct hll_sums sums = sums_of(&histogram);
    bool has_count = image->width == HLL_4 || floor == 0;
    bool fits = sums.low_values == load_double(bytes.data + LOW_SUM_AT) &&
                sums.high_values == load_double(bytes.data + HIGH_SUM_AT) &&
                (!has_count || histogram.counts[floor] == load_le(bytes.data + FLOOR_COUNT_AT, 4));
    return fits || image->has_stale_sums || sketch_damaged(err, "its header does not fit its registers");
}

static bool check_size(struct slice bytes, enum mode mode, enum hll_width width, struct error *err)
{
    size_t count = bytes.data[LIST_COUNT_AT], size = header_bytes[mode];
    if (mode == MODE_SET)
        count = load_le(bytes.data + SET_COUNT_AT, 4);
    if (mode == MODE_REGISTERS) {
        count = width == HLL_4 ? load_le(bytes.data + EXCEPTION_COUNT_AT, 4) : 0;
        size += register_bytes(bytes.data[LG_K_AT], width);
    }
    bool may_have_table = (bytes.data[FLAGS_AT] & FLAG_COMPACT) == 0 && (mode != MODE_REGISTERS || width == HLL_4);
    if (may_have_table && bytes.size > size + 4 * count)
        return sketch_never_stored(err, "the updatable form");
    if (bytes.size != size + 4 * count || ((bytes.data[FLAGS_AT] & FLAG_EMPTY) != 0 && bytes.size > LIST_AT))
        return sketch_damaged(err, "its header claims %zu bytes",
                              (bytes.data[FLAGS_AT] & FLAG_EMPTY) != 0 ? LIST_AT : size + 4 * count);
    return true;
}

bool hll_image_check(struct slice bytes, struct error *err)
{
    unsigned lg_k = bytes.data[LG_K_AT], mode = bytes.data[MODE_AT] % 4, width = bytes.data[MODE_AT] / 4;
    if (bytes.data[VERSION_AT] != SERIAL_VERSION || bytes.data[FAMILY_AT] != FAMILY)
        return sketch_damaged(err, "it has version %u and family %u", bytes.data[VERSION_AT], bytes.data[FAMILY_AT]);
    if (lg_k < MIN_LG_K || lg_k > MAX_LG_K || mode > MODE_REGISTERS || width > HLL_8 ||
        bytes.data[HEADER_INTS_AT] != header_bytes[mode] / 4 || bytes.size < header_bytes[mode])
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

/* Zeroes the header, and fills in what all modes have. */
static uint8_t *put_header(enum mode mode, uint32_t lg_k, enum hll_width width, size_t body_bytes, struct buffer *out)
{
    uint8_t *image = memset(put_space(out, header_bytes[mode] + body_bytes), 0, header_bytes[mode]);
    image[HEADER_INTS_AT] = header_bytes[mode] / 4;
    image[VERSION_AT] = SERIAL_VERSION;
    image[FAMILY_AT] = FAMILY;
    image[LG_K_AT] = (uint8_t)lg_k;
    image[FLAGS_AT] = mode != MODE_REGISTERS || width == HLL_4 ? FLAG_COMPACT : 0;
    image[MODE_AT] = (uint8_t)(width * 4 + mode);
    return image;
}

void hll_put_coupons(const struct sketch_settings *settings, const uint64_t *coupons, size_t count, struct buffer *out)
{
    if (count == 0)
        return;
    enum mode mode = count <= MAX_LIST_COUPONS ? MODE_LIST : MODE_SET;
    uint8_t *image = put_header(mode, settings->precision, settings->hll_width, 4 * count, out);
    if (mode == MODE_LIST) {
        image[LG_TABLE_AT] = LIST_LG_TABLE;
        image[LIST_COUNT_AT] = (uint8_t)count;
    } else {
        image[LG_TABLE_AT] = MIN_SET_LG_TABLE;
        while (4 * count > (size_t)3 << image[LG_TABLE_AT])
            image[LG_TABLE_AT]++;
        store_le(image + SET_COUNT_AT, count, 4);
    }
    for (size_t i = 0; i < count; i++)
        store_le(image + header_bytes[mode] + 4 * i, coupons[i], 4);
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
    size_t count = (size_t)1 << lg_k, exception_count = 0, size = register_bytes(lg_k, width);
    uint8_t floor = 0;
    while (width == HLL_4 && histogram.counts[floor] == 0)
        floor++;
    for (unsigned value = floor + (unsigned)EXCEPTION_NIBBLE; width == HLL_4 && value <= HLL_MAX_VALUE; value++)
        exception_count += histogram.counts[value];

    uint8_t *image = put_header(MODE_REGISTERS, lg_k, width, size + 4 * exception_count, out);
    struct hll_sums sums = sums_of(&histogram);
    image[FLAGS_AT] |= running_estimate == 0 ? FLAG_OUT_OF_ORDER : 0;
    image[FLOOR_AT] = floor;
    store_double(image + RUNNING_ESTIMATE_AT, running_estimate);
    store_double(image + LOW_SUM_AT, sums.low_values);
    store_double(image + HIGH_SUM_AT, sums.high_values);
    store_le(image + FLOOR_COUNT_AT, histogram.counts[floor], 4);
    store_le(image + EXCEPTION_COUNT_AT, exception_count, 4);
    if (width == HLL_4) {
        store_nibbles(registers, count, floor, image + REGISTERS_AT);
        store_exceptions(registers, floor, exception_count, image + REGISTERS_AT + size);
    } else if (width == HLL_6) {
        store_six_bits(registers, count, image + REGISTERS_AT);
    } else {
        memcpy(image + REGISTERS_AT, registers, count);
    }
}
