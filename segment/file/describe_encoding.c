#include "segment/file/describe_encoding.h"

#include "segment/file/column/part_nested.h"

static void describe_dictionary(const struct string_dictionary *dictionary, struct buffer *out)
{
    if (dictionary->is_front_coded)
        buffer_printf(out, "frontCoded v%d by %d", dictionary->coded.spec.version, dictionary->coded.spec.bucket_size);
    else
        buffer_add_text(out, "utf8");
}

static const char *id_codec_name(const struct id_array *ids)
{
    return codec_name(ids->layout == IDS_PLAIN || ids->layout == IDS_PLAIN_LISTS ? CODEC_UNCOMPRESSED : ids->ids.codec);
}

static void describe_numbers(const struct number_array *numbers, struct buffer *out)
{
    if (numbers->is_packed)
        buffer_printf(out, "%s in %zu bits, ", numbers->packing.table.data != NULL ? "table" : "delta",
                      numbers->packing.bits);
    buffer_add_text(out, codec_name(numbers->blocks.codec));
}

static void describe_values(const struct stored_column *column, struct buffer *out)
{
    const struct column_schema *schema = &column->info->schema;
    if (schema->type == COLUMN_STRING || schema->type == COLUMN_NESTED)
        describe_dictionary(schema->type == COLUMN_STRING ? &column->dictionary : &column->nested->dictionary.strings,
                            out);
    if (column_is_json(schema))
        buffer_printf(out, ", paths: %u", column->nested->paths.count);
    else if (schema->type == COLUMN_STRING || schema->type == COLUMN_NESTED)
        buffer_printf(out, ", %s", id_codec_name(&column->ids));
    else if (schema->type == COLUMN_COMPLEX)
        buffer_add_text(
            out, codec_name(column->cells.layout == CELLS_LIST ? CODEC_UNCOMPRESSED : column->cells.bytes.codec));
    else
        describe_numbers(&column->numbers, out);
}

void segment_describe_encoding(const struct segment_reader *reader, const struct column_info *column,
                               struct buffer *out)
{
    const struct stored_column *stored = segment_reader_stored(reader, column);
    if (column->is_null_only) {
        buffer_add_text(out, "only nulls");
        return;
    }
    if (column->schema.is_auto)
        buffer_add_text(out, column->schema.is_variant ? "auto variant, " : "auto, ");
    describe_values(stored, out);
    if (stored->index.count > 0)
        buffer_printf(out, ", %s", stored->bitmap_type == BITMAP_ROARING ? "roaring" : "concise");
    if (column->schema.is_spatial)
        buffer_add_text(out, ", spatial index");
}
