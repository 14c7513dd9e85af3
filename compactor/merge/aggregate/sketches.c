/* The aggregators of sketches and variances. A lifted row is a sound image that fits the aggregator's precision: the
 * stored one where that will do, so that most bytes are only passed along. */
#include "common/pool.h"
#include "common/text.h"
#include "compactor/merge/aggregate/operations.h"
#include "compactor/merge/aggregate/raw_values.h"
#include "segment/file/bytes.h"
#include "segment/hold.h"

#include <assert.h>

enum {
    /* The groups of a column are combined in shares, which different threads may take. */
    MAX_SHARES = 32,
    SHARE_GROUPS = 1024,
};

struct growing_images {
    struct slice *items;
    size_t count;
    size_t capacity;
};

struct lifting {
    const struct aggregator *aggregator;
    struct metric_sources *sources;
    struct sketch_settings settings;
    struct sketch_union *work;
    struct cell_builder cells;
    struct raw_values raw_own, raw_field; /* unset for a source that holds sketches, or nothing */
    double *numbers;                      /* a tuple's, of one row */
    struct buffer list_bytes;             /* the images of the values in one row's list */
    struct growing_images list_images;
};

static struct sketch_settings settings_of(const struct aggregator *aggregator)
{
    return (struct sketch_settings){aggregator_column(aggregator).complex_type, aggregator->precision,
                                    aggregator->hll_width, aggregator->value_count};
}

/* Druid stores an empty HLL sketch as null. */
static void end_cell(struct cell_builder *cells)
{
    if (cells->bytes.size == cells->cell_start && cells->vector->complex_type == COMPLEX_HLL_SKETCH)
        cells_borrow_one(cells, (struct slice){0});
    else
        cells_end_one(cells);
}

static bool unite_into_cell(struct sketch_union *work, struct image_list images, struct cell_builder *cells,
                            struct error *err)
{
    if (!sketch_unite(work, images, &cells->bytes, err))
        return false;
    end_cell(cells);
    return true;
}

static bool holds_raw_values(const struct lifting *lifting, const struct vector *source)
{
    return source->complex_type != lifting->settings.type && vector_count_nulls(source) < source->values.row_count;
}

static bool blame_field(const struct aggregator *aggregator, struct error *err)
{
    return error_wrap(err, "its field \"%s\"", aggregator->field);
}

/* Druid gives a column of the metric's own name to the aggregator that unites, and only some of those take raw values.
 */
static bool prepare_own(struct lifting *lifting, struct error *err)
{
    enum aggregation aggregation = lifting->aggregator->aggregation;
    if (!holds_raw_values(lifting, &lifting->sources->own))
        return true;
    if (aggregation != AGGREGATE_THETA && aggregation != AGGREGATE_QUANTILES && aggregation != AGGREGATE_KLL) {
        error_fill(err, ERROR_UNSUPPORTED, "it has the metric's name, but holds no values of %s",
                   lifting->aggregator->type);
        return error_hint(err, "give the metric another name than the column that it is built from");
    }
    return raw_values_prepare(&lifting->raw_own, lifting->aggregator, lifting->settings.type, &lifting->sources->own,
                              err);
}

static bool prepare_field(struct lifting *lifting, struct error *err)
{
    const struct aggregator *aggregator = lifting->aggregator;
    struct metric_sources *sources = lifting->sources;
    if (!holds_raw_values(lifting, &sources->field))
        return true;
    if (!raw_values_prepare(&lifting->raw_field, aggregator, lifting->settings.type, &sources->field, err))
        return blame_field(aggregator, err);
    for (size_t i = 0; i < aggregator->value_count; i++)
        if (!vector_convert(&sources->values[i], COLUMN_DOUBLE, CONVERT_AS_METRIC, err))
            return error_wrap(err, "its metricColumn \"%s\"", aggregator->value_columns[i]);
    return true;
}

static bool lift_image(struct lifting *lifting, struct slice image, struct error *err)
{
    if (!sketch_accept(&lifting->settings, image, err))
        return false;
    if (image.size == 0 || !sketch_fits(&lifting->settings, image))
        return unite_into_cell(lifting->work, (struct image_list){&image, 1}, &lifting->cells, err);
    cells_borrow_one(&lifting->cells, image);
    return true;
}

static bool lift_nothing(struct lifting *lifting, struct error *err)
{
    return unite_into_cell(lifting->work, (struct image_list){0}, &lifting->cells, err);
}

