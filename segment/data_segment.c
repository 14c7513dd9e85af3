#include "segment/data_segment.h"

#include "common/text.h"
#include "segment/payload.h"

#include <string.h>

#define SCHEMA_KEY "schema"

/* The members that have a field, or follow from fields. */
static const char *const typed_keys[] = {
    "dataSource", "interval",  "version",       "identifier", "dimensions", "metrics",  "projections",
    "loadSpec",   "shardSpec", "binaryVersion", "size",       "totalRows",  SCHEMA_KEY, "lastCompactionState",
};

static const char *print_into(struct arena *arena, const struct json *json)
{
    if (json == NULL)
        return NULL;
    char *text = json_print(json);
    const char *kept = arena_strdup(arena, text);
    mem_free(text);
    return kept;
}

static int compare_keys(const void *left, const void *right)
{
    return strcmp(json_key(*(const struct json *const *)left), json_key(*(const struct json *const *)right));
}

const char *data_segment_load_spec(const struct json *load_spec, struct arena *arena)
{
    if (!json_is_object(load_spec))
        return print_into(arena, load_spec);
    size_t count = 0;
    const struct json **members = mem_alloc(json_count(load_spec), sizeof *members);
    JSON_EACH(member, load_spec)
        members[count++] = member;
    mem_sort(members, count, sizeof *members, compare_keys);
    struct json *ordered = json_new_object();
    for (size_t i = 0; i < count; i++)
        json_set(ordered, json_key(members[i]), json_copy(members[i]));
    const char *text = print_into(arena, ordered);
    json_free(ordered);
    mem_free(members);
    return text;
}

/* Druid joins the names with commas, so a name that has one comes back as two. Other tools write an array. */
static struct segment_names read_names(const struct json *names, struct arena *arena)
{
    const char *joined = json_is_string(names) ? json_string(names) : "";
    size_t most = json_count(names) + 1;
    for (const char *at = joined; *at != '\0'; at++)
        most += *at == ',';
    const char **items = arena_alloc(arena, most, sizeof *items);
    size_t count = 0;
    for (const char *at = *joined != '\0' ? joined : NULL; at != NULL;) {
        size_t length = strcspn(at, ",");
        items[count++] = arena_strndup(arena, at, length);
        at = at[length] == ',' ? at + length + 1 : NULL;
    }
    JSON_EACH(name, names) {
        if (json_is_string(name))
            items[count++] = arena_strdup(arena, json_string(name));
    }
    return (struct segment_names){items, count};
}

static const char *read_other_keys(const struct json *payload, struct arena *arena)
{
    struct json *others = json_new_object();
    JSON_EACH(member, payload) {
        bool is_typed = false;
        for (size_t i = 0; i < COUNT_OF(typed_keys) && !is_typed; i++)
            is_typed = strcmp(json_key(member), typed_keys[i]) == 0;
        if (!is_typed)
            json_set(others, json_key(member), json_copy(member));
    }
    const char *text = json_first(others) != NULL ? print_into(arena, others) : NULL;
    json_free(others);
    return text;
}

/* The catalog's scanner reads these fields, so that a task and the planner can never disagree about a segment. */
static bool read_planning_fields(const struct json *payload, struct arena *arena, struct segment *segment,
                                 struct error *err)
{
    if (!json_is_object(payload) || json_member(payload, "version") != NULL)
        return payload_to_segment(payload, arena, segment, err);
    struct json *unpublished = json_copy(payload);
    json_set_string(unpublished, "version", "");
    bool ok = payload_to_segment(unpublished, arena, segment, err);
    json_free(unpublished);
    return ok;
}

bool data_segment_read(const struct json *payload, struct arena *arena, struct data_segment *segment, struct error *err)
{
    struct segment fields;
    if (!read_planning_fields(payload, arena, &fields, err))
        return false;
    int64_t binary_version = json_get_int64(payload, "binaryVersion", 0);
    *segment = (struct data_segment){
        .segment = fields,
        .datasource = arena_strdup(arena, json_get_string(payload, "dataSource", "")),
        .dimensions = read_names(json_get(payload, "dimensions"), arena),
        .metrics = read_names(json_get(payload, "metrics"), arena),
        .projections = read_names(json_get(payload, "projections"), arena),
        .binary_version = (int32_t)MIN_OF(MAX_OF(binary_version, 0), INT32_MAX),
        .load_spec = data_segment_load_spec(json_get(payload, "loadSpec"), arena),
        .shard_spec = print_into(arena, json_get(payload, "shardSpec")),
        .state = print_into(arena, json_get(payload, "lastCompactionState")),
        .other_keys = read_other_keys(payload, arena),
        .schema = print_into(arena, json_get(payload, SCHEMA_KEY)),
    };
    return true;
}

