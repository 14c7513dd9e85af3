#include "common/memory.h"
#include "common/search.h"
#include "t/support/test.h"

struct item {
    char name;
    struct {
        int64_t start, end;
    } span;
};

static const struct item items[] = {
    {'a', {9, -3}}, {'b', {9, 0}}, {'c', {9, 2}}, {'d', {9, 2}}, {'e', {9, 2}}, {'f', {9, 5}}, {'g', {9, INT64_MAX}},
};

TEST_EACH(the_search_finds_what_a_scan_finds, COUNT_OF(items) + 1)
{
    size_t count = (size_t)_i;
    const int64_t values[] = {INT64_MIN, -4, -3, -1, 0, 1, 2, 3, 5, INT64_MAX - 1, INT64_MAX};
    for (size_t v = 0; v < COUNT_OF(values); v++) {
        size_t first = 0;
        while (first < count && items[first].span.end <= values[v])
            first++;
        ck_assert_uint_eq(SEARCH_FIRST_ABOVE(items, count, span.end, values[v]), first);
    }
}

TEST(an_empty_list_needs_no_array)
{
    const struct item *none = NULL;
    ck_assert_uint_eq(SEARCH_FIRST_ABOVE(none, 0, span.end, 0), 0);
}

static int compare_letters(const void *key, const void *item)
{
    return *(const char *)key - *(const char *)item;
}

TEST(the_lower_bound_is_the_first_of_its_equals_or_where_it_belongs)
{
    const char letters[] = "bdddf";
    const size_t positions[] = {0, 0, 1, 1, 4, 4, 5};
    for (size_t i = 0; i < COUNT_OF(positions); i++)
        ck_assert_uint_eq(search_lower_bound(&"abcdefg"[i], letters, 5, 1, compare_letters), positions[i]);
}
