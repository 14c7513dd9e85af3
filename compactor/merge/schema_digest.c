#include "compactor/merge/schema_digest.h"

#include "compactor/merge/auto_dimension.h"

static void add_text(struct buffer *bytes, const char *text)
{
    buffer_add(bytes, text != NULL ? text : "", text != NULL ? strlen(text) + 1 : 1);
}

static void add_json(struct buffer *bytes, const struct json *json)
{
    char *printed = json != NULL ? json_print(json) : NULL;
    add_text(bytes, printed);
    mem_free(printed);
}

/* The rest of its `format` is the task's to choose. */
static void add_column(struct buffer *bytes, const struct column_schema *schema)
{
    const unsigned members[] = {
        schema->type,
        schema->complex_type,
        schema->is_dimension,
        schema->is_auto,
        schema->is_cast,
        schema->has_bitmaps,
        schema->is_spatial,
        schema->logical_type,
        schema->is_variant,
        schema->has_format,
        schema->format.stated_since,
        schema->format.lacks_documents,
        schema->has_old_spelling,
    };
    add_text(bytes, schema->name);
    buffer_add(bytes, members, sizeof members);
}

static struct digest take_digest(struct buffer *bytes)
{
    struct digest digest = text_sha256(bytes->data, bytes->size);
    buffer_free(bytes);
    return digest;
}

struct digest digest_of_header(const struct input *input)
{
    const struct segment_info *info = segment_reader_info(input->reader);
    struct buffer bytes = {0};
    buffer_printf(&bytes, "%s %p\n", interval_format(input->interval).text, (const void *)info->format);
    add_json(&bytes, info->metadata);
    for (size_t i = 0; i < info->projection_count; i++)
        add_json(&bytes, info->projections[i].schema);
    for (const struct column_info *column = info->columns; column < info->columns + info->column_count; column++) {
        add_column(&bytes, &column->schema);
        add_text(&bytes, column->query_type);
        add_text(&bytes, column->unsupported);
        const bool flags[] = {column->is_null_only, column->is_multi_value, column_holds_only_nulls(column)};
        buffer_add(&bytes, flags, sizeof flags);
    }
    return take_digest(&bytes);
}

struct digest digest_of_row_rules(const struct output_schema *schema)
{
    struct buffer bytes = {0};
    struct json *granularity = granularity_to_json(&schema->query_granularity);
    add_json(&bytes, granularity);
    json_free(granularity);
    buffer_printf(&bytes, "%d %zu\n", schema->rollup, schema->keys.count);
    for (size_t i = 0; i < output_schema_column_count(schema); i++) {
        const struct output_column *column = output_schema_column(schema, i);
        add_column(&bytes, &column->schema);
        add_json(&bytes, column->aggregator.json);
        buffer_printf(&bytes, "%s %d\n", list_handling_name(column->lists), column->aggregator.hashes_utf8);
    }
    return take_digest(&bytes);
}