static void set_names(struct json *payload, const char *key, struct segment_names names)
{
    struct buffer joined = {0};
    for (size_t i = 0; i < names.count; i++)
        buffer_printf(&joined, "%s%s", i > 0 ? "," : "", names.items[i]);
    json_set_string(payload, key, buffer_text(&joined));
    buffer_free(&joined);
}

static struct json *object_of(const char *text)
{
    return text != NULL ? json_parse_or_null(text) : json_new_object();
}

static struct json *shard_to_json(const struct data_segment *described)
{
    const struct segment *segment = &described->segment;
    enum shard_type type = (enum shard_type)segment->shard_type;
    struct json *shard = object_of(described->shard_spec);
    json_set_string(shard, "type", shard_type_names[type]);
    if (type == SHARD_NONE)
        return shard;
    json_set_int64(shard, type == SHARD_NUMBERED_OVERWRITE ? "partitionId" : "partitionNum", segment->partition);
    if (type == SHARD_NUMBERED_OVERWRITE || type == SHARD_LINEAR || segment->core_count < 0)
        return shard;
    json_set_int64(shard, type == SHARD_RANGE || type == SHARD_SINGLE ? "numCorePartitions" : "partitions",
                   segment->core_count);
    return shard;
}

struct json *data_segment_to_json(const struct data_segment *segment)
{
    struct json *payload = object_of(segment->other_keys);
    json_set_string(payload, "dataSource", segment->datasource);
    json_set_string(payload, "interval", interval_format(segment->segment.interval).text);
    json_set(payload, "loadSpec", json_parse_or_null(segment->load_spec));
    set_names(payload, "dimensions", segment->dimensions);
    set_names(payload, "metrics", segment->metrics);
    if (segment->projections.count > 0)
        set_names(payload, "projections", segment->projections);
    json_set(payload, "shardSpec", shard_to_json(segment));
    if (segment->state != NULL)
        json_set(payload, "lastCompactionState", json_parse_or_null(segment->state));
    json_set(payload, "binaryVersion", segment->binary_version > 0 ? json_new_int64(segment->binary_version) : NULL);
    json_set_int64(payload, "size", segment->segment.size_bytes);
    if (segment->segment.rows >= 0)
        json_set_int64(payload, "totalRows", segment->segment.rows);
    if (segment->segment.version != NULL && segment->segment.version[0] != '\0') {
        struct arena scratch = {0};
        json_set_string(payload, "version", segment->segment.version);
        json_set_string(payload, "identifier", data_segment_id(segment, &scratch));
        arena_free(&scratch);
    }
    return payload;
}

const char *data_segment_id(const struct data_segment *segment, struct arena *arena)
{
    struct buffer text = {0};
    segment_add_id(&text, segment->datasource, segment->segment.interval, segment->segment.version,
                   segment->segment.partition);
    const char *id = arena_strdup(arena, buffer_text(&text));
    buffer_free(&text);
    return id;
}

void data_segment_renumber(struct data_segment *segment, int32_t partition, int32_t core_count)
{
    segment->shard_spec = NULL;
    segment->segment.shard_type = SHARD_NUMBERED;
    segment->segment.detail = NULL;
    segment->segment.partition = partition;
    segment->segment.core_count = core_count;
}

struct json *data_segment_list_to_json(const struct data_segment_list *list)
{
    struct json *payloads = json_new_array();
    for (size_t i = 0; i < list->count; i++) {
        struct json *payload = data_segment_to_json(&list->items[i]);
        if (list->items[i].schema != NULL)
            json_set(payload, SCHEMA_KEY, json_parse_or_null(list->items[i].schema));
        json_append(payloads, payload);
    }
    return payloads;
}

bool data_segment_list_read(const struct json *payloads, struct data_segment_list *list, struct error *err)
{
    if (!json_is_array(payloads))
        return error_set(err, ERROR_CORRUPT, "expected a list of segments");
    JSON_EACH(payload, payloads) {
        struct data_segment segment;
        if (!data_segment_read(payload, &list->arena, &segment, err))
            return error_wrap(err, "segment %s", json_get_string(payload, "identifier", "without an id"));
        *LIST_PUSH(list) = segment;
    }
    return true;
}

void data_segment_list_free(struct data_segment_list *list)
{
    mem_free(list->items);
    arena_free(&list->arena);
    *list = (struct data_segment_list){0};
}
