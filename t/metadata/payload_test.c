#include "segment/payload.h"
#include "t/support/test.h"

#define BASE "{'dataSource':'wiki','interval':'2024-01-01/P1D','version':'v1'"

static struct arena arena;
static struct error err;

/* ' stands for ". */
static bool scan(const char *text, const struct state_text *expected, struct payload *payload)
{
    char *json = arena_strdup(&arena, text);
    for (char *quote = json; (quote = strchr(quote, '\'')) != NULL;)
        *quote = '"';
    return payload_scan((struct span){json, strlen(json)}, expected, &arena, payload, &err);
}

static const struct {
    const char *members;
    enum shard_type type;
    int32_t partition, core_count;
} shards[] = {
    {"", SHARD_NUMBERED, 0, 1},
    {",'shardSpec':null", SHARD_NUMBERED, 0, 1},
    {",'shardSpec':{'type':'numbered','partitionNum':3,'partitions':2}", SHARD_NUMBERED, 3, 2},
    {",'shardSpec':{'partitions':4,'bucketId':1,'partitionNum':2,'type':'hashed'}", SHARD_HASHED, 2, 4},
    {",'shardSpec':{'type':'dim_value_set','partitionNum':1,'partitions':2}", SHARD_DIM_VALUE_SET, 1, 2},
    {",'shardSpec':{'type':'range','start':['a'],'partitionNum':1,'numCorePartitions':3}", SHARD_RANGE, 1, 3},
    {",'shardSpec':{'type':'single','partitionNum':1}", SHARD_SINGLE, 1, -1},
    {",'shardSpec':{'type':'linear','partitionNum':5,'partitions':9}", SHARD_LINEAR, 5, 0},
    {",'shardSpec':{'type':'none'}", SHARD_NONE, 0, 0},
    {",'shardSpec':{'type':'tombstone','partitionNum':4,'partitions':1}", SHARD_TOMBSTONE, 0, 0},
    {",'shardSpec':{'type':'numbered_overwrite','partitionId':32768}", SHARD_NUMBERED_OVERWRITE, 32768, 0},
    {",'shardSpec':{'type':'linear','partitionNum':5},'shardSpec':{'type':'numbered'}", SHARD_NUMBERED, 0, 0},
};

TEST_EACH(each_shard_spec_gives_its_partition_and_core_count, COUNT_OF(shards))
{
    struct json *tree = test_json(BASE "%s}", shards[_i].members);
    struct segment segment;
    ck_assert_ok(payload_to_segment(tree, &arena, &segment, &err));
    ck_assert_uint_eq(segment.shard_type, shards[_i].type);
    ck_assert_int_eq(segment.partition, shards[_i].partition);
    ck_assert_int_eq(segment.core_count, shards[_i].core_count);
    ck_assert_int_eq(segment.detail != NULL, segment.core_count < 0 || segment.shard_type == SHARD_NUMBERED_OVERWRITE);
    ck_assert_int_eq(segment.rows, -1);
    json_free(tree);
}

TEST(rare_shards_keep_their_details)
{
    struct payload a, b;
    ck_assert_ok(scan(BASE ",'shardSpec':{'type':'single','start':null,'end':'\\u0061'}}", NULL, &a));
    ck_assert_ok(scan(BASE ",'shardSpec':{'type':'range','start':[ 'a' ],'numCorePartitions':-1}}", NULL, &b));
    ck_assert(a.segment.detail->start == NULL && b.segment.detail->end == NULL);
    ck_assert_str_eq(a.segment.detail->end, b.segment.detail->start);

    ck_assert_ok(scan(BASE ",'shardSpec':{'type':'numbered_overwrite','startRootPartitionId':1,'endRootPartitionId':2,"
                           "'minorVersion':3,'atomicUpdateGroupSize':4}}",
                      NULL, &a));
    const struct segment_detail *detail = a.segment.detail;
    ck_assert(detail->root_start == 1 && detail->root_end == 2 && detail->minor_version == 3 &&
              detail->group_size == 4);
}

TEST(any_spelling_reads_the_same)
{
    struct payload payload;
    ck_assert_ok(
        scan("\xEF\xBB\xBF \r\n{ 'loadSpec' : {'size':1,'version':'}\\'\\\\'}, '\\u0073ize'\t: 9007199254740993,"
             "'version':'old','version':'\\ud83d\\ude00','totalRows':'12','x':[[],{},-1.5E+3,true,false,null],"
             "'interval':'2024-01-01T05:30+05:30\\/P1D','dataSource':'w\\u00e9','indexingStateFingerprint':'F',"
             "'lastCompactionState':null,'shardSpec':{'type':'numbered','partitionNum':2e1}}\n",
             NULL, &payload));
    ck_assert_str_eq(payload.datasource, "wé");
    ck_assert_str_eq(payload.segment.version, "😀");
    ck_assert_str_eq(payload.fingerprint, "F");
    ck_assert_str_eq(instant_format(payload.segment.interval.start_ms).text, "2024-01-01T00:00:00.000Z");
    ck_assert_int_eq(payload.segment.size_bytes, 9007199254740993);
    ck_assert(payload.segment.rows == 12 && payload.segment.partition == 20 && payload.state.head.start == NULL);
}

