#include "compactor/publish/schema_mapping.h"

#include "common/map.h"
#include "common/text.h"

#include <ctype.h>
#include <string.h>

enum {
    DRUID_SCHEMA_VERSION = 1
};

/* Druid stores a schema under whatever fingerprint it is given. That is unique across datasources. */
static struct digest fingerprint_of(const struct data_segment *segment)
{
    struct digest digest = digest_printf("%s\xFF%s\xFF%d", segment->schema, segment->datasource, DRUID_SCHEMA_VERSION);
    for (char *digit = digest.hex; *digit != '\0'; digit++)
        *digit = (char)toupper((unsigned char)*digit);
    return digest;
}

static void add_segment(struct json *by_segment, const char *id, const char *fingerprint, int64_t rows)
{
    struct json *entry = json_set(by_segment, id, json_new_object());
    json_set_int64(entry, "numRows", rows);
    json_set_string(entry, "schemaFingerprint", fingerprint);
}

struct json *schema_mapping_build(const struct data_segment_list *segments, const struct row_list *known)
{
    struct map rows_by_file = {0};
    for (struct segment_row *row = known->items; row < known->items + known->count; row++) {
        if (row->schema_fingerprint != NULL)
            map_put(&rows_by_file, row_file(row), strlen(row_file(row)), row);
    }

    struct arena scratch = {0};
    struct json *mapping = json_new_object();
    json_set_int64(mapping, "schemaVersion", DRUID_SCHEMA_VERSION);
    struct json *by_segment = json_set(mapping, "segmentIdToMetadataMap", json_new_object());
    struct json *by_fingerprint = json_set(mapping, "schemaFingerprintToPayloadMap", json_new_object());
    for (size_t i = 0; i < segments->count; i++) {
        const struct data_segment *segment = &segments->items[i];
        if (data_segment_is_tombstone(segment) || segment->load_spec == NULL)
            continue;
        const char *id = data_segment_id(segment, &scratch);
        const struct segment_row *row = map_get(&rows_by_file, segment->load_spec, strlen(segment->load_spec));
        if (segment->schema != NULL) {
            struct digest fingerprint = fingerprint_of(segment);
            add_segment(by_segment, id, fingerprint.hex, segment->segment.rows);
            if (json_member(by_fingerprint, fingerprint.hex) == NULL)
                json_set(by_fingerprint, fingerprint.hex, json_parse_or_null(segment->schema));
        } else if (row != NULL) {
            add_segment(by_segment, id, row->schema_fingerprint, row->schema_rows);
        }
    }
    /* The appends that Druid carries over by itself keep their schemas only if the mapping is not empty, as it would be
     * for tombstones alone. An id that is no segment's is passed over. */
    if (json_first(by_segment) == NULL)
        add_segment(by_segment, "none", "none", 0);
    arena_free(&scratch);
    map_free(&rows_by_file);
    return mapping;
}
