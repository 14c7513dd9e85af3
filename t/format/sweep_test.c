/* Steps through values that may lie far apart in a mapped file. */
#include "segment/file/bytes.h"
#include "segment/file/encoding/string_dictionary.h"
#include "segment/file/slice_sweep.h"
#include "t/support/test.h"

#include <stdio.h>
#include <sys/mman.h>

enum {
    COUNT = 2 * SWEEP_STEP_SLICES + 100,
    AREA_BYTES = 1 << 30,
};

/* Between neighbours. */
static const size_t distances[] = {0, 10, 3000, 30000, (size_t)3 * SWEEP_STEP_BYTES};

TEST_EACH(a_step_of_ascending_values_spans_few_pages_and_is_not_needlessly_short, COUNT_OF(distances))
{
    uint8_t *area = mmap(NULL, AREA_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    ck_assert(area != MAP_FAILED);
    size_t distance = distances[_i], count = MIN_OF((size_t)COUNT, AREA_BYTES / (distance + 1));
    struct slice *slices = mem_alloc(count, sizeof *slices);
    for (size_t i = 1; i < count; i++)
        slices[i].data = area + i * distance;
    ck_assert_uint_eq(slice_sweep_step(slices, count), 1);
    for (size_t first = 1, step; first < count; first += step) {
        step = slice_sweep_step(slices + first, count - first);
        size_t most = MIN_OF(count - first, (size_t)SWEEP_STEP_SLICES);
        ck_assert(step >= 1 && step <= most && (step - 1) * distance <= SWEEP_STEP_BYTES);
        ck_assert(step == most || 2 * step * distance > SWEEP_STEP_BYTES);
    }
    mem_free(slices);
    munmap(area, AREA_BYTES);
}

TEST_EACH(a_value_out_of_order_is_found_where_two_steps_meet, 4)
{
    static char texts[COUNT][8];
    static struct slice values[COUNT];
    unsigned repeated = SWEEP_STEP_SLICES - 1 + (unsigned)_i;
    for (unsigned id = 0; id < COUNT; id++) {
        snprintf(texts[id], sizeof texts[id], "%06u", id - (id == repeated));
        values[id] = slice_of_text(texts[id]);
    }
    struct buffer bytes = {0};
    indexed_write(&bytes, values, COUNT, true);
    struct cursor in = cursor_over(slice_of_buffer(&bytes));
    struct string_dictionary stored;
    struct dictionary dictionary = {0};
    struct error err;
    ck_assert_ok(string_dictionary_parse(&in, NULL, &stored, &err));
    ck_assert(!string_dictionary_read(&stored, SIZE_MAX, &dictionary, &err));
    char *expected = mem_printf("value %u is out of order", repeated);
    ck_assert_contains(err.message, expected);
    mem_free(expected);
    dictionary_free(&dictionary);
    buffer_free(&bytes);
}
