/* Code with vector instructions, with its twin in plain C as the oracle. On a processor that lacks them, both are the
 * same. The property test compares whole merges too. */
#include "common/cpu.h"
#include "common/random.h"
#include "compactor/merge/column/key_ranks.h"
#include "compactor/merge/column/row_order.h"
#include "compactor/merge/column/value_hash.h"
#include "compactor/merge/partition/key_text.h"
#include "compactor/merge/sketch/hll_image.h"
#include "segment/file/bytes.h"
#include "segment/file/encoding/string_dictionary.h"
#include "t/support/test.h"

#include <math.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    VALUE_COUNT = 1003,
    LONGEST = 200,
    KINDS_OF_VECTORS = CPU_AVX512 + 1,
};

/* Null, and strings of every size. Some hold a byte that needs an escape, or is not its own rank. */
static struct slice *make_values(struct random *random, struct arena *arena)
{
    static const uint8_t odd[] = {0, 0x1F, ' ', '"', '\\', 0x7F, 0xC3, 0xED, 0xEE, 0xEF, 0xF0, 0xFF};
    struct slice *values = arena_alloc(arena, VALUE_COUNT, sizeof *values);
    for (size_t i = 1; i < VALUE_COUNT; i++) {
        size_t size = (i - 1) % LONGEST;
        uint8_t *bytes = arena_alloc(arena, size + 1, 1);
        for (size_t at = 0; at < size; at++)
            bytes[at] = (uint8_t)('a' + (random_below(random, 40) == 0));
        if (size > 0 && random_below(random, 2) == 0)
            bytes[random_below(random, size)] = odd[random_below(random, COUNT_OF(odd))];
        values[i] = (struct slice){bytes, size};
    }
    return values;
}

TEST_EACH(strings_hash_alike_with_any_vectors, 8)
{
    struct random random = {(uint64_t)_i};
    struct arena arena = {0};
    const struct slice *values = make_values(&random, &arena);
    uint64_t hashes[KINDS_OF_VECTORS][VALUE_COUNT];
    uint32_t keys[KINDS_OF_VECTORS][VALUE_COUNT];
    for (int i = 0; i < KINDS_OF_VECTORS; i++) {
        cpu_allow((enum cpu_vectors)i);
        hash_slices(values, VALUE_COUNT, (uint64_t)_i, hashes[i]);
        key_text_hash_strings(values, VALUE_COUNT, keys[i]);
        ck_assert_mem_eq(hashes[i], hashes[CPU_PLAIN], sizeof hashes[i]);
        ck_assert_mem_eq(keys[i], keys[CPU_PLAIN], sizeof keys[i]);
    }
    arena_free(&arena);
}

