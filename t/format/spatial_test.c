/* The R-tree of a spatial dimension. */
#include "common/arena.h"
#include "common/random.h"
#include "segment/file/bytes.h"
#include "segment/file/encoding/spatial_index.h"
#include "t/format/rewrite.h"
#include "t/format/sample.h"
#include "t/support/cases.h"

struct points {
    struct arena arena;
    struct dictionary dictionary;
    struct column_values values;
    struct buffer tree;
};

/* Null and `count` points, in rows of which some share a point. */
static void make_points(struct points *points, uint32_t count, enum bitmap_type type)
{
    struct random random = {count};
    *points = (struct points){.dictionary.count = count + 1, .values.row_count = 2 * (size_t)count + 2};
    points->dictionary.values = arena_alloc(&points->arena, count + 1, sizeof(struct slice));
    for (uint32_t id = 1; id <= count; id++)
        points->dictionary.values[id] =
            slice_of_text(arena_printf(&points->arena, "%05u.5,%d", id, (int)random_below(&random, 360) - 180));
    points->values.ids = arena_alloc(&points->arena, points->values.row_count, sizeof(uint32_t));
    for (uint32_t row = 0; row < points->values.row_count; row++)
        points->values.ids[row] = row <= count ? row : (uint32_t)random_below(&random, count + 1);
    spatial_index_write(&points->dictionary, &points->values, type, &points->tree);
}

static bool check_points(const struct points *points, enum bitmap_type type, struct error *err)
{
    return spatial_index_check(slice_of_buffer(&points->tree), type, &points->dictionary, &points->values, err);
}

static void free_points(struct points *points)
{
    buffer_free(&points->tree);
    arena_free(&points->arena);
}

static const uint32_t point_counts[] = {0, 1, 50, 51, 2500, 2501};

TEST_EACH(a_tree_of_any_depth_finds_each_row_at_its_point, 2 * COUNT_OF(point_counts))
{
    struct error err;
    struct points points;
    enum bitmap_type type = _i % 2 ? BITMAP_CONCISE : BITMAP_ROARING;
    make_points(&points, point_counts[_i / 2], type);
    ck_assert_ok(check_points(&points, type, &err));
    free_points(&points);
}

TEST(the_check_notices_a_moved_row_a_lost_row_and_a_shrunken_box)
{
    enum {
        ROOT_BOX_AT = 7
    };
    struct error err;
    struct points points;
    make_points(&points, 200, BITMAP_ROARING);
    points.values.ids[1] = 2;
    ck_assert(!check_points(&points, BITMAP_ROARING, &err));
    ck_assert_contains(err.message, "marks row 1, which lies elsewhere");

    points.values.ids[1] = points.values.ids[0] = 1;
    ck_assert(!check_points(&points, BITMAP_ROARING, &err));
    ck_assert_contains(err.message, "no point marks row 0");

    points.values.ids[0] = 0;
    store_be((uint8_t *)points.tree.data + ROOT_BOX_AT, float_to_bits(2), 4);
    ck_assert(!check_points(&points, BITMAP_ROARING, &err));
    ck_assert_contains(err.message, "outside the box");
    free_points(&points);
}

TEST(a_tree_cut_short_is_refused_and_no_changed_byte_crashes_the_check)
{
    struct error err;
    struct points points;
    make_points(&points, 51, BITMAP_ROARING);
    for (size_t at = 0; at < points.tree.size; at++) {
        uint8_t *copy = mem_copy(points.tree.data, points.tree.size, 1);
        struct slice cut = {copy, at}, whole = {copy, points.tree.size};
        ck_assert(!spatial_index_check(cut, BITMAP_ROARING, &points.dictionary, &points.values, &err));
        copy[at] ^= 0x81;
        ck_assert(spatial_index_check(whole, BITMAP_ROARING, &points.dictionary, &points.values, &err) ||
                  err.kind == ERROR_CORRUPT);
        mem_free(copy);
    }
    free_points(&points);
}

TEST(druids_trees_pass_the_check_and_are_written_again)
{
    struct error err;
    char *folder = mem_printf("%s/in/0/index", test_case_unpack("spatial-indexes"));
    const char *copy = test_folder();
    struct index_spec spec = sample_spec(0);
    ck_assert_ok(rewrite_segment(folder, copy, &spec, &err) && rewrite_segment(copy, NULL, NULL, &err));
    struct segment_reader *reader = segment_reader_open(copy, 0, &err);
    ck_assert(segment_reader_find(reader, "home")->schema.is_spatial);
    ck_assert(!segment_reader_find(reader, "city")->schema.is_spatial);
    segment_reader_close(reader);
    mem_free(folder);
}
