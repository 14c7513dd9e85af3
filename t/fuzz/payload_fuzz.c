/* The scanner must accept just the JSON that json_parse() does, and read from it what the tree holds. */
#undef NDEBUG
#include "common/text.h"
#include "segment/payload.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const struct json *last_member(const struct json *object, const char *key)
{
    const struct json *last = NULL;
    JSON_EACH(member, object)
        if (strcmp(json_key(member), key) == 0)
            last = member;
    return json_is_null(last) ? NULL : last;
}

static int64_t last_number(const struct json *object, const char *key, int64_t fallback)
{
    const struct json *member = last_member(object, key);
    int64_t number = fallback;
    bool ok = member == NULL ||
              (json_is_string(member) ? text_to_int64(json_text(member), &number) : json_to_int64(member, &number));
    assert(ok);
    return number;
}

static const char *last_string(const struct json *object, const char *key)
{
    return json_string(last_member(object, key));
}

static void check_fields(const struct payload *payload, const struct json *tree)
{
    const struct segment *segment = &payload->segment;
    const char *text = last_string(tree, "interval");
    struct interval interval;
    struct error err;
    bool parsed = interval_parse(text, strlen(text), &interval, &err);
    assert(parsed && interval_equal(interval, segment->interval));
    assert(text_equal(payload->datasource, last_string(tree, "dataSource")));
    assert(text_equal(segment->version, last_string(tree, "version")));
    assert(text_equal(payload->fingerprint, last_string(tree, "indexingStateFingerprint")));
    assert(segment->size_bytes == last_number(tree, "size", 0));
    assert(segment->rows == last_number(tree, "totalRows", -1));
    assert((payload->state.head.start != NULL) == (last_member(tree, "lastCompactionState") != NULL));
    const struct json *shard = last_member(tree, "shardSpec");
    if (shard != NULL && segment->shard_type <= SHARD_LINEAR)
        assert(segment->partition == last_number(shard, "partitionNum", 0));
}

/* The bytes of the state must be JSON, and be recognised when they come again. */
static void check_state(struct span text, const struct state_text *state, struct arena *arena)
{
    struct buffer json = {0};
    struct error err;
    payload_add_state(&json, state);
    struct json *tree = json_parse(json.data, json.size, &err);
    assert(json_is_object(tree));
    struct payload again;
    bool scanned = payload_scan(text, state, arena, &again, &err);
    assert(scanned && again.state_is_expected);
    json_free(tree);
    buffer_free(&json);
}

/* Expecting a state, whether it comes or not, must change no answer. */
static void check_with_expectation(struct span text, const struct json *tree, bool scanned, struct arena *arena)
{
    static const char head[] = "{\"granularitySpec\":{\"intervals\":", tail[] = "}}";
    struct state_text expected = {{head, sizeof head - 1}, {tail, sizeof tail - 1}};
    struct payload payload;
    struct error err;
    bool scanned_again = payload_scan(text, &expected, arena, &payload, &err);
    assert(scanned_again == scanned);
    if (scanned)
        check_fields(&payload, tree);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct span text = {(const char *)data, size};
    struct error err;
    struct json *tree = json_parse(text.start, text.size, &err);
    struct scan scan = scan_start(text);
    scan_value(&scan);
    bool valid = scan_finish(&scan, &err);
    assert(valid == (tree != NULL));

    struct arena arena = {0};
    struct payload payload;
    bool scanned = payload_scan(text, NULL, &arena, &payload, &err);
    assert(valid || !scanned);
    if (scanned)
        check_fields(&payload, tree);
    if (scanned && payload.state.head.start != NULL)
        check_state(text, &payload.state, &arena);
    check_with_expectation(text, tree, scanned, &arena);
    arena_free(&arena);
    json_free(tree);
    return 0;
}