/* Sanitizers don't see these loads. */
TEST_EACH(no_page_beside_a_string_is_read_and_no_byte_beside_it_counts, KINDS_OF_VECTORS)
{
    cpu_allow((enum cpu_vectors)_i);
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    uint8_t *pages = mmap(NULL, 3 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ck_assert(pages != MAP_FAILED && mprotect(pages + page, page, PROT_READ | PROT_WRITE) == 0);
    memset(pages + page, 'x', page);
    struct slice values[2 * LONGEST];
    for (size_t size = 0; size < LONGEST; size++) {
        values[2 * size] = (struct slice){pages + page, size};
        values[2 * size + 1] = (struct slice){pages + 2 * page - size, size};
    }
    uint64_t hashes[COUNT_OF(values)];
    uint32_t keys[COUNT_OF(values)];
    hash_slices(values, COUNT_OF(values), 1, hashes);
    key_text_hash_strings(values, COUNT_OF(values), keys);
    for (size_t i = 0; i < COUNT_OF(values); i += 2)
        ck_assert(hashes[i] == hashes[i + 1] && keys[i] == keys[i + 1]);
    munmap(pages, 3 * page);
    cpu_allow(CPU_AVX512);
}

TEST(the_hash_of_a_string_changes_with_each_bit_its_size_its_seed_and_the_order_of_its_words)
{
    uint8_t bytes[LONGEST] = {0};
    for (size_t size = 0; size < LONGEST; size++) {
        struct slice value = {bytes, size};
        uint64_t hash = hash_of_slice(value, 0), with_first = 0;
        bool all_differ = hash != HASH_OF_NULL && hash != hash_of_slice(value, 1) &&
                          hash != hash_of_slice((struct slice){bytes, size + 1}, 0);
        for (size_t bit = 0; bit < 8 * size; bit++) {
            bytes[bit / 8] ^= (uint8_t)(1 << bit % 8);
            uint64_t changed = hash_of_slice(value, 0);
            all_differ &= changed != hash && changed != with_first;
            with_first = bit == 0 ? changed : with_first;
            bytes[bit / 8] = 0;
        }
        ck_assert_msg(all_differ, "size %zu", size);
    }
}

TEST_EACH(numbers_hash_alike_one_by_one_and_with_any_vectors, KINDS_OF_VECTORS)
{
    static const double odd[] = {0.0, -0.0, INFINITY, -INFINITY, NAN, -NAN, 5e-324};
    struct random random = {1};
    union number numbers[VALUE_COUNT];
    uint8_t nulls[VALUE_COUNT];
    for (size_t i = 0; i < VALUE_COUNT; i++) {
        numbers[i] =
            i < COUNT_OF(odd) ? (union number){.as_double = odd[i]} : (union number){.bits = random_next(&random)};
        nulls[i] = i % 9 == 8;
    }
    cpu_allow((enum cpu_vectors)_i);
    uint64_t longs[VALUE_COUNT] = {0}, doubles[VALUE_COUNT] = {0};
    hash_add_numbers(COLUMN_LONG, numbers, NULL, VALUE_COUNT, 7, longs);
    hash_add_numbers(COLUMN_DOUBLE, numbers, nulls, VALUE_COUNT, 7, doubles);
    bool are_alike = doubles[4] == doubles[5] && doubles[0] != doubles[1];
    for (size_t i = 0; i < VALUE_COUNT; i++)
        are_alike &= longs[i] == hash_of_number(COLUMN_LONG, numbers[i], 7) &&
                     doubles[i] == (nulls[i] ? HASH_OF_NULL : hash_of_number(COLUMN_DOUBLE, numbers[i], 7));
    ck_assert(are_alike);
    cpu_allow(CPU_AVX512);
}

TEST_EACH(ranks_sort_a_few_keys_and_keep_equal_ones_in_order_with_any_vectors, KINDS_OF_VECTORS)
{
    struct random random = {1};
    cpu_allow((enum cpu_vectors)_i);
    for (size_t trial = 0; trial < 1000; trial++) {
        size_t count = 1 + trial % KEY_RANKS_MAX;
        uint64_t keys[KEY_RANKS_MAX];
        uint8_t ranks[KEY_RANKS_MAX];
        for (size_t i = 0; i < count; i++)
            keys[i] = trial % 3 == 0 ? random_next(&random) : random_below(&random, 4) - 2;
        key_ranks_find(keys, count, ranks);
        bool are_sorted = true;
        for (size_t i = 0; i < count; i++) {
            are_sorted &= ranks[i] < count;
            for (size_t later = i + 1; later < count; later++)
                are_sorted &= keys[i] <= keys[later] ? ranks[i] < ranks[later] : ranks[i] > ranks[later];
        }
        ck_assert(are_sorted);
    }
    cpu_allow(CPU_AVX512);
}

static int compare_keys(const void *a, const void *b)
{
    uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

TEST_EACH(runs_of_any_length_are_merged_with_any_vectors, KINDS_OF_VECTORS)
{
    struct random random = {1};
    struct key_list list = {0}, spare = {0};
    cpu_allow((enum cpu_vectors)_i);
    for (size_t count = 1; count < VALUE_COUNT; count++) {
        list.count = 0;
        uint64_t *keys = key_list_reserve(&list, count), expected[VALUE_COUNT];
        for (; list.count < count; list.count++)
            keys[list.count] = count % 3 == 0 ? random_below(&random, 9) - 4 : random_next(&random);
        for (size_t start = 0, length; start < count; start += length) {
            length = 1 + random_below(&random, count % 5 == 0 ? 1 : count - start);
            mem_sort(keys + start, length, sizeof *keys, compare_keys);
        }
        mem_sort(memcpy(expected, keys, count * sizeof *keys), count, sizeof *keys, compare_keys);
        key_list_sort(&list, &spare);
        ck_assert(list.count == count && memcmp(list.items, expected, count * sizeof *keys) == 0);
    }
    cpu_allow(CPU_AVX512);
    mem_free(list.items);
    mem_free(spare.items);
}

static bool hll_registers_are_read_back(struct random *random, uint32_t lg_k, enum hll_width width)
{
    size_t count = (size_t)1 << lg_k;
    uint8_t *registers = mem_alloc(count, 1), *wanted = mem_alloc(count, 1), *folded = mem_alloc(count, 1);
    struct hll_sums sums = {0};
    for (size_t i = 0; i < count; i++) {
        registers[i] = (uint8_t)(2 + random_below(random, i % 50 == 0 ? HLL_MAX_VALUE - 1 : 6));
        hll_sums_add(&sums, registers[i], 1);
    }
    struct buffer stored = {0};
    struct error err;
    hll_put_registers(registers, lg_k, width, 0, &stored);
    struct hll_sums counted = hll_sums_of(registers, lg_k);
    bool ok = hll_image_check(slice_of_buffer(&stored), &err) && counted.low_values == sums.low_values &&
              counted.high_values == sums.high_values;
    struct hll_image image = hll_image_read(slice_of_buffer(&stored));
    for (uint32_t fewer = 4; fewer <= lg_k; fewer++) {
        memset(wanted, 0, count);
        for (size_t i = 0; i < count; i++)
            wanted[i % (1U << fewer)] = MAX_OF(wanted[i % (1U << fewer)], registers[i]);
        hll_image_fold(&image, fewer, memset(folded, 0, count));
        ok &= memcmp(folded, wanted, count) == 0;
    }
    buffer_free(&stored);
    mem_free(registers);
    mem_free(wanted);
    mem_free(folded);
    return ok;
}

TEST_EACH(hll_registers_are_counted_and_folded_with_any_vectors, KINDS_OF_VECTORS)
{
    struct random random = {1};
    cpu_allow((enum cpu_vectors)_i);
    for (uint32_t lg_k = 4; lg_k <= 14; lg_k++)
        for (enum hll_width width = HLL_4; width <= HLL_8; width++)
            ck_assert_msg(hll_registers_are_read_back(&random, lg_k, width), "lgK %u, width %d", lg_k, (int)width);
    cpu_allow(CPU_AVX512);
}

/* The run is long enough to be cut by its highest bits first. Its keys are equal, ascend, or all but once, or are
 * random. */
TEST_EACH(a_long_run_of_ties_is_sorted_with_any_vectors, 4 * KINDS_OF_VECTORS)
{
    enum {
        COUNT = 140001
    };
    struct random random = {1};
    struct row_order order = row_order_new(COUNT);
    uint32_t *keys = mem_alloc(COUNT, sizeof *keys);
    for (uint32_t row = 0; row < COUNT; row++) {
        const uint32_t by_shape[] = {7, row / 3, row + 1 < COUNT ? row + 1 : 0, (uint32_t)random_next(&random)};
        order.rows[row] = row;
        keys[row] = by_shape[_i / KINDS_OF_VECTORS];
    }
    cpu_allow((enum cpu_vectors)(_i % KINDS_OF_VECTORS));
    row_order_refine(&order, keys);
    bool is_sorted = true;
    for (size_t at = 1; at < COUNT; at++) {
        uint32_t before = order.rows[at - 1], row = order.rows[at];
        is_sorted &= order.starts[at] != 0 ? keys[before] < keys[row] : keys[before] == keys[row] && before < row;
    }
    ck_assert(is_sorted);
    cpu_allow(CPU_AVX512);
    row_order_free(&order);
    mem_free(keys);
}

/* The last values are compared otherwise than those that more bytes follow. */
static bool reads_in_order(struct slice first, struct slice second, bool are_last)
{
    uint8_t greatest[LONGEST];
    memset(greatest, 0xEF, sizeof greatest);
    struct error err;
    struct buffer bytes = {0};
    indexed_write(&bytes, (struct slice[]){first, second, {greatest, sizeof greatest}}, are_last ? 2 : 3, true);
    void *exact = mem_copy(bytes.data, bytes.size, 1); /* a sanitizer sees a read past its end */
    struct cursor in = cursor_over((struct slice){exact, bytes.size});
    struct string_dictionary stored;
    struct dictionary dictionary = {0};
    ck_assert_ok(string_dictionary_parse(&in, NULL, &stored, &err));
    bool ok = string_dictionary_read(&stored, SIZE_MAX, &dictionary, &err);
    dictionary_free(&dictionary);
    buffer_free(&bytes);
    mem_free(exact);
    return ok;
}

TEST_EACH(a_dictionary_is_read_only_if_it_ascends_with_any_vectors, 4 * KINDS_OF_VECTORS)
{
    struct random random = {(uint64_t)_i};
    struct arena arena = {0};
    struct slice *values = make_values(&random, &arena);
    mem_sort(values, VALUE_COUNT, sizeof *values, slice_compare_items);
    cpu_allow((enum cpu_vectors)(_i % KINDS_OF_VECTORS));
    bool agrees = true;
    for (size_t i = 0; i < VALUE_COUNT; i++) {
        for (size_t other = i - MIN_OF(i, 2); other < MIN_OF(i + 3, VALUE_COUNT); other++) {
            bool ascend = slice_compare(values[i], values[other]) < 0;
            agrees &= reads_in_order(values[i], values[other], true) == ascend &&
                      reads_in_order(values[i], values[other], false) == ascend;
        }
    }
    ck_assert(agrees);
    cpu_allow(CPU_AVX512);
    arena_free(&arena);
}
