#include "t/support/cases.h"

#include "common/file.h"
#include "common/text.h"
#include "compactor/merge/column/dump.h"
#include "segment/file/container/archive.h"
#include "segment/file/reader.h"

#include <math.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MAX_BYTES = 1 << 30
};

static void run(const char *const *arguments)
{
    pid_t pid;
    int status;
    ck_assert_int_eq(posix_spawnp(&pid, arguments[0], NULL, NULL, (char *const *)arguments, environ), 0);
    ck_assert_msg(waitpid(pid, &status, 0) == pid && status == 0, "%s failed", arguments[0]);
}

static char *find_archive(const char *name)
{
    static const char *const further[] = {"t/cases/segments-nested", "t/cases/segments-sketches"};
    for (size_t i = 0; i < COUNT_OF(further); i++) {
        char *path = mem_printf("%s/%s.tar.zst", test_source_path(further[i]), name);
        if (access(path, R_OK) == 0)
            return path;
        mem_free(path);
    }
    if (!text_starts_with(name, "wiki-"))
        return mem_printf("%s/%s.tar.zst", test_source_path("t/cases/segments"), name);
    const char *shared = getenv("TAMP_SHARED");
    char *path =
        mem_printf("%s/cases/segments/%s.tar.zst", shared != NULL ? shared : test_source_path("../shared"), name);
    if (access(path, R_OK) == 0)
        return path;
    ck_assert_msg(getenv("CI") == NULL, "%s is missing: set TAMP_SHARED", path);
    fprintf(stderr, "skipped: %s is missing; set TAMP_SHARED\n", path);
    mem_free(path);
    return NULL;
}

const char *test_case_unpack(const char *name)
{
    char *archive = find_archive(name);
    if (archive == NULL)
        return NULL;
    const char *folder = test_folder();
    run((const char *[]){"tar", "--zstd", "--strip-components=1", "-xf", archive, "-C", folder, NULL});
    mem_free(archive);
    return folder;
}

static struct buffer read_case_file(const char *folder, const char *name)
{
    struct error err;
    struct buffer text = {0};
    char *path = mem_printf("%s/%s", folder, name);
    ck_assert_ok(file_read(path, MAX_BYTES, &text, &err));
    mem_free(path);
    return text;
}

struct json *test_case_json(const char *folder)
{
    struct error err;
    struct buffer text = read_case_file(folder, "case.json");
    struct json *json = json_parse(text.data, text.size, &err);
    ck_assert_ok(json != NULL);
    buffer_free(&text);
    return json;
}

struct json *test_case_lines(const char *folder, const char *name)
{
    char *packed = mem_printf("%s/%s.gz", folder, name);
    run((const char *[]){"gzip", "--decompress", "--keep", "--force", packed, NULL});
    mem_free(packed);
    struct buffer text = read_case_file(folder, name);
    struct json *rows = json_new_array();
    for (char *rest = text.data; rest != NULL && *rest != '\0';) {
        struct error err;
        const char *line = strsep(&rest, "\n");
        struct json *row = json_parse(line, strlen(line), &err);
        if (row == NULL)
            ck_abort_msg("%s", err.message);
        json_append(rows, row);
    }
    buffer_free(&text);
    return rows;
}

struct json *test_case_expected_rows(const char *folder)
{
    return test_case_lines(folder, "expected.jsonl");
}

char *test_case_segment_folder(const char *folder, const struct json *payload)
{
    const char *relative = json_get_string(json_get(payload, "loadSpec"), "path", NULL);
    char *path = relative == NULL ? NULL : mem_printf("%s/%s", folder, relative);
    if (path == NULL || !text_ends_with(path, ".zip"))
        return path;
    struct error err;
    const char *unzipped = test_folder();
    ck_assert_ok(archive_unpack(path, unzipped, MAX_BYTES, &err));
    mem_free(path);
    return mem_strdup(unzipped);
}

/* With all its digits, so that a test can compute with a float. */
static struct json *number_to_json(bool is_long, union number number)
{
    if (is_long)
        return json_new_int64(number.as_long);
    if (!isfinite(number.as_double))
        return json_new_string(isnan(number.as_double) ? "NaN" : number.as_double > 0 ? "Infinity" : "-Infinity");
    char text[32];
    snprintf(text, sizeof text, "%.16e", number.as_double);
    return json_new_number(text);
}

static struct json *value_to_json(const struct column_schema *schema, const struct dictionary *dictionary,
                                  const struct column_values *values, size_t row)
{
    if (column_type_is_numeric(schema->type) && (values->nulls == NULL || !values->nulls[row]))
        return number_to_json(schema->type == COLUMN_LONG, values->numbers[row]);
    struct error err;
    struct buffer text = {0};
    struct json *json =
        column_put_json(schema, dictionary, values, row, &text, &err) ? json_parse(text.data, text.size, &err) : NULL;
    if (json == NULL)
        ck_abort_msg("%s", err.message);
    buffer_free(&text);
    return json;
}

static void add_column(const struct segment_reader *reader, const struct column_info *column, struct json *rows)
{
    struct error err;
    struct dictionary dictionary = {0};
    struct column_values values;
    ck_assert_ok(segment_read_rows(reader, column, 0, segment_reader_info(reader)->row_count, &values, &err));
    ck_assert_ok(column->schema.type != COLUMN_STRING || segment_read_dictionary(reader, column, &dictionary, &err));
    ck_assert_ok(segment_check_index(reader, column, &values, &err));
    size_t number = 0;
    for (struct json *row = json_first(rows); row != NULL; row = json_next(row))
        json_set(row, column->schema.name, value_to_json(&column->schema, &dictionary, &values, number++));
    column_values_free(&values);
    dictionary_free(&dictionary);
}

struct json *test_table_rows(const struct segment_reader *reader)
{
    const struct segment_info *info = segment_reader_info(reader);
    struct json *rows = json_new_array();
    for (size_t row = 0; row < info->row_count; row++)
        json_append(rows, json_new_object());
    for (size_t i = 0; i < info->column_count; i++)
        add_column(reader, &info->columns[i], rows);
    return rows;
}

struct json *test_segment_rows(const char *segment_folder)
{
    struct error err;
    struct segment_reader *reader = segment_reader_open(segment_folder, MAX_BYTES, &err);
    ck_assert_ok(reader != NULL);
    struct json *rows = test_table_rows(reader);
    segment_reader_close(reader);
    return rows;
}

static bool numbers_equal(const char *a, const char *b)
{
    if (strpbrk(a, ".eE") == NULL || strpbrk(b, ".eE") == NULL)
        return text_equal(a, b);
    double x = strtod(a, NULL);
    double y = strtod(b, NULL);
    return !signbit(x) == !signbit(y) && (x == y || x == strtof(b, NULL) || y == strtof(a, NULL));
}

bool test_rows_equal(const struct json *a, const struct json *b)
{
    if (a == NULL || b == NULL || json_type_of(a) != json_type_of(b))
        return false;
    if (json_is_string(a))
        return text_equal(json_text(a), json_text(b));
    if (json_is_number(a))
        return numbers_equal(json_text(a), json_text(b));
    const struct json *y = json_first(b);
    const struct json *x = json_first(a);
    for (; x != NULL && y != NULL; x = json_next(x), y = json_next(y)) {
        bool is_aligned = json_key(x) == NULL || text_equal(json_key(x), json_key(y));
        if (!test_rows_equal(x, is_aligned ? y : json_member(b, json_key(x))))
            return false;
    }
    return x == NULL && y == NULL;
}
