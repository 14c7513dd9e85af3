#include "segment/payload.h"

#include "common/text.h"

#include <inttypes.h>

enum {
    ALWAYS_FITTING_DIGITS = 18
};

/* The payload's own members, and then those of its shard spec. */
enum payload_field {
    FIELD_DATASOURCE,
    FIELD_INTERVAL,
    FIELD_VERSION,
    FIELD_SIZE,
    FIELD_ROWS,
    FIELD_FINGERPRINT,
    FIELD_DIMENSIONS,
    FIELD_METRICS,
    FIELD_CLUSTER_GROUPS,
    FIELD_STATE,
    FIELD_SHARD,

    FIELD_TYPE,
    FIELD_PARTITION,
    FIELD_PARTITIONS,
    FIELD_CORE_PARTITIONS,
    FIELD_START,
    FIELD_END,
    FIELD_PARTITION_ID,
    FIELD_ROOT_START,
    FIELD_ROOT_END,
    FIELD_MINOR_VERSION,
    FIELD_GROUP_SIZE,
    FIELD_COUNT,
};

static const char *const field_names[FIELD_COUNT] = {
    [FIELD_DATASOURCE] = "dataSource",
    [FIELD_INTERVAL] = "interval",
    [FIELD_VERSION] = "version",
    [FIELD_SIZE] = "size",
    [FIELD_ROWS] = "totalRows",
    [FIELD_FINGERPRINT] = "indexingStateFingerprint",
    [FIELD_DIMENSIONS] = "dimensions",
    [FIELD_METRICS] = "metrics",
    [FIELD_CLUSTER_GROUPS] = "clusterGroups",
    [FIELD_STATE] = "lastCompactionState",
    [FIELD_SHARD] = "shardSpec",
    [FIELD_TYPE] = "type",
    [FIELD_PARTITION] = "partitionNum",
    [FIELD_PARTITIONS] = "partitions",
    [FIELD_CORE_PARTITIONS] = "numCorePartitions",
    [FIELD_START] = "start",
    [FIELD_END] = "end",
    [FIELD_PARTITION_ID] = "partitionId",
    [FIELD_ROOT_START] = "startRootPartitionId",
    [FIELD_ROOT_END] = "endRootPartitionId",
    [FIELD_MINOR_VERSION] = "minorVersion",
    [FIELD_GROUP_SIZE] = "atomicUpdateGroupSize",
};

const char *const shard_type_names[] = {
    [SHARD_NUMBERED] = "numbered", [SHARD_HASHED] = "hashed",       [SHARD_DIM_VALUE_SET] = "dim_value_set",
    [SHARD_RANGE] = "range",       [SHARD_SINGLE] = "single",       [SHARD_LINEAR] = "linear",
    [SHARD_NONE] = "none",         [SHARD_TOMBSTONE] = "tombstone", [SHARD_NUMBERED_OVERWRITE] = "numbered_overwrite",
};

struct fields {
    struct span values[FIELD_COUNT];
    struct arena *arena;
};

static struct span between(const char *start, const char *end)
{
    return (struct span){start, (size_t)(end - start)};
}

/* Passes over a granularity spec, and notes where its `intervals` are. */
static void scan_granularity(struct scan *scan, struct span *intervals)
{
    static const char *const name = "intervals";
    for (struct span key; scan_member(scan, &key);) {
        bool is_intervals = scan_find_key(key, &name, 1) == 0;
        struct span value = scan_value(scan);
        if (is_intervals)
            *intervals = value;
    }
}

static struct state_text scan_state(struct scan *scan)
{
    static const char *const holders[] = {"granularitySpec", "segmentGranularitySpec"};
    const char *start = scan->at;
    struct span intervals = {0};
    scan_object(scan);
    for (struct span key; scan_member(scan, &key);) {
        if (scan_find_key(key, holders, COUNT_OF(holders)) >= 0 && scan_object(scan))
            scan_granularity(scan, &intervals);
        else
            scan_value(scan);
    }
    if (intervals.start == NULL)
        return (struct state_text){.head = between(start, scan->at)};
    return (struct state_text){between(start, intervals.start), between(intervals.start + intervals.size, scan->at)};
}

static bool skip_expected_state(struct scan *scan, const struct state_text *expected)
{
    struct scan attempt = *scan;
    if (expected == NULL || !scan_literally(&attempt, expected->head))
        return false;
    if (expected->tail.size > 0) {
        attempt.depth += 2; /* the state, and its granularity spec */
        scan_value(&attempt);
        if (!scan_literally(&attempt, expected->tail))
            return false;
    }
    scan->at = attempt.at;
    return true;
}

static void scan_shard(struct scan *scan, struct fields *fields)
{
    memset(&fields->values[FIELD_TYPE], 0, (FIELD_COUNT - FIELD_TYPE) * sizeof *fields->values);
    scan_object(scan);
    for (struct span key; scan_member(scan, &key);) {
        int found = scan_find_key(key, &field_names[FIELD_TYPE], FIELD_COUNT - FIELD_TYPE);
        struct span value = scan_value(scan);
        if (found >= 0)
            fields->values[FIELD_TYPE + found] = value;
    }
}

