#include "common/buffer.h"
#include "common/file.h"
#include "common/pager.h"
#include "t/support/test.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    ALLOWED_BYTES = 300000,
    NUMBERS = 250000,
};

static void add_numbers(struct buffer *buffer, uint32_t count)
{
    for (uint32_t n = 0; n < count; n++)
        buffer_add(buffer, &n, sizeof n);
}

static void assert_numbers(const char *data, uint32_t count)
{
    uint32_t n = 0;
    while (n < count && memcmp(data + n * sizeof n, &n, sizeof n) == 0)
        n++;
    ck_assert_uint_eq(n, count);
}

TEST(a_buffer_past_the_allowance_moves_to_a_file_and_keeps_its_bytes)
{
    struct error err;
    struct pager *pager = pager_new(test_folder(), 1 << 20, INT64_MAX);
    pager_allow(pager, ALLOWED_BYTES);
    struct buffer small = {.pager = pager}, large = {.pager = pager};
    add_numbers(&small, ALLOWED_BYTES / 8);
    ck_assert_int_eq(file_blocks_bytes(), 0);
    add_numbers(&large, NUMBERS);
    ck_assert_int_eq(file_blocks_bytes(), (int64_t)large.capacity);
    ck_assert_ok(pager_check(pager, &err));

    char *taken = buffer_take(&large);
    assert_numbers(taken, NUMBERS);
    mem_free(taken);
    buffer_free(&small);
    ck_assert_int_eq(file_blocks_bytes(), 0);
    pager_free(pager);
    ck_assert_int_eq(rmdir(test_folder()), 0);
}

TEST(a_buffer_that_gets_no_file_stays_whole_and_the_failure_is_reported)
{
    struct error err;
    char *missing = mem_printf("%s/missing", test_folder());
    struct pager *pager = pager_new(missing, 1 << 20, INT64_MAX);
    struct buffer buffer = {.pager = pager};
    add_numbers(&buffer, NUMBERS);
    assert_numbers(buffer.data, NUMBERS);
    ck_assert(!pager_check(pager, &err));
    ck_assert_contains(err.message, missing);
    buffer_free(&buffer);
    pager_free(pager);
    mem_free(missing);
}

/* By the kernel's table of the process's pages, whose top bit says so. */
static bool is_mapped_in(const void *page)
{
    uint64_t entry = 0;
    int fd = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
    off_t offset = (off_t)((uintptr_t)page / (size_t)sysconf(_SC_PAGESIZE) * sizeof entry);
    ck_assert_int_eq(pread(fd, &entry, sizeof entry, offset), sizeof entry);
    close(fd);
    return entry >> 63 != 0;
}

/* The mapping is too small to start the pager's thread, and large enough to be worth dropping. */
TEST(mapped_pages_are_dropped_before_a_read_that_would_pass_the_limit)
{
    const size_t limit_bytes = 1 << 30, size = limit_bytes / 40;
    struct error err;
    char *path = mem_printf("%s/file", test_folder());
    ck_assert_ok(file_write(path, "", 0, &err));
    ck_assert_int_eq(truncate(path, (off_t)size), 0);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    void *start = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd, 0);
    ck_assert(start != MAP_FAILED);
    struct pager *pager = pager_new(test_folder(), (int64_t)limit_bytes, INT64_MAX);
    pager_watch(pager, start, size);

    pager_expect((int64_t)size);
    ck_assert(is_mapped_in(start));
    pager_expect((int64_t)limit_bytes * 3 / 5);
    ck_assert(!is_mapped_in(start));
    mapping_remove(start);
    pager_free(pager);
    munmap(start, size);
    close(fd);
    mem_free(path);
}

static uint32_t *grow_numbers(uint32_t *numbers, uint32_t old_count, uint32_t count)
{
    numbers = paged_resize(numbers, count, sizeof *numbers);
    for (uint32_t i = 0; i < count; i++) {
        if (i < old_count && numbers[i] != i)
            ck_abort_msg("number %u is lost", i);
        numbers[i] = i;
    }
    return numbers;
}

TEST(an_array_lies_in_a_file_once_it_grows_while_arrays_are_paged)
{
    enum {
        LARGE = 1 << 20
    };
    struct pager *pager = pager_new(test_folder(), 1 << 30, INT64_MAX);
    uint32_t *numbers = grow_numbers(NULL, 0, LARGE);
    pager_page_arrays(pager, true);
    void *small = paged_resize(NULL, PAGED_PIECE_LEAST_BYTES, 1), *tiny = paged_piece(PAGED_PIECE_LEAST_BYTES - 1);
    ck_assert_int_eq(file_blocks_bytes(), 0);
    void *piece = paged_piece(PAGED_PIECE_LEAST_BYTES);
    ck_assert_int_eq(file_blocks_bytes(), PAGED_PIECE_LEAST_BYTES);
    mem_free(piece);

    numbers = grow_numbers(numbers, LARGE, 2 * LARGE);
    pager_page_arrays(pager, false);
    numbers = grow_numbers(grow_numbers(numbers, 2 * LARGE, 3 * LARGE), 3 * LARGE, LARGE);
    void *later = paged_resize(NULL, LARGE, sizeof *numbers);
    ck_assert_int_eq(file_blocks_bytes(), sizeof *numbers * 3 * LARGE);
    void *arrays[] = {numbers, small, tiny, later, NULL};
    for (size_t i = 0; i < COUNT_OF(arrays); i++)
        mem_free(arrays[i]);
    ck_assert_int_eq(file_blocks_bytes(), 0);
    pager_free(pager);
}

