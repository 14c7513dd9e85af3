#include "segment/data_segment.h"

#include "t/support/test.h"

#define DAY "2024-01-01T00:00:00.000Z/2024-01-02T00:00:00.000Z"
#define ID "wiki_2024-01-01T00:00:00.000Z_2024-01-02T00:00:00.000Z_v1"

static const char *const shards[] = {
    "{'type': 'numbered', 'partitionNum': 3, 'partitions': 0}",
    "{'type': 'hashed', 'partitionNum': 3, 'partitions': 4, 'bucketId': 5, 'numBuckets': 9}",
    "{'type': 'range', 'partitionNum': 3, 'numCorePartitions': 4, 'dimensions': ['a'], 'start': ['x'], 'end': null}",
    "{'type': 'single', 'partitionNum': 3, 'dimension': 'a', 'start': 'x', 'end': 'y'}",
    "{'type': 'linear', 'partitionNum': 3}",
    ("{'type': 'numbered_overwrite', 'partitionId': 3, 'startRootPartitionId': 0, 'endRootPartitionId': 2,"
     " 'minorVersion': 1, 'atomicUpdateGroupSize': 1}"),
};

static struct json *payload_with(const char *shard)
{
    return test_json("{'dataSource': 'wiki', 'interval': '" DAY "', 'version': 'v1', 'identifier': '" ID "_3',"
                     " 'loadSpec': {'type': 'local', 'path': '/a'}, 'dimensions': 'page,user', 'metrics': '',"
                     " 'projections': 'daily', 'shardSpec': %s, 'lastCompactionState': {'n': 9223372036854775807},"
                     " 'binaryVersion': 9, 'size': 12, 'totalRows': 7, 'fromALaterRelease': [1.50]}",
                     shard);
}

TEST_EACH(a_descriptor_is_printed_as_it_was_read, COUNT_OF(shards))
{
    struct error err;
    struct arena arena = {0};
    struct data_segment segment;
    struct json *payload = payload_with(shards[_i]);
    ck_assert_ok(data_segment_read(payload, &arena, &segment, &err));
    ck_assert_uint_eq(segment.dimensions.count, 2);
    ck_assert_str_eq(segment.dimensions.items[1], "user");
    ck_assert_uint_eq(segment.metrics.count, 0);
    ck_assert_str_eq(segment.projections.items[0], "daily");
    ck_assert_str_eq(segment.load_spec, "{\"path\":\"/a\",\"type\":\"local\"}");
    struct json *printed = data_segment_to_json(&segment);
    ck_assert(json_equal(payload, printed));
    json_free(printed);

    data_segment_renumber(&segment, 0, 2);
    printed = data_segment_to_json(&segment);
    struct json *numbered = test_json("{'type': 'numbered', 'partitionNum': 0, 'partitions': 2}");
    ck_assert(json_equal(json_get(printed, "shardSpec"), numbered));
    ck_assert_str_eq(json_get_string(printed, "identifier", ""), ID);
    json_free(numbered);
    json_free(printed);
    json_free(payload);
    arena_free(&arena);
}

TEST(an_unpublished_descriptor_travels_with_its_schema_but_druid_gets_none_in_the_payload)
{
    struct error err;
    struct data_segment_list sent = {0}, received = {0};
    *LIST_PUSH(&sent) = (struct data_segment){{.interval = {0, 10}}, "wiki", .schema = "{\"rowSignature\":[]}"};
    struct json *payloads = data_segment_list_to_json(&sent);
    ck_assert_ok(data_segment_list_read(payloads, &received, &err));
    ck_assert_str_eq(received.items[0].segment.version, "");
    ck_assert_str_eq(received.items[0].schema, sent.items[0].schema);
    struct json *payload = data_segment_to_json(&received.items[0]);
    ck_assert(json_member(payload, "schema") == NULL && json_member(payload, "version") == NULL);

    json_set_string(json_first(payloads), "interval", "tomorrow");
    ck_assert(!data_segment_list_read(payloads, &received, &err));
    ck_assert_int_eq(err.kind, ERROR_CORRUPT);
    json_free(payload);
    json_free(payloads);
    data_segment_list_free(&sent);
    data_segment_list_free(&received);
}
