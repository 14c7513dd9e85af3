#include "compactor/merge/weight.h"

#include "common/text.h"
#include "compactor/merge/column/kind.h"
#include "segment/file/column/pair.h"

enum {
    ROW_BYTES = 34, /* held for each row beside its columns: its place, group and hashes, or the sort's keys */
    HASH_BYTES = 8,
    PART_BYTES = 16,     /* a combined part of a group, and its places */
    LENT_ROW_BYTES = 32, /* for a thread that writes or checks one path of a json column */
    WIDEST_WINDOW = 64   /* beyond those that threads are at, columns only wait, encoded, to be written */
};

struct column_cost {
    double working_bytes;  /* at the peak between decoding and encoding */
    double pageable_bytes; /* of those */
    double unique_bytes;   /* more if each of its ids had a value of its own */
    double read_bytes;     /* of its largest input, whose dictionary is read whole however few rows are wanted */
};

/* Some rows of an input, and what is done to them. */
struct portion {
    const struct input *input;
    size_t row_count;
    bool is_copied;
    bool combines;
};

/* Whether verification can't borrow the column's bytes from the written file, and decodes them into a paged array. */
static bool is_written_packed(const struct output_schema *schema, const struct column_schema *stored)
{
    const struct index_spec *spec = &schema->index_spec;
    if (column_type_is_numeric(stored->type))
        return false;
    if (stored->is_dimension)
        return (stored->is_auto ? spec->auto_columns.dictionary : spec->dictionary).bucket_size > 0;
    return spec->complex_codec != CODEC_UNCOMPRESSED;
}

/* How often the column's stored bytes are on the heap too, where they would otherwise be borrowed from the file.
 * Rollup makes them twice: for the parts of groups, and for the groups. */
static int count_copies(const struct column_schema *stored, struct portion portion, bool is_packed)
{
    if (column_type_is_numeric(stored->type))
        return 0;
    if (stored->is_dimension)
        return portion.is_copied + is_packed;
    bool is_lifted = !portion.input->is_spilled;
    return MAX_OF(is_lifted + 2 * portion.combines, is_packed);
}

/* The rows are there twice: as read and in order, or in order and sorted by value for the bitmaps. So is the
 * dictionary, as those of the inputs and merged, beside maps of its ids. */
static double count_twice(int64_t values_bytes, int64_t dictionary_bytes)
{
    return 2 * (double)values_bytes + 2.5 * (double)dictionary_bytes;
}

static void add_stored_cost(struct column_cost *cost, const struct output_schema *schema,
                            const struct column_info *stored, struct portion portion)
{
    if (stored == NULL)
        return;
    int copies = count_copies(&stored->schema, portion, is_written_packed(schema, &stored->schema));
    int paged_copies =
        complex_type_is_pair(stored->schema.complex_type) ? 0 : copies - count_copies(&stored->schema, portion, false);
    double copy_bytes = (double)(stored->stored_bytes - stored->unread_bytes);
    double share = (double)portion.row_count / (double)portion.input->row_count;
    cost->working_bytes += share * (count_twice(stored->values_bytes, stored->dictionary_bytes) + copies * copy_bytes);
    if (!portion.is_copied)
        cost->pageable_bytes += share * (count_twice(stored->pageable_bytes, stored->pageable_dictionary_bytes) +
                                         paged_copies * copy_bytes);
    if (stored->dictionary_bytes > 0) {
        int64_t most_bytes = stored->values_bytes * (int64_t)(sizeof(struct slice) / sizeof(uint32_t));
        cost->unique_bytes += share * count_twice(0, MAX_OF(most_bytes - stored->dictionary_bytes, 0));
    }
    cost->read_bytes =
        MAX_OF(cost->read_bytes, 1.25 * (double)stored->dictionary_bytes + share * (double)stored->values_bytes);
}

static void add_costs(struct column_cost *costs, const struct output_schema *schema, struct portion portion)
{
    const struct input *input = portion.input;
    for (size_t i = 0; i < output_schema_column_count(schema); i++) {
        const struct output_column *column = output_schema_column(schema, i);
        const struct column_info *stored = segment_reader_find(input->reader, column->schema.name);
        const char *field = column->aggregator.field;
        add_stored_cost(&costs[i], schema, stored, portion);
        if (field != NULL && !input->is_spilled && !text_equal(field, column->schema.name))
            add_stored_cost(&costs[i], schema, segment_reader_find(input->reader, field), portion);
        if (portion.combines && output_column_is_metric(column))
            costs[i].working_bytes += (double)(portion.row_count * PART_BYTES);
        if (stored == NULL || stored->schema.type != column->schema.type)
            costs[i].working_bytes += (double)(portion.row_count * vector_kind_of(column->schema.type)->made_row_bytes);
    }
}