TEST(an_array_that_cannot_grow_in_its_file_stays_whole_and_the_failure_is_reported)
{
    struct error err;
    char *folder = mem_printf("%s/gone", test_folder());
    ck_assert_ok(file_make_folders(folder, &err));
    struct pager *pager = pager_new(folder, 1 << 20, INT64_MAX);
    pager_page_arrays(pager, true);
    uint32_t *numbers = grow_numbers(NULL, 0, NUMBERS);
    ck_assert_ok(pager_check(pager, &err) && file_remove_tree(folder, &err));
    mem_free(grow_numbers(numbers, NUMBERS, 2 * NUMBERS));
    ck_assert(!pager_check(pager, &err));
    ck_assert_contains(err.message, folder);
    ck_assert_int_eq(file_blocks_bytes(), 0);
    pager_free(pager);
    mem_free(folder);
}

TEST(a_block_that_would_take_the_heap_past_its_limit_lies_in_a_file)
{
    const size_t bytes = sizeof(uint32_t) * NUMBERS, max_heap_bytes = mem_heap_bytes() + bytes * 3 / 2;
    struct pager *pager = pager_new(test_folder(), 1 << 30, (int64_t)max_heap_bytes);
    uint32_t *blocks[6];
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        blocks[i] = mem_alloc(NUMBERS, sizeof **blocks);
        ck_assert_uint_eq(file_block_size(blocks[i]), i == 0 ? 0 : bytes);
        ck_assert_uint_eq(blocks[i][NUMBERS - 1], 0);
    }
    ck_assert_uint_le(mem_heap_bytes(), max_heap_bytes);
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        mem_free(blocks[i]);
    pager_free(pager);
    ck_assert_int_eq(rmdir(test_folder()), 0);
}

TEST(the_heap_is_used_again_once_it_has_room)
{
    const size_t bytes = 4 << 20;
    struct pager *pager = pager_new(test_folder(), 64 << 20, (int64_t)(mem_heap_bytes() + bytes * 5 / 2));
    void *first = mem_resize(NULL, bytes, 1), *second = mem_resize(NULL, bytes, 1), *third = mem_resize(NULL, bytes, 1);
    ck_assert_int_eq(file_blocks_bytes(), (int64_t)bytes);
    ck_assert_uint_eq(file_block_size(third), bytes);
    mem_free(first);
    first = mem_resize(NULL, bytes, 1);
    ck_assert_uint_eq(file_block_size(first), 0);
    mem_free(first);
    mem_free(second);
    mem_free(third);
    pager_free(pager);
}

TEST(mappings_that_are_kept_count_towards_the_limit)
{
    const int64_t bytes = 4 << 20;
    struct pager *pager = pager_new(test_folder(), 64 << 20, (int64_t)mem_heap_bytes() + 2 * bytes);
    pager_count_kept(pager, bytes * 3 / 2);
    void *first = mem_resize(NULL, bytes, 1);
    pager_count_kept(pager, -bytes * 3 / 2);
    void *second = mem_resize(NULL, bytes, 1);
    ck_assert_uint_eq(file_block_size(first), bytes);
    ck_assert_uint_eq(file_block_size(second), 0);
    mem_free(first);
    mem_free(second);
    pager_free(pager);
}

TEST(small_blocks_count_towards_the_limit)
{
    enum {
        SMALL_BYTES = 1000,
        SMALL_COUNT = 8000
    };
    void **small = mem_alloc(SMALL_COUNT, sizeof *small);
    struct pager *pager = pager_new(test_folder(), 64 << 20, (int64_t)mem_heap_bytes() + (6 << 20));
    for (size_t i = 0; i < SMALL_COUNT; i++)
        small[i] = mem_alloc(SMALL_BYTES, 1);
    void *large = mem_alloc(100, SMALL_BYTES);
    ck_assert_int_eq(file_blocks_bytes(), INT64_C(100) * SMALL_BYTES);
    for (size_t i = 0; i < SMALL_COUNT; i++)
        mem_free(small[i]);
    mem_free(small);
    mem_free(large);
    pager_free(pager);
}

TEST(a_block_keeps_its_bytes_from_the_heap_to_a_file_and_past_the_pager)
{
    uint32_t *numbers = grow_numbers(NULL, 0, NUMBERS);
    struct pager *pager = pager_new(test_folder(), 1 << 30, 0);
    numbers = grow_numbers(grow_numbers(numbers, NUMBERS, 2 * NUMBERS), 2 * NUMBERS, 3 * NUMBERS);
    pager_free(pager);
    ck_assert_uint_eq(file_block_size(numbers), sizeof *numbers * 3 * NUMBERS);
    mem_free(grow_numbers(numbers, 3 * NUMBERS, 4 * NUMBERS));
    ck_assert_int_eq(rmdir(test_folder()), 0);
}
