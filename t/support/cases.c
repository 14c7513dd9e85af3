#include "t/support/cases.h"

#include "common/file.h"
#include "common/text.h"
#include "segment/file/column/pair.h"
#include "segment/file/container/archive.h"
#include "segment/file/reader.h"

#include <math.h>
#include <openssl/evp.h>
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
    if (!text_starts_with(name, "wiki-"))
        return mem_printf("%s/%s.tar.zst", test_source_path("t/cases/segments"), name);
    const char *shared = getenv("TAMP_SHARED");
    char *path =
        mem_printf("%s/cases/segments/%s.tar.zst", shared != NULL ? shared : test_source_path("../shared"), name);
    if (access(path, R_OK) == 0)
        return path;
    ck_assert_msg(getenv("CI") == NULL, "%s is missing: set TAMP_SHARED", path);
    fprintf(stderr, "skipped: %s is missing; set TAMP_SHARED\n", path);
    free(path);
    return NULL;
}

const char *test_case_unpack(const char *name)
{
    char *archive = find_archive(name);
    if (archive == NULL)
        return NULL;
    const char *folder = test_folder();
    run((const char *[]){"tar", "--zstd", "--strip-components=1", "-xf", archive, "-C", folder, NULL});
    free(archive);
    return folder;
}

static struct buffer read_case_file(const char *folder, const char *name)
{
    struct error err;
    struct buffer text = {0};
    char *path = mem_printf("%s/%s", folder, name);
    ck_assert_ok(file_read(path, MAX_BYTES, &text, &err));
    free(path);
    return text;
}

cJSON *test_case_json(const char *folder)
{
    struct error err;
    struct buffer text = read_case_file(folder, "case.json");
    cJSON *json = json_parse(text.data, text.size, &err);
    ck_assert_ok(json != NULL);
    buffer_free(&text);
    return json;
}

cJSON *test_case_expected_rows(const char *folder)
{
    char *packed = mem_printf("%s/expected.jsonl.gz", folder);
    run((const char *[]){"gzip", "--decompress", "--keep", "--force", packed, NULL});
    free(packed);
    struct buffer text = read_case_file(folder, "expected.jsonl");
    cJSON *rows = cJSON_CreateArray();
    for (char *rest = text.data; rest != NULL && *rest != '\0';) {
        struct error err;
        const char *line = strsep(&rest, "\n");
        if (!cJSON_AddItemToArray(rows, json_parse(line, strlen(line), &err)))
            ck_abort_msg("%s", err.message);
    }
    buffer_free(&text);
    return rows;
}

char *test_case_segment_folder(const char *folder, const cJSON *payload)
{
    const char *relative = json_get_string(json_get(payload, "loadSpec"), "path", NULL);
    char *path = relative == NULL ? NULL : mem_printf("%s/%s", folder, relative);
    if (path == NULL || !text_ends_with(path, ".zip"))
        return path;
    struct error err;
    const char *unzipped = test_folder();
    ck_assert_ok(archive_unpack(path, unzipped, MAX_BYTES, &err));
    free(path);
    return mem_strdup(unzipped);
}

static cJSON *text_to_json(struct slice text)
{
    if (text.data == NULL)
        return cJSON_CreateNull();
    struct buffer escaped = {0};
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == 0)
            buffer_add_text(&escaped, "\xC0\x80");
        else
            buffer_add_char(&escaped, (char)text.data[i]);
    }
    cJSON *json = json_new_string(buffer_text(&escaped));
    buffer_free(&escaped);
    return json;
}

static cJSON *number_to_json(bool is_long, union number number)
{
    if (is_long)
        return json_new_int64(number.as_long);
    if (!isfinite(number.as_double))
        return json_new_string(isnan(number.as_double) ? "NaN" : number.as_double > 0 ? "Infinity" : "-Infinity");
    char text[32];
    snprintf(text, sizeof text, "%.16e", number.as_double);
    return cJSON_CreateRaw(text);
}

static cJSON *strings_to_json(const struct dictionary *dictionary, const struct column_values *values, size_t row)
{
    size_t start = values->offsets == NULL ? row : values->offsets[row];
    size_t end = values->offsets == NULL ? row + 1 : values->offsets[row + 1];
    if (end - start <= 1)
        return start == end ? cJSON_CreateNull() : text_to_json(dictionary->values[values->ids[start]]);
    cJSON *list = cJSON_CreateArray();
    for (size_t i = start; i < end; i++)
        cJSON_AddItemToArray(list, text_to_json(dictionary->values[values->ids[i]]));
    return list;
}