static int compare_heaviest_first(const void *left, const void *right)
{
    double a = ((const struct column_cost *)left)->working_bytes,
           b = ((const struct column_cost *)right)->working_bytes;
    return (a < b) - (a > b);
}

static struct row_weight weigh_row(const struct output_schema *schema, const struct input *input, bool is_copied)
{
    size_t count = output_schema_column_count(schema);
    struct column_cost *costs = mem_alloc(count, sizeof *costs);
    add_costs(costs, schema, (struct portion){input, 1, is_copied, schema->rollup});
    mem_sort(costs, count, sizeof *costs, compare_heaviest_first);
    struct row_weight weight = {.least_bytes = ROW_BYTES + costs[0].working_bytes, .easy_bytes = ROW_BYTES};
    for (size_t i = 0; i < count; i++) {
        weight.paged_bytes = MAX_OF(weight.paged_bytes, ROW_BYTES + costs[i].working_bytes - costs[i].pageable_bytes);
        weight.unique_bytes = MAX_OF(weight.unique_bytes, ROW_BYTES + costs[i].working_bytes + costs[i].unique_bytes);
        weight.easy_bytes += i < EASY_COLUMNS ? costs[i].working_bytes : 0;
        weight.read_bytes = MAX_OF(weight.read_bytes, costs[i].read_bytes);
    }
    mem_free(costs);
    return weight;
}

void weigh_input(const struct merger *merger, struct input *input)
{
    if (input->row_count == 0)
        return;
    input->weight = weigh_row(&merger->schema, input, false);
    input->partial_weight = input->is_spilled ? input->weight : weigh_row(&merger->schema, input, true);
}

void weigh_stored_columns(const struct merger *merger, const struct input *input, atomic_int_fast64_t *bytes)
{
    for (size_t i = 0; i < output_schema_column_count(&merger->schema); i++) {
        const struct output_column *column = output_schema_column(&merger->schema, i);
        const struct column_info *stored = segment_reader_find(input->reader, column->schema.name);
        if (stored == NULL && column->aggregator.field != NULL)
            stored = segment_reader_find(input->reader, column->aggregator.field);
        if (stored != NULL)
            bytes[i] += stored->stored_bytes + stored->dictionary_bytes + stored->values_bytes;
        else if (output_column_is_metric(column))
            bytes[i] += (int64_t)(input->row_count * vector_kind_of(column->schema.type)->made_row_bytes);
    }
}

struct stored_size {
    int64_t bytes;
    size_t number;
};

static int compare_stored_sizes(const void *left, const void *right)
{
    const struct stored_size *a = left, *b = right;
    if (a->bytes != b->bytes)
        return a->bytes > b->bytes ? -1 : 1;
    return (a->number > b->number) - (a->number < b->number);
}

void weigh_column_order(struct merger *merger, const atomic_int_fast64_t *bytes)
{
    size_t count = output_schema_column_count(&merger->schema);
    struct stored_size *sizes = mem_alloc(count, sizeof *sizes);
    for (size_t i = 0; i < count; i++)
        sizes[i] = (struct stored_size){bytes[i], i};
    mem_sort(sizes, count, sizeof *sizes, compare_stored_sizes);
    merger->column_order = arena_alloc(&merger->arena, count, sizeof *merger->column_order);
    for (size_t i = 0; i < count; i++)
        merger->column_order[i] = sizes[i].number;
    mem_free(sizes);
}

/* They get half of what is spare. The rows' hashes are then needed from the sort on, too. */
static void keep_keys(struct column_schedule *schedule, const struct output_schema *schema,
                      const struct column_cost *costs, size_t row_count)
{
    double bytes = (double)row_count * HASH_BYTES, kept_bytes = 0;
    for (size_t i = 0; i < schema->keys.count && !vector_kind_of(schema->keys.items[i].schema.type)->is_costly; i++) {
        bytes += costs[i].working_bytes;
        if (bytes > schedule->spare_bytes / 2)
            break;
        kept_bytes = bytes;
        schedule->kept_keys++;
    }
    schedule->spare_bytes -= kept_bytes;
}

