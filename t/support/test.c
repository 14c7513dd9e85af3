#include "t/support/test.h"

#include "common/file.h"
#include "common/memory.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

enum {
    TEST_TIMEOUT_S = 300,
#ifdef __SANITIZE_THREAD__
    MAX_ROUNDS = 8, /* further seeds and cases use threads as the first do, and TSan makes each ten times as slow */
#else
    MAX_ROUNDS = INT_MAX,
#endif
};

struct entry {
    const TTest *test;
    int rounds;
};

static struct {
    struct entry *items;
    size_t count, capacity;
} entries;

/* Keeps the strings that tests borrow reachable, so that the leak checker stays quiet about them. */
static struct {
    char **items;
    size_t count, capacity;
} kept;

static char *run_folder;

void test_register(const TTest *test, int rounds)
{
    *LIST_PUSH(&entries) = (struct entry){test, MIN_OF(rounds, MAX_ROUNDS)};
}

void test_assert_contains(const char *text, const char *part, const char *file, int line)
{
    ck_assert_msg(text != NULL && strstr(text, part) != NULL, "%s:%d: \"%.1500s\" lacks \"%s\"", file, line,
                  text != NULL ? text : "(null)", part);
}

struct json *test_json(const char *format, ...)
{
    struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] == '\'')
            text.data[i] = '"';
    struct error err = {0};
    struct json *json = json_parse(buffer_text(&text), text.size, &err);
    ck_assert_msg(json != NULL, "%s in %.1500s", err.message, buffer_text(&text));
    buffer_free(&text);
    return json;
}

const char *test_folder(void)
{
    char *path = *LIST_PUSH(&kept) = mem_printf("%s/XXXXXX", run_folder);
    ck_assert_ptr_nonnull(mkdtemp(path));
    return path;
}

const char *test_source_path(const char *relative)
{
    const char *root = getenv("TAMP_SOURCE");
    ck_assert_msg(root != NULL, "set TAMP_SOURCE to the source tree, as \"make check\" does");
    return *LIST_PUSH(&kept) = mem_printf("%s/%s", root, relative);
}

int main(int argc, char **argv)
{
    const char *temporary = getenv("TMPDIR");
    run_folder = mem_printf("%s/tamp-test-XXXXXX", temporary != NULL ? temporary : "/tmp");
    if (argc != 1 || mkdtemp(run_folder) == NULL) {
        fprintf(stderr, "%s takes no arguments, and needs a writable temporary folder\n", argv[0]);
        return 2;
    }
    Suite *suite = suite_create(argv[0]);
    for (size_t i = 0; i < entries.count; i++) {
        TCase *tcase = tcase_create(entries.items[i].test->name);
        tcase_set_timeout(tcase, TEST_TIMEOUT_S);
        tcase_add_loop_test(tcase, entries.items[i].test, 0, entries.items[i].rounds);
        suite_add_tcase(suite, tcase);
    }
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    bool passed = srunner_ntests_failed(runner) == 0 && srunner_ntests_run(runner) > 0;
    srunner_free(runner);
    struct error err;
    return file_remove_tree(run_folder, &err) && passed ? 0 : 1;
}
