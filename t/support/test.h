/* test.h: Check tests that register themselves. Each runs in a process of its own.
 * CK_RUN_CASE=name runs one test, and CK_FORK=no keeps it in the debugger's process. */
#pragma once

#include "common/error.h"
#include "common/json.h"

#include <check.h>

void test_register(const TTest *test, int rounds);

/* Runs the body `rounds` times, with `_i` counting from 0. */
#define TEST_EACH(name, rounds)                                                                                        \
    static void name(int _i);                                                                                          \
    __attribute__((constructor)) static void name##_register(void)                                                     \
    {                                                                                                                  \
        static const TTest test = {#name, name, __FILE__, __LINE__};                                                   \
        test_register(&test, (int)(rounds));                                                                           \
    }                                                                                                                  \
    static void name(int _i __attribute__((unused)))

#define TEST(name) TEST_EACH(name, 1)

/* `call` reports through a `struct error err` in the caller's scope. */
#define ck_assert_ok(call) ck_assert_msg((call), "%s: %s", #call, err.message)
#define ck_assert_contains(text, part) test_assert_contains(text, part, __FILE__, __LINE__)

void test_assert_contains(const char *text, const char *part, const char *file, int line);
/* Parses JSON in which ' stands for ". The caller owns the tree. */
PRINTF_LIKE(1) struct json *test_json(const char *format, ...);
/* An empty folder of this test's own, removed after the run. */
const char *test_folder(void);
/* A path inside the source tree, valid until the test ends. */
const char *test_source_path(const char *relative);