/* False if one is null, which makes a tuple sketch pass over the row. */
static bool take_numbers(struct lifting *lifting, size_t row)
{
    for (size_t i = 0; i < lifting->settings.value_count; i++) {
        const struct vector *column = &lifting->sources->values[i];
        if (vector_is_null(column, row))
            return false;
        lifting->numbers[i] = column->values.numbers[row].as_double;
    }
    return true;
}

static bool lift_list(struct lifting *lifting, const struct raw_values *raw, size_t row, struct error *err)
{
    struct growing_images *images = &lifting->list_images;
    struct buffer *bytes = &lifting->list_bytes;
    images->count = bytes->size = 0;
    for (size_t i = 0; i < raw_values_count(raw, row); i++) {
        size_t start = bytes->size;
        union sketch_value value;
        if (raw_values_get(raw, row, i, &value))
            sketch_put_value(&lifting->settings, value, lifting->numbers, bytes);
        LIST_PUSH(images)->size = bytes->size - start;
    }
    const uint8_t *at = slice_of_buffer(bytes).data;
    for (size_t i = 0; i < images->count; at += images->items[i++].size)
        images->items[i].data = at;
    return unite_into_cell(lifting->work, (struct image_list){images->items, images->count}, &lifting->cells, err);
}

static bool lift_raw(struct lifting *lifting, const struct raw_values *raw, size_t row, struct error *err)
{
    assert(raw->vector != NULL); /* a source with a raw value has been prepared */
    if (!take_numbers(lifting, row))
        return lift_nothing(lifting, err);
    if (raw_values_count(raw, row) > 1)
        return lift_list(lifting, raw, row, err);
    union sketch_value value;
    if (!raw_values_get(raw, row, 0, &value))
        return lift_nothing(lifting, err);
    sketch_put_value(&lifting->settings, value, lifting->numbers, &lifting->cells.bytes);
    end_cell(&lifting->cells);
    return true;
}

static bool lift_row(struct lifting *lifting, size_t row, struct error *err)
{
    const struct vector *source = metric_source_of_row(lifting->sources, row);
    if (source == NULL)
        return lift_nothing(lifting, err);
    bool is_own = source == &lifting->sources->own;
    if (source->type != COLUMN_COMPLEX)
        return lift_raw(lifting, is_own ? &lifting->raw_own : &lifting->raw_field, row, err);
    return lift_image(lifting, source->values.cells[row], err) || (!is_own && blame_field(lifting->aggregator, err));
}

/* Cells that were decompressed die with their source. Those that lie in a segment's file stay. */
static void keep_borrowed_bytes(struct metric_sources *sources, bool has_made_bytes, struct vector *lifted)
{
    void *own_storage = sources->own.values.storage;
    if (sources->field.values.storage != NULL || (own_storage != NULL && has_made_bytes)) {
        vector_detach(lifted);
    } else if (own_storage != NULL) {
        sources->own.values.storage = lifted->values.storage;
        lifted->values.storage = own_storage;
    }
}

static bool lift_sketches(const struct aggregator *aggregator, struct metric_sources *sources, struct vector *lifted,
                          struct error *err)
{
    struct sketch_settings settings = settings_of(aggregator);
    struct image_list stored = {sources->own.values.cells, sources->own.values.row_count};
    size_t fitting_count = sources->own.complex_type == settings.type ? sketch_count_fitting(&settings, stored) : 0;
    if (fitting_count > 0 && fitting_count == stored.count) {
        metric_take_own(sources, lifted);
        return true;
    }
    struct lifting lifting = {
        .aggregator = aggregator,
        .sources = sources,
        .settings = settings,
        .work = sketch_union_new(settings),
        .cells = cells_start(aggregator, sources->own.values.row_count, lifted),
        .numbers = mem_alloc(aggregator->value_count, sizeof *lifting.numbers),
    };
    bool ok = prepare_own(&lifting, err) && prepare_field(&lifting, err);
    for (size_t row = 0; row < fitting_count; row++)
        cells_borrow_one(&lifting.cells, sources->own.values.cells[row]);
    for (size_t row = fitting_count; ok && row < lifted->values.row_count; row++)
        ok = lift_row(&lifting, row, err);
    bool has_made_bytes = lifting.cells.bytes.size > 0;
    cells_finish(&lifting.cells);
    keep_borrowed_bytes(sources, has_made_bytes, lifted);

    raw_values_free(&lifting.raw_own);
    raw_values_free(&lifting.raw_field);
    sketch_union_free(lifting.work);
    buffer_free(&lifting.list_bytes);
    mem_free(lifting.list_images.items);
    mem_free(lifting.numbers);
    return ok;
}

struct combining {
    struct sketch_settings settings;
    const struct slice *images; /* by row */
    struct row_groups groups;
    struct vector *combined; /* with a piece of storage for each share */
};

