/* The packing of longs, against one that goes bit by bit. */
#include "common/random.h"
#include "segment/file/encoding/blocks.h"
#include "segment/file/encoding/long_packing.h"
#include "t/support/test.h"

enum {
    COUNT = 601
};

static const size_t widths_bits[] = {1, 2, 4, 8, 12, 16, 20, 24, 32, 40, 48, 56, 64};

/* Few values make a table, and are their own places in it. More are stored as distances from 0. */
TEST_EACH(longs_of_every_width_are_packed_from_the_top_bit_down, COUNT_OF(widths_bits))
{
    struct random random = {(uint64_t)_i};
    size_t bits = widths_bits[_i], size = (COUNT * bits + 7) / 8;
    uint64_t largest = (UINT64_MAX >> (64 - bits)) >> (bits == 64 ? 2 : 0);
    union number numbers[COUNT], read[COUNT];
    uint8_t *expected = mem_alloc(size, 1), *packed = mem_alloc(size + BLOCK_SLACK_BYTES, 1);
    for (size_t i = 0; i < COUNT; i++) {
        numbers[i].bits = i < 256 ? i & largest : i == 256 ? largest : random_below(&random, largest + 1);
        for (size_t bit = 0, at = i * bits; bit < bits; bit++, at++)
            expected[at / 8] |= (uint8_t)((numbers[i].bits >> (bits - 1 - bit) & 1) << (7 - at % 8));
    }
    struct long_packer packer;
    ck_assert(long_packer_plan(&packer, numbers, COUNT));
    ck_assert_uint_eq(packer.bits, bits);
    long_packer_pack(&packer, numbers, COUNT, packed);
    ck_assert_mem_eq(packed, expected, size);

    for (size_t first = 0; first < COUNT; first += 25) {
        ck_assert(long_packing_unpack(&(struct long_packing){.bits = bits}, expected, first, COUNT - first, read));
        ck_assert_mem_eq(read, numbers + first, (COUNT - first) * sizeof *read);
    }
    mem_free(expected);
    mem_free(packed);
}
