/* Lets the black-box tests, and whoever profiles, drive the segment files and deep storage alone. A result goes to
 * stdout; a failure goes to stderr, after the error's kind. */
#include "common/text.h"
#include "compactor/storage/storage.h"
#include "t/format/rewrite.h"

#include <stdio.h>
#include <string.h>

#define USAGE                                                                                                          \
    "usage: tool rewrite INDEX_SPEC FROM TO [FROM TO]...\n"                                                            \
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

static bool push(struct storage *storage, char **words, int64_t number, struct error *err)
{
    struct json *load_spec =
        storage_push(storage, words[0], words[1], (unsigned)number, words[3], (struct archive_options){0}, err);
    if (load_spec == NULL)
        return false;
    char *text = json_print(load_spec);
    puts(text);
    free(text);
    json_free(load_spec);
    return true;
}

static bool fetch(struct storage *storage, char **words, int64_t max_bytes, struct error *err)
{
    struct json *load_spec = json_parse(words[0], strlen(words[0]), err);
    struct buffer folder = {0};
    bool ok = load_spec != NULL && storage_fetch(storage, load_spec, words[1], max_bytes, &folder, err);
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
