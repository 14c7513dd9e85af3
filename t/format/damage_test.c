/* Sweeps of damage. A segment has no checksum, so a changed value may go unnoticed; but nothing may crash or hang. */
#include "segment/file/column/part.h"
#include "segment/file/container/container.h"
#include "t/format/sample.h"
#include "t/support/test.h"

enum {
    ROWS = 20,
    MAX_BYTES = 1 << 20,
};

/* A segment in which each entry is an allocation of its own, so that a sanitizer sees any read past its end. */
static void open_on_heap(struct container *container, size_t spec_number)
{
    struct error err;
    struct sample sample;
    struct index_spec spec = sample_spec(spec_number);
    sample_make(&sample, spec_number, ROWS);
    ck_assert_ok(container_open(container, sample_write(&sample, &spec), &err));
    arena_free(&sample.arena);
    size_t at = 0;
    for (struct slice *entry; (entry = map_next(&container->entries, &at)) != NULL;)
        entry->data = mem_copy(entry->data, entry->size, 1);
}

static void close_on_heap(struct container *container)
{
    size_t at = 0;
    for (struct slice *entry; (entry = map_next(&container->entries, &at)) != NULL;)
        mem_free((void *)entry->data);
    container_close(container);
}

/* A column that is being damaged, and how often that was noticed. */
struct sweep {
    struct container *container;
    const char *name;
    size_t attempts;
    size_t refusals;
};

static bool read_column(const struct sweep *sweep, struct stored_column *column, struct error *err)
{
    struct arena arena = {0};
    struct dictionary dictionary = {0};
    struct column_values values = {.row_count = ROWS};
    bool ok = stored_column_parse(&(struct parse_context){sweep->container, &arena, ""}, column, NULL, err) &&
              (column->row_count == ROWS || error_set(err, ERROR_CORRUPT, "another number of rows")) &&
              stored_column_read(column, 0, MAX_BYTES, &values, err) &&
              stored_column_check_index(column, &values, MAX_BYTES, err) &&
              (column->info->schema.type != COLUMN_STRING || column->info->is_null_only ||
               string_dictionary_read(&column->dictionary, MAX_BYTES, &dictionary, err));
    column_values_free(&values);
    dictionary_free(&dictionary);
    arena_free(&arena);
    return ok;
}

static void attempt(struct sweep *sweep)
{
    struct error err = {0};
    struct column_info info = {.schema.name = sweep->name};
    struct stored_column column = {.info = &info, .row_count = ROWS};
    sweep->attempts++;
    if (read_column(sweep, &column, &err))
        return;
    sweep->refusals++;
    if (err.kind != ERROR_CORRUPT && err.kind != ERROR_UNSUPPORTED && err.kind != ERROR_LIMIT)
        ck_abort_msg("%s: an error of the kind %s: %s", sweep->name, error_kind_name(err.kind), err.message);
}

static void truncate_entry(struct sweep *sweep, struct slice *entry)
{
    struct slice whole = *entry;
    for (size_t size = 0; size < whole.size; size++) {
        *entry = (struct slice){mem_copy(whole.data, size, 1), size};
        attempt(sweep);
        mem_free((void *)entry->data);
    }
    *entry = whole;
}

static void change_entry(struct sweep *sweep, struct slice *entry)
{
    static const uint8_t flips[] = {0x01, 0x80, 0xFF};
    uint8_t *bytes = (uint8_t *)entry->data;
    for (size_t at = 0; at < entry->size; at++) {
        for (size_t i = 0; i < COUNT_OF(flips); i++) {
            bytes[at] ^= flips[i];
            attempt(sweep);
            bytes[at] ^= flips[i];
        }
    }
}

/* Does `damage` to each entry of each column. */
static struct sweep sweep_columns(size_t spec_number, void (*damage)(struct sweep *, struct slice *))
{
    struct error err;
    struct container container;
    open_on_heap(&container, spec_number);
    struct sweep sweep = {.container = &container};
    for (size_t i = 0; i < container.manifest.columns.count; i++) {
        struct parse_context context = {&container, &container.arena, ""};
        struct column_info info = {.schema.name = sweep.name = container.manifest.columns.items[i].name};
        struct stored_column column = {.info = &info, .row_count = ROWS};
        ck_assert_ok(stored_column_parse(&context, &column, NULL, &err));
        struct stored_column whole = {.info = &info, .row_count = ROWS};
        ck_assert_ok(read_column(&sweep, &whole, &err));
        size_t at = 0;
        for (struct slice *entry; (entry = map_next(&container.entries, &at)) != NULL;) {
            for (size_t j = 0; j < column.entry_count; j++) {
                if (column.entries[j].data == entry->data)
                    damage(&sweep, entry);
            }
        }
    }
    close_on_heap(&container);
    return (struct sweep){.attempts = sweep.attempts, .refusals = sweep.refusals};
}

TEST_EACH(a_column_cut_short_at_any_byte_is_refused, SAMPLE_SPEC_COUNT)
{
    /* Two ends may be missing unnoticed: the null bitmap of a classic number column, of which there are four, and the
     * four bytes of padding after packed longs. */
    struct sweep sweep = sweep_columns((size_t)_i, truncate_entry);
    ck_assert_uint_gt(sweep.attempts, 5000);
    ck_assert_uint_le(sweep.attempts - sweep.refusals, 4 + 4);
}

TEST_EACH(no_changed_byte_crashes_the_reader, SAMPLE_SPEC_COUNT)
{
    struct sweep sweep = sweep_columns((size_t)_i, change_entry);
    ck_assert_uint_gt(sweep.refusals, sweep.attempts / 3);
}

TEST(a_read_past_the_memory_limit_is_refused)
{
    struct error err;
    struct sample sample;
    struct index_spec spec = sample_spec(1);
    sample_make(&sample, 1, 1000);
    struct segment_reader *reader = segment_reader_open(sample_write(&sample, &spec), 3000, &err);
    for (size_t i = 0; i < sample.count; i++) {
        const struct column_info *column = &segment_reader_info(reader)->columns[i];
        struct column_values values;
        ck_assert(!segment_read_rows(reader, column, 0, 1000, &values, &err) && err.kind == ERROR_LIMIT);
        ck_assert_ok(segment_read_rows(reader, column, 500, 10, &values, &err));
        column_values_free(&values);
    }
    struct dictionary dictionary;
    ck_assert(!segment_read_dictionary(reader, segment_reader_find(reader, "many"), &dictionary, &err));
    ck_assert_int_eq(err.kind, ERROR_LIMIT);
    segment_reader_close(reader);
    arena_free(&sample.arena);
}
