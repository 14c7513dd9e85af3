/* Holds our answers against those that Druid's own classes gave; Record.java tells how. A line with `differs` says why
 * we answer otherwise, and is checked to do so. */
#include "common/file.h"
#include "segment/wanted.h"
#include "t/support/test.h"

#include <string.h>

/* Calls `agrees` for each line that has `key`. */
static void check_answers(const char *key, bool (*agrees)(const struct json *answer), int at_least)
{
    struct error err;
    struct buffer file = {0};
    struct buffer wrong = {0};
    ck_assert_ok(file_read(test_source_path("t/segment/druid-answers.jsonl"), 1 << 20, &file, &err));
    int count = 0;
    for (char *rest = file.data, *line; (line = strsep(&rest, "\n")) != NULL && *line != '\0';) {
        struct json *answer = json_parse(line, strlen(line), &err);
        ck_assert_ok(answer != NULL);
        if (json_get(answer, key) != NULL) {
            count++;
            if (agrees(answer) == (json_get(answer, "differs") != NULL))
                buffer_printf(&wrong, "\n%.170s", line);
        }
        json_free(answer);
    }
    ck_assert_msg(wrong.size == 0, "%.3500s", buffer_text(&wrong));
    ck_assert_int_ge(count, at_least);
    buffer_free(&file);
}

static bool bucket_agrees(const struct json *answer)
{
    struct error err;
    struct granularity granularity;
    struct interval druids;
    int64_t at_ms;
    const char *at = json_get_string(answer, "at", "");
    const char *bucket = json_get_string(answer, "bucket", "");
    ck_assert_ok(granularity_parse(json_get(answer, "granularity"), &granularity, &err));
    ck_assert_ok(instant_parse(at, strlen(at), &at_ms, &err));
    ck_assert_ok(interval_parse(bucket, strlen(bucket), &druids, &err));
    return strcmp(interval_format(granularity_bucket(&granularity, at_ms)).text, bucket) == 0 &&
           granularity_is_bucket(&granularity, druids);
}

TEST(buckets_are_druids)
{
    check_answers("bucket", bucket_agrees, 130);
}

static bool passes(const struct json *config, const struct json *json, const char *fingerprint)
{
    struct error err;
    struct key_path where;
    struct arena arena = {0};
    struct wanted_state *wanted = wanted_state_new("wiki", config, NULL, &where, &err);
    ck_assert_msg(wanted != NULL, "%s: %s", where.text, err.message);
    struct state_pool *pool = state_pool_new();
    const struct compaction_state *state = state_pool_intern(pool, json, fingerprint, &err);
    ck_assert_ok(state != NULL);
    bool result = wanted_state_compare(wanted, state, &arena).count == 0;
    state_release(state);
    state_pool_release(pool);
    wanted_state_free(wanted);
    arena_free(&arena);
    return result;
}

static bool fingerprint_agrees(const struct json *answer)
{
    const struct json *config = json_get(answer, "config");
    ck_assert_msg(passes(config, json_get(answer, "state"), NULL), "%s", json_print(config));
    return passes(config, NULL, json_get_string(answer, "fingerprint", ""));
}

TEST(a_config_matches_the_state_and_the_fingerprint_that_druid_makes_of_it)
{
    check_answers("config", fingerprint_agrees, 80);
}