/* While an input is read, the rows taken so far hold up to half of what they will at their peak. */
static double peak_bytes(const struct column_cost *cost)
{
    return MAX_OF(cost->working_bytes, cost->working_bytes / 2 + cost->read_bytes) + 1;
}

double weigh_merged_numbers(const struct vector *vector)
{
    const struct global_dictionary *dictionary = &vector->values.nested->dictionary;
    return count_twice(0, (int64_t)((dictionary->first_array - dictionary->strings.count) * sizeof(union number)));
}

/* Only if some column does not fit otherwise. Takes what is paged off the costs, and returns the most of one column. */
static double page_arrays(struct column_cost *costs, size_t count, double room_bytes)
{
    bool fits = true;
    for (size_t i = 0; i < count; i++)
        fits &= peak_bytes(&costs[i]) <= room_bytes;
    double paged_bytes = 0;
    for (size_t i = 0; !fits && i < count; i++) {
        costs[i].working_bytes -= costs[i].pageable_bytes;
        paged_bytes = MAX_OF(paged_bytes, costs[i].pageable_bytes);
    }
    return paged_bytes;
}

/* It reads one input's part, or merges one range of values, or takes one path. */
static double weigh_lent_thread(const struct output_column *column, const struct column_cost *cost, size_t row_count)
{
    double bytes = peak_bytes(cost);
    double own_bytes =
        column->schema.type == COLUMN_NESTED ? (double)row_count * LENT_ROW_BYTES + bytes / 16 : bytes / 64;
    return MIN_OF(cost->read_bytes + own_bytes, bytes);
}

/* Beyond the first, they leave half of what is spare to the encoded columns. */
static size_t count_lent_threads(size_t idle_count, double bytes, double spare_bytes)
{
    return bytes > spare_bytes ? 0 : (size_t)MIN_OF(MAX_OF(spare_bytes / 2 / bytes, 1), (double)idle_count);
}

struct column_schedule weigh_selection(const struct merger *merger, const struct selection *selection, bool combines)
{
    const struct output_schema *schema = &merger->schema;
    size_t count = output_schema_column_count(schema), threads = pool_threads(merger->pool);
    struct column_cost *costs = mem_alloc(count, sizeof *costs);
    for (const struct selection_part *part = selection->items; part < selection->items + selection->count; part++)
        add_costs(costs, schema,
                  (struct portion){part->input, part->row_count, selection_part_is_copied(part), combines});

    double row_bytes = (double)selection->row_count * ROW_BYTES;
    double room_bytes = MAX_OF(merger_room_bytes(merger) - row_bytes, 0);
    struct column_schedule schedule = {mem_alloc(count, sizeof *schedule.columns),
                                       {threads, threads},
                                       .least_bytes = row_bytes,
                                       .spare_bytes = room_bytes,
                                       .paged_bytes = page_arrays(costs, count, room_bytes)};
    for (size_t i = 0; i < count; i++) {
        double bytes = peak_bytes(&costs[i]);
        bool is_paged = schedule.paged_bytes > 0 && costs[i].pageable_bytes > 0;
        size_t at_once = is_paged ? 1 : (size_t)MAX_OF(MIN_OF(room_bytes / bytes, (double)threads), 1);
        double spare_bytes = MAX_OF(room_bytes - (double)at_once * bytes, 0);
        double lent_bytes = weigh_lent_thread(output_schema_column(schema, i), &costs[i], selection->row_count);
        size_t lent_count = count_lent_threads(threads - at_once, lent_bytes, spare_bytes);
        struct column_limits limits = {at_once < threads || is_paged ? at_once : MAX_OF(WIDEST_WINDOW, 2 * threads),
                                       at_once + lent_count < threads ? lent_count : threads};
        schedule.columns[i] = limits;
        if (i < schema->keys.count)
            schedule.keys = (struct column_limits){MIN_OF(schedule.keys.window, at_once),
                                                   MIN_OF(schedule.keys.lent_threads, limits.lent_threads)};
        schedule.least_bytes = MAX_OF(schedule.least_bytes, row_bytes + bytes);
        schedule.spare_bytes = MIN_OF(schedule.spare_bytes, spare_bytes - (double)lent_count * lent_bytes);
    }
    keep_keys(&schedule, schema, costs, selection->row_count);
    mem_free(costs);
    return schedule;
}
