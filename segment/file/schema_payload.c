#include "segment/file/schema_payload.h"

#include "segment/file/reader.h"

char *schema_payload_read(const char *folder, struct error *err)
{
    struct segment_reader *reader = segment_reader_open(folder, INT64_MAX, err);
    if (reader == NULL)
        return NULL;
    const struct segment_info *info = segment_reader_info(reader);
    struct json *payload = json_new_object();

    struct json *signature = json_set(payload, "rowSignature", json_new_array());
    for (const struct column_info *column = info->columns; column < info->columns + info->column_count; column++) {
        struct json *entry = json_new_object();
        json_set_string(entry, "name", column->schema.name);
        json_set_string(entry, "type", column->query_type != NULL ? column->query_type : "STRING");
        json_append(signature, entry);
    }

    struct json *aggregators = json_set(payload, "aggregatorFactories", json_new_object());
    JSON_EACH(aggregator, json_get(info->metadata, "aggregators"))
        json_set(aggregators, json_get_string(aggregator, "name", ""), json_copy(aggregator));

    char *text = json_print(payload);
    json_free(payload);
    segment_reader_close(reader);
    return text;
}