static const struct {
    const char *text, *message;
} refused[] = {
    {"[]", "not a JSON object"},
    {BASE ",}", "not valid JSON"},
    {BASE "}}", "not valid JSON"},
    {BASE ",'x':[1,]}", "not valid JSON"},
    {BASE ",'x':[1}}", "not valid JSON"},
    {BASE ",'x':01}", "not valid JSON"},
    {BASE ",'x':1.}", "not valid JSON"},
    {BASE ",'x':tru}", "not valid JSON"},
    {BASE ",'x':'\\q'}", "not valid JSON"},
    {BASE ",'x':'\\ud83d'}", "not valid JSON"},
    {BASE ",'x':'a line\nbreak'}", "not valid JSON"},
    {BASE " 'x':1}", "not valid JSON"},
    {"{'dataSource':'wiki','version':'v1'}", "interval is missing"},
    {BASE ",'version':1}", "version is not a string"},
    {BASE ",'interval':'2024/2023'}", "ends before it starts"},
    {BASE ",'size':-1}", "size is not a whole number"},
    {BASE ",'size':1.5}", "size is not a whole number"},
    {BASE ",'totalRows':2147483648}", "totalRows is not a whole number"},
    {BASE ",'shardSpec':{}}", "shardSpec: type is missing"},
    {BASE ",'shardSpec':'numbered'}", "shardSpec is not an object"},
    {BASE ",'lastCompactionState':[]}", "lastCompactionState is not an object"},
};

TEST_EACH(a_broken_payload_is_refused_with_its_cause, COUNT_OF(refused))
{
    struct payload payload;
    ck_assert(!scan(refused[_i].text, NULL, &payload));
    ck_assert_int_eq(err.kind, ERROR_CORRUPT);
    ck_assert_contains(err.message, refused[_i].message);
}

#define WITH_STATE(intervals, rollup)                                                                                  \
    BASE ",'lastCompactionState':{'granularitySpec':{'intervals':" intervals ",'rollup':" rollup "}},'size':5}"

TEST(a_state_is_recognised_whatever_its_intervals)
{
    struct payload first, next;
    ck_assert_ok(scan(WITH_STATE("['a']", "true"), NULL, &first));
    struct buffer text = {0};
    payload_add_state(&text, &first.state);
    ck_assert_str_eq(text.data, "{\"granularitySpec\":{\"intervals\":null,\"rollup\":true}}");
    buffer_free(&text);

    ck_assert_ok(scan(WITH_STATE("['b','c']", "true"), &first.state, &next));
    ck_assert(next.state_is_expected && next.segment.size_bytes == 5);
    ck_assert_ok(scan(WITH_STATE("['a']", "false"), &first.state, &next));
    ck_assert(!next.state_is_expected && next.segment.size_bytes == 5);
    ck_assert(!scan(WITH_STATE("['a'", "true"), &first.state, &next));
    ck_assert(!scan(WITH_STATE("", "true"), &first.state, &next));
}

TEST(every_truncation_is_refused)
{
    const char *whole = WITH_STATE("['a']", "true");
    struct payload first, cut;
    ck_assert_ok(scan(whole, NULL, &first));
    for (size_t length = 0; length < strlen(whole); length++)
        ck_assert(!scan(arena_strndup(&arena, whole, length), &first.state, &cut));
}

TEST(nesting_stops_at_the_limit)
{
    char open[JSON_MAX_DEPTH], close[JSON_MAX_DEPTH];
    memset(open, '[', sizeof open);
    memset(close, ']', sizeof close);
    struct payload payload;
    for (int depth = JSON_MAX_DEPTH - 1; depth <= JSON_MAX_DEPTH; depth++)
        ck_assert_int_eq(scan(arena_printf(&arena, BASE ",'x':%.*s%.*s}", depth, open, depth, close), NULL, &payload),
                         depth < JSON_MAX_DEPTH);
    ck_assert_int_eq(err.kind, ERROR_LIMIT);
}

TEST(columns_are_read_as_a_sorted_set)
{
    const char *text = "{\"dataSource\":\"a\",\"interval\":\"2024-01-01/P1D\",\"version\":\"v\","
                       "\"dimensions\":\"z,\\u00e9,x,y,z\",\"metrics\":[\"n\",\"added\"],\"clusterGroups\":{}}";
    struct payload payload;
    ck_assert_ok(payload_scan((struct span){text, strlen(text)}, NULL, &arena, &payload, &err));
    struct segment_columns columns = payload_read_columns(&payload.columns, &arena);
    ck_assert_str_eq(columns.dimensions, "x,y,z,\xC3\xA9");
    ck_assert_str_eq(columns.metrics, "added,n");
    ck_assert(columns.is_clustered);
    ck_assert(segment_columns_have(&columns, "y,x") && segment_columns_have(&columns, "__time"));
    ck_assert(!segment_columns_have(&columns, "add") && !segment_columns_have(&columns, "x,w"));
    ck_assert_ptr_null(payload_read_columns(&(struct columns_text){0}, &arena).dimensions);
    arena_free(&arena);
}
