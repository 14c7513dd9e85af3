#include "common/json_writer.h"
#include "t/support/test.h"

#include <math.h>

static char *reprint(const char *text)
{
    struct error err = {0};
    struct json *json = json_parse(text, strlen(text), &err);
    ck_assert_msg(json != NULL, "%s: %s", text, err.message);
    char *printed = json_print(json);
    json_free(json);
    return printed;
}

static const char *const exact[] = {
    "[9007199254740993,9223372036854775807,-9223372036854775808,1.10,1e400,-0]",
    "{\"a 1\":\"2, \\\"3\\\\\",\"b\":[4,{\"c\":5.5E+3}],\"d\":true,\"e\":null}",
    "\"nul \\u0000 and \\\\u0000, tab \\t, escape \\u001B\"",
    "{\"\":\"\xF0\x9F\x98\x80\"}",
};

TEST_EACH(json_passes_through_unchanged, COUNT_OF(exact))
{
    char *printed = reprint(exact[_i]);
    ck_assert_str_eq(printed, exact[_i]);
    mem_free(printed);
}

TEST(json_takes_a_bom_crlf_and_surrogate_pairs)
{
    char *printed = reprint("\xEF\xBB\xBF{\r\n \"a\": \"\\uD83D\\uDE00\"\r\n}\r\n");
    ck_assert_str_eq(printed, "{\"a\":\"\xF0\x9F\x98\x80\"}");
    mem_free(printed);
}

static const char *const broken[] = {"",      "{",  "[1,]", "01",     "1.",        "-",           "1e",     "[1] 2",
                                     "{1:2}", "\"", "\"\\", "\"\n\"", "\"\\u12\"", "\"\\uZZZZ\"", "[\x01]", ".5"};

TEST_EACH(json_refuses_what_is_broken, COUNT_OF(broken))
{
    struct error err;
    ck_assert_ptr_null(json_parse(broken[_i], strlen(broken[_i]), &err));
    ck_assert_int_eq(err.kind, ERROR_CORRUPT);
}

TEST(json_errors_name_the_line)
{
    static const char text[] = "{\n  \"a\": 1,\n  \"b\": nope\n}";
    struct error err;
    ck_assert_ptr_null(json_parse(text, strlen(text), &err));
    ck_assert_contains(err.message, "line 3, column 8");
}

TEST(json_refuses_deep_nesting)
{
    char text[JSON_MAX_DEPTH + 1];
    memset(text, '[', sizeof text);
    struct error err;
    ck_assert_ptr_null(json_parse(text, sizeof text, &err));
    ck_assert_int_eq(err.kind, ERROR_LIMIT);
}

TEST(json_integers_are_whole_and_in_range)
{
    struct json *json = test_json("{'exact':9007199254740993,'power':5e6,'rounded':9.223372036854776e+18,'half':1.5,"
                                  "'huge':1e30,'text':'7'}");
    ck_assert_int_eq(json_get_int64(json, "exact", -1), INT64_C(9007199254740993));
    ck_assert_int_eq(json_get_int64(json, "power", -1), 5000000);
    ck_assert_int_eq(json_get_int64(json, "rounded", -1), INT64_MAX);
    ck_assert_int_eq(json_get_int64(json, "half", -1), -1);
    ck_assert_int_eq(json_get_int64(json, "huge", -1), -1);
    ck_assert_int_eq(json_get_int64(json, "text", -1), -1);
    ck_assert_double_eq(json_get_double(json, "half", -1), 1.5);
    json_free(json);
}

TEST(json_set_replaces_in_place)
{
    struct json *json = test_json("{'a':1,'b':2}");
    json_set_string(json, "a", NULL);
    json_set_int64(json, "c", INT64_MIN);
    json_set(json, "b", json_new_double(0.1));
    char *printed = json_print(json);
    ck_assert_str_eq(printed, "{\"a\":null,\"b\":0.1,\"c\":-9223372036854775808}");
    mem_free(printed);
    json_free(json);
}

TEST(json_writer_never_writes_invalid_json)
{
    struct buffer out = {0};
    struct json_writer writer = {.out = &out};
    json_open_array(&writer, NULL);
    json_write_string(&writer, NULL, "cut \xE2\x82");
    json_write_double(&writer, NULL, NAN);
    json_write_double(&writer, NULL, 0.1 + 0.2);
    json_close_array(&writer);
    ck_assert_str_eq(out.data, "[\"cut \\uFFFD\\uFFFD\",null,0.30000000000000004]");
    buffer_free(&out);
}