static void scan_fields(struct scan *scan, const struct state_text *expected, struct fields *fields,
                        struct payload *payload)
{
    for (struct span key; scan_member(scan, &key);) {
        int found = scan_find_key(key, field_names, FIELD_TYPE);
        bool is_object = scan_peek(scan) == '{';
        const char *start = scan->at;
        if (found == FIELD_STATE && is_object) {
            payload->state_is_expected = skip_expected_state(scan, expected);
            payload->state = payload->state_is_expected ? *expected : scan_state(scan);
        } else if (found == FIELD_SHARD && is_object) {
            scan_shard(scan, fields);
        } else {
            scan_value(scan);
        }
        if (found >= 0)
            fields->values[found] = between(start, scan->at);
    }
}

/* Present, and not null. */
static bool has(const struct fields *fields, enum payload_field field)
{
    return fields->values[field].start != NULL && fields->values[field].start[0] != 'n';
}

static bool check_object(const struct fields *fields, enum payload_field field, struct error *err)
{
    return !has(fields, field) || fields->values[field].start[0] == '{' ||
           error_set(err, ERROR_CORRUPT, "%s is not an object", field_names[field]);
}

static bool read_string(const struct fields *fields, enum payload_field field, const char **text, struct error *err)
{
    struct span value = fields->values[field];
    if (!has(fields, field) || value.start[0] != '"')
        return error_set(err, ERROR_CORRUPT, "%s is %s", field_names[field],
                         has(fields, field) ? "not a string" : "missing");
    if (memchr(value.start, '\\', value.size) == NULL) {
        *text = arena_strndup(fields->arena, value.start + 1, value.size - 2);
        return true;
    }
    struct json *tree = scan_to_tree(value);
    *text = arena_strndup(fields->arena, json_text(tree), strlen(json_text(tree)));
    json_free(tree);
    return true;
}

static bool span_to_int64(struct span value, int64_t *number)
{
    size_t digits = 0;
    for (*number = 0; digits < MIN_OF(value.size, ALWAYS_FITTING_DIGITS); digits++) {
        if (value.start[digits] < '0' || value.start[digits] > '9')
            break;
        *number = *number * 10 + (value.start[digits] - '0');
    }
    if (digits == value.size)
        return true;
    struct json *tree = scan_to_tree(value);
    bool ok = json_is_string(tree) ? text_to_int64(json_text(tree), number) : json_to_int64(tree, number);
    json_free(tree);
    return ok;
}

/* An absent number reads as `least`. */
static bool read_int64(const struct fields *fields, enum payload_field field, int64_t least, int64_t most,
                       int64_t *number, struct error *err)
{
    *number = least;
    if (has(fields, field) && (!span_to_int64(fields->values[field], number) || *number < least || *number > most))
        return error_set(err, ERROR_CORRUPT, "%s is not a whole number from %" PRId64 " to %" PRId64,
                         field_names[field], least, most);
    return true;
}

static bool read_int32(const struct fields *fields, enum payload_field field, int32_t least, int32_t *number,
                       struct error *err)
{
    int64_t wide;
    if (!read_int64(fields, field, least, INT32_MAX, &wide, err))
        return false;
    *number = (int32_t)wide;
    return true;
}

/* A `single` shard's boundary becomes a tuple of one, as it does in Druid. */
static const char *read_boundary(const struct fields *fields, enum payload_field field)
{
    if (!has(fields, field))
        return NULL;
    struct json *tree = scan_to_tree(fields->values[field]);
    char *text = json_print(tree);
    const char *boundary = arena_printf(fields->arena, json_is_array(tree) ? "%s" : "[%s]", text);
    mem_free(text);
    json_free(tree);
    return boundary;
}

static bool read_range_shard(const struct fields *fields, struct segment *segment, struct error *err)
{
    if (!read_int32(fields, FIELD_PARTITION, 0, &segment->partition, err) ||
        !read_int32(fields, FIELD_CORE_PARTITIONS, -1, &segment->core_count, err))
        return false;
    if (segment->core_count < 0) {
        struct segment_detail detail = {.start = read_boundary(fields, FIELD_START),
                                        .end = read_boundary(fields, FIELD_END)};
        segment->detail = arena_copy(fields->arena, &detail, 1, sizeof detail);
    }
    return true;
}

static bool read_overwrite_shard(const struct fields *fields, struct segment *segment, struct error *err)
{
    struct segment_detail *detail = arena_alloc(fields->arena, 1, sizeof *detail);
    segment->detail = detail;
    return read_int32(fields, FIELD_PARTITION_ID, 0, &segment->partition, err) &&
           read_int32(fields, FIELD_ROOT_START, 0, &detail->root_start, err) &&
           read_int32(fields, FIELD_ROOT_END, 0, &detail->root_end, err) &&
           read_int32(fields, FIELD_MINOR_VERSION, 0, &detail->minor_version, err) &&
           read_int32(fields, FIELD_GROUP_SIZE, 0, &detail->group_size, err);
}

