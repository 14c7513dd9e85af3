#include "common/clock.h"
#include "common/text.h"
#include "t/support/test.h"

#include <errno.h>

#define ck_assert_short(call, wanted) ck_assert_msg(text_equal((call).text, wanted), "%s is %s", #call, (call).text)

TEST(text_has_human_units)
{
    ck_assert_short(text_bytes(999), "999 B");
    ck_assert_short(text_bytes(999600), "1.0 MB");
    ck_assert_short(text_bytes(INT64_C(14406000000)), "14.4 GB");
    ck_assert_short(text_bytes(INT64_MAX), "9.2 EB");
    ck_assert_short(text_duration(350), "350 ms");
    ck_assert_short(text_duration(4200), "4.2 s");
    ck_assert_short(text_duration(3 * HOUR_MS + 20 * MINUTE_MS), "3 h 20 min");
    ck_assert_short(text_duration(2 * DAY_MS), "2 d");
    ck_assert_short(text_count(1020344), "1,020,344");
    ck_assert_short(text_count(-100), "-100");
    ck_assert_short(text_count(INT64_MIN), "-9,223,372,036,854,775,808");
}

TEST(text_for_a_terminal_holds_no_control)
{
    struct buffer out = {0};
    text_add_printable(&out, "a\nb\x1B[2J \xC3\xA9 \xC2\x9B \xFF \xED\xA0\x80");
    ck_assert_str_eq(out.data, "a\\nb\\x1B[2J \xC3\xA9 \\xC2\\x9B \\xFF \\xED\\xA0\\x80");
    buffer_free(&out);
}

TEST(text_for_a_url_is_encoded)
{
    struct buffer out = {0};
    text_add_url_encoded(&out, "a b/c?d=%\xC3\xA9~", "/");
    ck_assert_str_eq(out.data, "a%20b/c%3Fd%3D%25%C3%A9~");
    buffer_free(&out);
}

TEST(text_integers_are_strict)
{
    int64_t value;
    ck_assert(text_to_int64("-12", &value));
    ck_assert_int_eq(value, -12);
    static const char *const wrong[] = {"", " 1", "1 ", "1.0", "5,000", "9223372036854775808", "-"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        ck_assert_msg(!text_to_int64(wrong[i], &value), "took \"%s\"", wrong[i]);
}

TEST(text_digest_is_sha256)
{
    struct digest digest = text_sha256("abc", 3);
    ck_assert_str_eq(digest.hex, "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

TEST(errors_gather_context_and_keep_their_kind)
{
    struct error err;
    errno = EACCES;
    ck_assert(!error_errno(&err, "can't read %s", "x"));
    error_hint(&err, "ask");
    error_wrap(&err, "segment %d", 7);
    ck_assert_str_eq(err.message, "segment 7: can't read x: Permission denied");
    ck_assert_str_eq(err.hint, "ask");
    ck_assert_int_eq(error_kind_parse(error_kind_name(err.kind)), ERROR_DENIED);
    error_wrap(&err, "%2000d", 1);
    ck_assert_uint_eq(strlen(err.message), sizeof err.message - 1);
}
