/* partitions.c: Druid's partitionsSpec. */
#include "segment/spec/schema.h"

static void unset(struct spec_reader *reader, struct json *spec, const char *key)
{
    if (reader->form == SPEC_HASHED)
        json_set(spec, key, NULL);
    else
        json_remove(spec, key);
}

/* Druid holds these in 32 bits. */
static bool check_counts(struct spec_reader *reader, struct json *spec)
{
    static const char *const keys[] = {"targetRowsPerSegment", "maxRowsPerSegment", "numShards"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (json_get_int64(spec, keys[i], 0) > INT32_MAX)
            return spec_fail(reader, keys[i], "Druid takes at most %d here", INT32_MAX);
    }
    return true;
}

static bool finish_hashed(struct spec_reader *reader, struct json *spec)
{
    int64_t target = json_get_int64(spec, "targetRowsPerSegment", 0);
    int64_t max = json_get_int64(spec, "maxRowsPerSegment", 0);
    int64_t shards = json_get_int64(spec, "numShards", 0);
    if ((target > 0) + (max > 0) + (shards > 0) > 1)
        return spec_fail(reader, NULL, "set only one of numShards, targetRowsPerSegment and maxRowsPerSegment");
    if (!check_counts(reader, spec))
        return false;
    /* Here the target is only another name for the maximum. */
    json_remove(spec, "targetRowsPerSegment");
    if (shards == 0)
        json_set_int64(spec, "maxRowsPerSegment", target + max > 0 ? target + max : SPEC_DEFAULT_ROWS);
    return true;
}

static bool finish_range(struct spec_reader *reader, struct json *spec)
{
    int64_t target = json_get_int64(spec, "targetRowsPerSegment", 0);
    if ((target > 0) == (json_get(spec, "maxRowsPerSegment") != NULL))
        return spec_fail(reader, NULL, "set exactly one of targetRowsPerSegment and maxRowsPerSegment");
    if (target > INT32_MAX / 3 * 2)
        return spec_fail(reader, "targetRowsPerSegment", "Druid takes at most %d here", INT32_MAX / 3 * 2);
    if (target > 0 && reader->form != SPEC_TASK) {
        json_set_int64(spec, "maxRowsPerSegment", target + target / 2);
        unset(reader, spec, "targetRowsPerSegment");
    }
    return check_counts(reader, spec);
}

/* Druid compares it as a range on one dimension; only a task tells them apart, by the shard specs that it writes. */
static bool finish_single(struct spec_reader *reader, struct json *spec)
{
    json_set_string(spec, "type", reader->form == SPEC_TASK ? "single_dim" : "range");
    if (reader->form != SPEC_TASK) {
        struct json *dimensions = json_set(spec, "partitionDimensions", json_new_array());
        json_append(dimensions, json_copy(json_get(spec, "partitionDimension")));
        json_remove(spec, "partitionDimension");
    }
    return finish_range(reader, spec);
}

static const struct spec_field dynamic_fields[] = {
    {"maxRowsPerSegment", FIELD_ROWS, .fallback = "5000000"},
    {"maxTotalRows", FIELD_ROWS, .fallback = "9223372036854775807"},
    {0},
};

static const struct spec_field hashed_fields[] = {
    {"numShards", FIELD_ROWS, .flags = WRITES_NULL},
    {"targetRowsPerSegment", FIELD_ROWS, .alias = "targetPartitionSize"},
    {"maxRowsPerSegment", FIELD_ROWS, .flags = WRITES_NULL},
    {"partitionDimensions", FIELD_TEXT, LIST, .fallback = "[]"},
    {"partitionFunction", FIELD_CHOICE, .fallback = "\"murmur3_32_abs\"", .choices = NAMES("murmur3_32_abs")},
    {0},
};

static const struct spec_field range_fields[] = {
    {"partitionDimensions", FIELD_TEXT, .flags = LIST | REQUIRED},
    {"targetRowsPerSegment", FIELD_ROWS, .flags = WRITES_NULL},
    {"maxRowsPerSegment", FIELD_ROWS, .flags = WRITES_NULL},
    {"assumeGrouped", FIELD_BOOL, .fallback = "false"},
    {0},
};

static const struct spec_field single_fields[] = {
    {"partitionDimension", FIELD_TEXT, .flags = REQUIRED},
    {"targetRowsPerSegment", FIELD_ROWS, WRITES_NULL, .alias = "targetPartitionSize"},
    {"maxRowsPerSegment", FIELD_ROWS, WRITES_NULL, .alias = "maxPartitionSize"},
    {"assumeGrouped", FIELD_BOOL, .fallback = "false"},
    {0},
};

static const struct spec_type types[] = {
    {NAMES("dynamic"), dynamic_fields, check_counts},
    {NAMES("hashed"), hashed_fields, finish_hashed},
    {NAMES("range"), range_fields, finish_range},
    {NAMES("single_dim", "dimension"), single_fields, finish_single},
    {0},
};

const struct spec_family spec_partitions = {types, .default_type = "hashed"};