static bool read_shard(const struct fields *fields, struct segment *segment, struct error *err)
{
    if (!has(fields, FIELD_SHARD)) {
        segment->core_count = 1;
        return true;
    }
    const char *name;
    if (!read_string(fields, FIELD_TYPE, &name, err))
        return false;
    int type = text_find(name, shard_type_names, COUNT_OF(shard_type_names));
    if (type < 0)
        return error_set(err, ERROR_CORRUPT, "type \"%.60s\" is unknown", name);
    segment->shard_type = (unsigned)type & ((1U << SEGMENT_SHARD_BITS) - 1);
    switch (type) {
    case SHARD_NONE:
    case SHARD_TOMBSTONE:
        return true;
    case SHARD_LINEAR:
        return read_int32(fields, FIELD_PARTITION, 0, &segment->partition, err);
    case SHARD_RANGE:
    case SHARD_SINGLE:
        return read_range_shard(fields, segment, err);
    case SHARD_NUMBERED_OVERWRITE:
        return read_overwrite_shard(fields, segment, err);
    default:
        return read_int32(fields, FIELD_PARTITION, 0, &segment->partition, err) &&
               read_int32(fields, FIELD_PARTITIONS, 0, &segment->core_count, err);
    }
}

static bool read_fields(const struct fields *fields, struct payload *payload, struct error *err)
{
    struct segment *segment = &payload->segment;
    const char *interval;
    if (!read_string(fields, FIELD_DATASOURCE, &payload->datasource, err) ||
        !read_string(fields, FIELD_INTERVAL, &interval, err) ||
        !interval_parse(interval, strlen(interval), &segment->interval, err) ||
        !read_string(fields, FIELD_VERSION, &segment->version, err) ||
        !read_int64(fields, FIELD_SIZE, 0, INT64_MAX, &segment->size_bytes, err) ||
        !read_int32(fields, FIELD_ROWS, -1, &segment->rows, err) || !check_object(fields, FIELD_STATE, err) ||
        !check_object(fields, FIELD_SHARD, err))
        return false;
    if (strlen(segment->version) > PAYLOAD_MAX_VERSION_BYTES)
        return error_set(err, ERROR_LIMIT, "version is longer than %d bytes", PAYLOAD_MAX_VERSION_BYTES);
    if (!has(fields, FIELD_STATE)) {
        payload->state = (struct state_text){0};
        payload->state_is_expected = false;
    }
    payload->columns = (struct columns_text){fields->values[FIELD_DIMENSIONS], fields->values[FIELD_METRICS],
                                             has(fields, FIELD_CLUSTER_GROUPS)};
    if (has(fields, FIELD_FINGERPRINT) && !read_string(fields, FIELD_FINGERPRINT, &payload->fingerprint, err))
        return false;
    return read_shard(fields, segment, err) || error_wrap(err, "shardSpec");
}

bool payload_scan(struct span text, const struct state_text *expected, struct arena *arena, struct payload *payload,
                  struct error *err)
{
    *payload = (struct payload){0};
    if (text.size > PAYLOAD_MAX_BYTES)
        return error_set(err, ERROR_LIMIT, "larger than %d MiB", PAYLOAD_MAX_BYTES >> 20);
    struct scan scan = scan_start(text);
    if (!scan_object(&scan))
        return error_set(err, ERROR_CORRUPT, "not a JSON object");
    struct fields fields = {.arena = arena};
    scan_fields(&scan, expected, &fields, payload);
    return scan_finish(&scan, err) && read_fields(&fields, payload, err);
}

/* Druid writes one string, and also reads an array. */
static const char *read_names(struct span value, struct arena *arena)
{
    struct json *tree = value.start != NULL ? scan_to_tree(value) : NULL;
    struct buffer joined = {0};
    buffer_add_text(&joined, json_is_string(tree) ? json_text(tree) : "");
    JSON_EACH(name, tree)
        buffer_printf(&joined, ",%s", json_is_string(name) ? json_text(name) : "");
    char *normal = column_list_normalize(buffer_text(&joined));
    const char *names = arena_strdup(arena, normal);
    mem_free(normal);
    buffer_free(&joined);
    json_free(tree);
    return names;
}

struct segment_columns payload_read_columns(const struct columns_text *text, struct arena *arena)
{
    struct segment_columns columns = {read_names(text->dimensions, arena), read_names(text->metrics, arena),
                                      text->is_clustered};
    bool says_nothing = columns.dimensions[0] == '\0' && columns.metrics[0] == '\0' && !columns.is_clustered;
    return says_nothing ? (struct segment_columns){0} : columns;
}

void payload_add_state(struct buffer *out, const struct state_text *state)
{
    buffer_add(out, state->head.start, state->head.size);
    if (state->tail.size > 0) {
        buffer_add_text(out, "null");
        buffer_add(out, state->tail.start, state->tail.size);
    }
}

bool payload_to_segment(const struct json *payload, struct arena *arena, struct segment *segment, struct error *err)
{
    char *text = json_print(payload);
    struct payload fields;
    bool ok = payload_scan((struct span){text, strlen(text)}, NULL, arena, &fields, err);
    *segment = fields.segment;
    mem_free(text);
    return ok || error_wrap(err, "a segment's payload");
}