static cJSON *pair_to_json(enum complex_type type, struct pair pair)
{
    cJSON *json = cJSON_CreateObject();
    json_set_int64(json, "lhs", pair.time_ms);
    if (pair.is_null || type == COMPLEX_PAIR_STRING)
        json_set(json, "rhs", text_to_json(pair.text));
    else
        json_set(json, "rhs", number_to_json(type == COMPLEX_PAIR_LONG, pair.number));
    return json;
}

static cJSON *cell_to_json(enum complex_type type, struct slice cell)
{
    if (cell.data == NULL)
        return cJSON_CreateNull();
    if (complex_type_is_pair(type))
        return pair_to_json(type, pair_unpack(type, cell));
    /* Druid prints the image of an empty sketch where none is stored. */
    if (cell.size == 0 && type == COMPLEX_THETA_SKETCH)
        return json_new_string("AQMDAAAeAAA=");
    if (cell.size == 0 && type == COMPLEX_QUANTILES_SKETCH)
        return json_new_string("AQMIHoAAAAA=");
    unsigned char *text = mem_alloc(cell.size / 3 + 2, 4);
    EVP_EncodeBlock(text, cell.data, (int)cell.size);
    cJSON *json = json_new_string((const char *)text);
    free(text);
    return json;
}

static cJSON *value_to_json(const struct column_schema *schema, const struct dictionary *dictionary,
                            const struct column_values *values, size_t row)
{
    if (schema->type == COLUMN_STRING)
        return strings_to_json(dictionary, values, row);
    if (schema->type == COLUMN_COMPLEX)
        return cell_to_json(schema->complex_type, values->cells[row]);
    if (values->nulls != NULL && values->nulls[row])
        return cJSON_CreateNull();
    return number_to_json(schema->type == COLUMN_LONG, values->numbers[row]);
}

static void add_column(const struct segment_reader *reader, const struct column_info *column, cJSON *rows)
{
    struct error err;
    struct dictionary dictionary = {0};
    struct column_values values;
    ck_assert_ok(segment_read_rows(reader, column, 0, segment_reader_info(reader)->row_count, &values, &err));
    ck_assert_ok(column->schema.type != COLUMN_STRING || segment_read_dictionary(reader, column, &dictionary, &err));
    ck_assert_ok(segment_check_index(reader, column, &values, &err));
    size_t number = 0;
    for (cJSON *row = rows->child; row != NULL; row = row->next)
        cJSON_AddItemToObject(row, column->schema.name, value_to_json(&column->schema, &dictionary, &values, number++));
    column_values_free(&values);
    dictionary_free(&dictionary);
}

cJSON *test_segment_rows(const char *segment_folder)
{
    struct error err;
    struct segment_reader *reader = segment_reader_open(segment_folder, MAX_BYTES, &err);
    ck_assert_ok(reader != NULL);
    const struct segment_info *info = segment_reader_info(reader);
    cJSON *rows = cJSON_CreateArray();
    for (size_t row = 0; row < info->row_count; row++)
        cJSON_AddItemToArray(rows, cJSON_CreateObject());
    for (size_t i = 0; i < info->column_count; i++)
        add_column(reader, &info->columns[i], rows);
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

bool test_rows_equal(const cJSON *a, const cJSON *b)
{
    if (a == NULL || b == NULL || a->type != b->type)
        return false;
    if (cJSON_IsString(a))
        return text_equal(a->valuestring, b->valuestring);
    if (cJSON_IsRaw(a))
        return numbers_equal(a->valuestring, b->valuestring);
    const cJSON *y = b->child;
    const cJSON *x = a->child;
    for (; x != NULL && y != NULL; x = x->next, y = y->next) {
        bool is_aligned = x->string == NULL || text_equal(x->string, y->string);
        if (!test_rows_equal(x, is_aligned ? y : cJSON_GetObjectItemCaseSensitive(b, x->string)))
            return false;
    }
    return x == NULL && y == NULL;
}
