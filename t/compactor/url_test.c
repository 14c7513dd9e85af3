#include "common/url.h"
#include "t/support/test.h"

#include <string.h>

TEST(url_is_split_from_its_credentials)
{
    struct arena arena = {0};
    struct error err;
    struct url url;
    ck_assert_ok(url_parse("HTTPS://me:p%40ss@Druid.Example/gate/a%2Fb?x=1", &arena, &url, &err));
    ck_assert_str_eq(url.origin, "https://druid.example:443");
    ck_assert_str_eq(url.path, "/gate/a%2Fb?x=1");
    ck_assert(url.secure && !url.loopback);
    ck_assert(!url_parse("ftp://me:secret@host/", &arena, &url, &err));
    ck_assert_ptr_null(strstr(err.message, "secret"));
    ck_assert(!url_parse("overlord:8081", &arena, &url, &err));
    arena_free(&arena);
}

static const struct {
    const char *text;
    bool loopback;
} hosts[] = {
    {"http://localhost:1", true},
    {"http://127.8.0.1", true},
    {"http://[::1]:8081", true},
    {"http://127.0.0.1.example", false},
};

TEST_EACH(loopback_is_recognised, COUNT_OF(hosts))
{
    struct arena arena = {0};
    struct error err;
    struct url url;
    ck_assert_ok(url_parse(hosts[_i].text, &arena, &url, &err));
    ck_assert(url.loopback == hosts[_i].loopback);
    arena_free(&arena);
}