static bool combine_share(void *context, size_t index, struct error *err)
{
    const struct combining *combining = context;
    struct row_groups groups = combining->groups;
    struct storage_pieces pieces = combining->combined->values.pieces;
    size_t first = groups.count * index / pieces.count, end = groups.count * (index + 1) / pieces.count, most_rows = 0;
    struct cell_builder cells = {combining->combined, .first_row = first, .row = first};
    for (size_t group = first; group < end; group++)
        most_rows = MAX_OF(most_rows, groups.starts[group + 1] - groups.starts[group]);
    struct slice *images = mem_resize(NULL, most_rows, sizeof *images);
    struct sketch_union *work = sketch_union_new(combining->settings);

    bool ok = true;
    for (size_t group = first; ok && group < end; group++) {
        const uint32_t *rows = groups.rows + groups.starts[group];
        size_t count = groups.starts[group + 1] - groups.starts[group];
        for (size_t i = 0; i < count; i++)
            images[i] = combining->images[rows[i]];
        /* The next group's sketches lie scattered over the inputs. */
        for (size_t i = count; group + 1 < end && i < groups.starts[group + 2] - groups.starts[group]; i++)
            __builtin_prefetch(combining->images[rows[i]].data);
        if (count == 1)
            cells_borrow_one(&cells, images[0]);
        else
            ok = unite_into_cell(work, (struct image_list){images, count}, &cells, err);
    }
    pieces.items[index] = cells_take_bytes(&cells);
    sketch_union_free(work);
    mem_free(images);
    return ok;
}

static bool combine_sketches(const struct aggregator *aggregator, const struct vector *lifted, struct row_groups groups,
                             struct vector *combined, struct error *err)
{
    size_t share_count = MIN_OF(groups.count / SHARE_GROUPS + 1, MAX_SHARES);
    cells_start(aggregator, groups.count, combined);
    combined->values.pieces = (struct storage_pieces){mem_alloc(share_count, sizeof(void *)), share_count};
    struct combining combining = {settings_of(aggregator), lifted->values.cells, groups, combined};
    return pool_for_each(share_count, combine_share, &combining, err);
}

/* How some input's strings went, or would go, into an HLL sketch. */
struct encoding_use {
    const char *segment_id; /* NULL until there is one */
    bool is_utf8;
};

static bool agree_on_encoding(struct encoding_use *first, struct encoding_use use, struct error *err)
{
    if (first->segment_id == NULL)
        *first = use;
    if (first->is_utf8 == use.is_utf8)
        return true;
    error_hold(err, HOLD_DRUID_WOULD_DAMAGE,
               "its stringEncoding is %s for segment %s, but %s for segment %s. Druid's task would unite them, and "
               "count each string twice",
               first->is_utf8 ? "utf8" : "utf16le", first->segment_id, use.is_utf8 ? "utf8" : "utf16le",
               use.segment_id);
    return error_hint(err, "give the metricsSpec the stringEncoding of the stored sketches, or ingest the interval "
                           "again with one");
}

static bool note_encoding(const struct aggregator *aggregator, const struct input *input, const char *name,
                          struct encoding_use *first, struct error *err)
{
    const struct column_info *column = segment_reader_find(input->reader, name);
    if (column == NULL || column->is_null_only || column_type_is_numeric(column->schema.type))
        return true;
    if (column->schema.type != COLUMN_COMPLEX)
        return agree_on_encoding(first, (struct encoding_use){input->id, aggregator->hashes_utf8}, err);
    struct aggregator stored;
    bool is_known = input_find_aggregator(input, name, &stored) && stored.aggregation == AGGREGATE_HLL;
    struct encoding_use use = {input->id, stored.hashes_utf8};
    aggregator_free(&stored);
    return !is_known || agree_on_encoding(first, use, err);
}

/* A union hashes nothing, so the outputs' metadata takes the stored encoding, whatever the metricsSpec says. */
static bool check_encodings(struct aggregator *aggregator, bool keeps_metrics, const struct input *const *inputs,
                            size_t input_count, struct error *err)
{
    struct encoding_use first = {NULL, aggregator->hashes_utf8};
    for (size_t i = 0; aggregator->aggregation == AGGREGATE_HLL && i < input_count; i++)
        if ((keeps_metrics && !note_encoding(aggregator, inputs[i], aggregator->name, &first, err)) ||
            !note_encoding(aggregator, inputs[i], aggregator->field, &first, err))
            return false;
    aggregator->hashes_utf8 = first.is_utf8;
    return true;
}

const struct metric_operations sketch_operations = {lift_sketches, combine_sketches, .check_inputs = check_encodings};
