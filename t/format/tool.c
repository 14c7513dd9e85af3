/* Lets the black-box tests, and whoever profiles, drive the segment files and deep storage alone. A result goes to
 * stdout; a failure goes to stderr, after the error's kind. */
#include "common/text.h"
#include "compactor/storage/storage.h"
#include "segment/file/writer.h"
#include "t/format/rewrite.h"

#include <stdio.h>
#include <string.h>

#define USAGE                                                                                                          \
    "usage: tool rewrite INDEX_SPEC FROM TO [FROM TO]...\n"                                                            \
    "       tool large INDEX_SPEC FOLDER\n"                                                                            \
    "       tool check STORAGE\n"                                                                                      \
    "       tool push STORAGE DATASOURCE TASK NUMBER FOLDER\n"                                                         \
    "       tool fetch STORAGE LOAD_SPEC FOLDER MAX_BYTES\n"                                                           \
    "       tool remove STORAGE DATASOURCE TASK\n"                                                                     \
    "       tool report STORAGE DATASOURCE TASK TEXT"

static bool rewrite(const struct json *json, char **words, int count, struct error *err)
{
    struct index_spec spec;
    bool ok = index_spec_parse(json, &spec, err);
    for (int i = 0; ok && i + 1 < count; i += 2)
        ok = rewrite_segment(words[i], words[i + 1], &spec, err);
    return ok;
}

static bool add_column(struct segment_writer *writer, struct column_schema schema, const struct dictionary *dictionary,
                       struct column_values values, const struct index_spec *spec, struct error *err)
{
    struct encoded_column *column = column_encode(&schema, dictionary, &values, spec, err);
    bool ok = column != NULL && segment_writer_add(writer, column, err);
    encoded_column_free(column);
    column_values_free(&values);
    return ok;
}

/* A segment with so many rows that its Roaring bitmaps have offsets. They hold bitsets, arrays, runs or one row. */
static bool write_large(const struct json *json, const char *folder, struct error *err)
{
    enum {
        ROW_COUNT = 300000
    };
    struct index_spec spec;
    struct segment_writer *writer = index_spec_parse(json, &spec, err) ? segment_writer_new(folder, &spec, err) : NULL;
    if (writer == NULL)
        return false;
    struct slice texts[] = {slice_of_text("arrays"), slice_of_text("bitsets"), slice_of_text("one"),
                            slice_of_text("rest"), slice_of_text("runs")};
    uint32_t *ids = mem_alloc(ROW_COUNT, sizeof *ids);
    for (size_t row = 0; row < ROW_COUNT; row++)
        ids[row] = row == ROW_COUNT - 1 ? 2 : row % 20000 < 50 ? 4 : row % 1001 == 0 ? 0 : row % 2 == 0 ? 1 : 3;
    struct column_schema schema = {.name = "kind", .type = COLUMN_STRING, .is_dimension = true, .has_bitmaps = true};
    int64_t size_bytes;
    bool ok = add_column(writer, schema, &(struct dictionary){.values = texts, .count = COUNT_OF(texts)},
                         (struct column_values){.row_count = ROW_COUNT, .ids = ids}, &spec, err) &&
              add_column(
                  writer, (struct column_schema){.name = TIME_COLUMN, .type = COLUMN_LONG}, NULL,
                  (struct column_values){.row_count = ROW_COUNT, .numbers = mem_alloc(ROW_COUNT, sizeof(union number))},
                  &spec, err) &&
              segment_writer_finish(writer, &schema.name, 1, 0, 1, NULL, &size_bytes, err);
    segment_writer_free(writer);
    return ok;
}

static bool push(struct storage *storage, char **words, int64_t number, struct error *err)
{
    struct json *load_spec =
        storage_push(storage, words[0], words[1], (unsigned)number, words[3], (struct archive_options){0}, err);
    if (load_spec == NULL)
        return false;
    char *text = json_print(load_spec);
    puts(text);
    mem_free(text);
    json_free(load_spec);
    return true;
}

static bool fetch(struct storage *storage, char **words, int64_t max_bytes, struct error *err)
{
    struct json *load_spec = json_parse(words[0], strlen(words[0]), err);
    struct buffer folder = {0};
    bool ok = load_spec != NULL &&
              storage_fetch(storage, load_spec, (struct unpack_target){words[1], .max_bytes = max_bytes}, &folder, err);
    if (ok)
        puts(buffer_text(&folder));
    buffer_free(&folder);
    json_free(load_spec);
    return ok;
}

static bool run_on_storage(struct storage *storage, const char *command, char **words, int count, struct error *err)
{
    int64_t number;
    if (text_equal(command, "check") && count == 0)
        return storage_check(storage, err);
    if (text_equal(command, "push") && count == 4 && text_to_int64(words[2], &number))
        return push(storage, words, number, err);
    if (text_equal(command, "fetch") && count == 3 && text_to_int64(words[2], &number))
        return fetch(storage, words, number, err);
    if (text_equal(command, "remove") && count == 2)
        return storage_remove_task(storage, words[0], words[1], err);
    if (text_equal(command, "report") && count == 3)
        return storage_put_report(storage, words[0], words[1], words[2], err);
    return error_set(err, ERROR_CONFIG, USAGE);
}

static bool run(const char *command, const struct json *json, char **words, int count, struct error *err)
{
    if (text_equal(command, "rewrite"))
        return rewrite(json, words, count, err);
    if (text_equal(command, "large") && count == 1)
        return write_large(json, words[0], err);
    struct storage_options options = storage_options_from_json(json);
    struct storage *storage = storage_open(&options, err);
    bool ok = storage != NULL && run_on_storage(storage, command, words, count, err);
    storage_close(storage);
    return ok;
}

int main(int argc, char **argv)
{
    struct error err = {.kind = ERROR_CONFIG, .message = USAGE};
    struct json *json = argc < 3 ? NULL : json_parse(argv[2], strlen(argv[2]), &err);
    bool ok = json != NULL && run(argv[1], json, argv + 3, argc - 3, &err);
    json_free(json);
    if (!ok)
        fprintf(stderr, "%s: %s\n%s\n", error_kind_name(err.kind), err.message, err.hint);
    return ok ? 0 : 1;
}
