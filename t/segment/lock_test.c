#include "segment/lock.h"
#include "t/support/test.h"

static bool parse(const char *text, struct arena *arena, struct lock *lock, struct error *err)
{
    struct json *json = test_json("%s", text);
    bool ok = lock_parse(json, arena, lock, err);
    json_free(json);
    return ok;
}

TEST(a_lock_is_read_as_druid_writes_it)
{
    struct arena arena = {0};
    struct lock lock;
    struct error err;
    ck_assert_ok(parse("{'type':'APPEND','groupId':'g','dataSource':'wiki','interval':'1970/P1D','priority':0,"
                       "'revoked':true}",
                       &arena, &lock, &err));
    ck_assert_str_eq(lock_type_name(lock.type), "APPEND");
    ck_assert(interval_equal(lock.interval, (struct interval){0, DAY_MS}));
    ck_assert(lock.has_priority && lock.priority == 0 && lock.revoked);
    arena_free(&arena);
}

TEST(a_lock_that_tells_little_is_exclusive_and_of_unknown_priority)
{
    struct arena arena = {0};
    struct lock lock;
    struct error err;
    ck_assert_ok(parse("{'type':null,'dataSource':'wiki','interval':'1970/P1D','priority':null}", &arena, &lock, &err));
    ck_assert(lock.type == LOCK_EXCLUSIVE && !lock.has_priority && !lock.revoked);
    ck_assert_ok(parse("{'type':'KILL','dataSource':'wiki','interval':'1970/P1D'}", &arena, &lock, &err));
    ck_assert_int_eq(lock.type, LOCK_KILL);
    ck_assert_ok(parse("{'type':'UNHEARD_OF','dataSource':'wiki','interval':'1970/P1D'}", &arena, &lock, &err));
    ck_assert_int_eq(lock.type, LOCK_OTHER);
    arena_free(&arena);
}

TEST(a_lock_needs_a_place)
{
    struct arena arena = {0};
    struct lock lock;
    struct error err;
    ck_assert(!parse("{'dataSource':'wiki'}", &arena, &lock, &err));
    ck_assert_contains(err.message, "lacks its dataSource or interval");
    ck_assert(!parse("{'dataSource':'wiki','interval':'today'}", &arena, &lock, &err));
    ck_assert_contains(err.message, "a task lock on wiki: \"today\" is not an interval");
    ck_assert_int_eq(err.kind, ERROR_CORRUPT);
    arena_free(&arena);
}
