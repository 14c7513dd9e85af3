#include "common/arena.h"
#include "common/file.h"
#include "common/map.h"
#include "common/random.h"
#include "t/support/test.h"

#include <unistd.h>

/* The merge's checksums rest on this. */
TEST_EACH(every_bit_and_the_size_and_the_seed_change_a_hash, 2)
{
    for (size_t size = 0; size <= 100; size++) {
        uint8_t *bytes = memset(mem_alloc(size, 1), _i * 0xFF, size);
        uint64_t hash = hash_bytes(bytes, size, 0);
        bool all_differ = hash_bytes(bytes, size, 1) != hash && (size == 0 || hash_bytes(bytes, size - 1, 0) != hash);
        for (size_t bit = 0; bit < 8 * size; bit++) {
            bytes[bit / 8] ^= (uint8_t)(1 << bit % 8);
            uint64_t difference = hash_bytes(bytes, size, 0) ^ hash;
            all_differ &= (uint32_t)difference != 0 && difference >> 32 != 0;
            bytes[bit / 8] ^= (uint8_t)(1 << bit % 8);
        }
        ck_assert_msg(all_differ, "with %zu bytes", size);
        mem_free(bytes);
    }
}

TEST_EACH(map_agrees_with_an_array, 5)
{
    enum {
        KEYS = 300,
        STEPS = 20000
    };
    uint32_t keys[KEYS];
    bool present[KEYS] = {0};
    struct map map = {0};
    struct random random = {(uint64_t)_i};
    size_t count = 0, disagreements = 0;
    for (int step = 0; step < STEPS; step++) {
        uint32_t key = (uint32_t)random_below(&random, KEYS);
        disagreements += map_get(&map, &key, sizeof key) != (present[key] ? &keys[key] : NULL);
        count -= present[key];
        keys[key] = key;
        present[key] = random_below(&random, 2);
        count += present[key];
        if (present[key])
            map_put(&map, &keys[key], sizeof key, &keys[key]);
        else
            map_remove(&map, &key, sizeof key);
        disagreements += map.count != count;
    }
    ck_assert_uint_eq(disagreements, 0);
    for (size_t cursor = 0; map_next(&map, &cursor) != NULL;)
        count--;
    ck_assert_uint_eq(count, 0);
    map_free(&map);
}

TEST(arena_pieces_are_zeroed_aligned_and_apart)
{
    enum {
        PIECES = 200
    };
    struct arena arena = {0};
    struct random random = {1};
    unsigned char *pieces[PIECES];
    size_t sizes[PIECES];
    for (int i = 0; i < PIECES; i++) {
        sizes[i] = 1 + random_below(&random, i % 10 == 0 ? 200000 : 100);
        ck_assert_str_eq(arena_printf(&arena, "%s", "odd"), "odd");
        pieces[i] = arena_alloc(&arena, sizes[i], 1);
        ck_assert((uintptr_t)pieces[i] % _Alignof(max_align_t) == 0 && pieces[i][0] + pieces[i][sizes[i] - 1] == 0);
        memset(pieces[i], i, sizes[i]);
    }
    for (int i = 0; i < PIECES; i++)
        ck_assert(pieces[i][0] == i && pieces[i][sizes[i] - 1] == i);
    arena_free(&arena);
}

TEST(backoff_doubles_up_to_its_cap)
{
    struct random random = {7};
    static const int64_t least_ms[] = {1000, 2000, 4000, 5000, 5000};
    for (unsigned i = 0; i < COUNT_OF(least_ms); i++) {
        int64_t wait_ms = random_backoff_ms(&random, i + 1, 1000, 5000);
        ck_assert(wait_ms >= least_ms[i] && wait_ms <= least_ms[i] * 5 / 4);
    }
    ck_assert_int_le(random_backoff_ms(&random, 1000000, 1000, 5000), 6250);
}

TEST(files_are_limited_and_links_are_not_followed)
{
    struct arena arena = {0};
    struct error err = {0};
    const char *root = test_folder(), *kept = arena_printf(&arena, "%s/kept", test_folder());
    ck_assert_ok(file_write(kept, "hello", 5, &err));
    ck_assert_ok(file_make_folders(arena_printf(&arena, "%s/a//b/", root), &err));
    ck_assert_int_eq(symlink(kept, arena_printf(&arena, "%s/a/b/link", root)), 0);
    ck_assert_ok(file_remove_tree(root, &err));
    ck_assert_int_ne(access(root, F_OK), 0);
    ck_assert_ok(file_remove_tree(root, &err));

    struct buffer text = {0};
    ck_assert_ok(file_read(kept, 5, &text, &err));
    ck_assert_str_eq(text.data, "hello");
    ck_assert(!file_read(kept, 4, &text, &err) && err.kind == ERROR_LIMIT);
    ck_assert(!file_make_folders(kept, &err));
    ck_assert_contains(err.message, "Not a directory");
    ck_assert(!file_write("/dev/full", "x", 1, &err));
    ck_assert_contains(err.message, "/dev/full: No space left");
    ck_assert_contains(err.hint, "free some space");
    buffer_free(&text);
    arena_free(&arena);
}
