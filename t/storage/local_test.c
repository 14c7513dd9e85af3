#include "common/arena.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/text.h"
#include "compactor/storage/queue.h"
#include "segment/file/container/archive.h"
#include "segment/file/container/file_list.h"
#include "t/support/test.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define CONTENTS "the bytes of a segment"

static struct arena arena; /* each test is a process */

#define PATH(...) arena_printf(&arena, __VA_ARGS__)

static struct storage *open_local(const char *directory, bool zip)
{
    struct error err;
    struct storage *storage =
        storage_open(&(struct storage_options){.type = STORAGE_LOCAL, .directory = directory, .zip = zip}, &err);
    ck_assert_ok(storage != NULL);
    return storage;
}

static size_t count_entries(const char *folder)
{
    struct error err;
    struct file_list files = {0};
    ck_assert_ok(file_list_read(folder, &files, &err));
    size_t count = files.count;
    file_list_free(&files);
    return count;
}

static const char *new_segment(const char *folder)
{
    struct error err;
    ck_assert_ok(file_write(PATH("%s/00000.smoosh", folder), CONTENTS, strlen(CONTENTS), &err));
    ck_assert_ok(file_write(PATH("%s/version.bin", folder), "", 0, &err));
    return folder;
}

static void assert_file(const char *path, const char *contents)
{
    struct error err;
    struct buffer text = {0};
    ck_assert_ok(file_read(path, 1000, &text, &err));
    ck_assert_str_eq(buffer_text(&text), contents);
    buffer_free(&text);
}

/* Checks that the segment can be fetched again, and returns the loadSpec's path. */
static const char *push(struct storage *storage, const char *datasource, const char *task_id, const char *from)
{
    struct error err;
    struct buffer folder = {0};
    struct json *load_spec =
        storage_push(storage, datasource, task_id, 3, new_segment(from), (struct archive_options){0}, &err);
    ck_assert_ok(load_spec != NULL &&
                 storage_fetch(storage, load_spec,
                               (struct unpack_target){PATH("%s/new", test_folder()), .max_bytes = 1000}, &folder,
                               &err));
    assert_file(PATH("%s/00000.smoosh", folder.data), CONTENTS);
    ck_assert_uint_eq(count_entries(folder.data), 2);
    ck_assert_str_eq(json_get_string(load_spec, "type", ""), "local");
    const char *path = arena_strdup(&arena, json_get_string(load_spec, "path", ""));
    json_free(load_spec);
    buffer_free(&folder);
    return path;
}

TEST_EACH(a_segment_has_a_folder_to_itself_under_the_name_that_druids_kill_expects, 2)
{
    const char *root = test_folder();
    struct storage *storage = open_local(PATH("%s/deep//", root), _i);
    ck_assert_str_eq(push(storage, "wiki", "t:1", test_folder()),
                     PATH("%s/deep/wiki/tamp_t:1/3/%s", root, _i ? "index.zip" : "index/"));
    ck_assert_uint_eq(count_entries(PATH("%s/deep/wiki/tamp_t:1/3", root)), 1);
    storage_close(storage);
}

TEST(a_relative_directory_gives_an_absolute_path)
{
    const char *from = test_folder();
    ck_assert_int_eq(chdir(test_folder()), 0);
    struct storage *storage = open_local("deep", false);
    ck_assert(text_starts_with(push(storage, "wiki", "t", from), "/"));
    storage_close(storage);
}

/* Shared memory is a file system of its own. */
TEST(files_from_another_file_system_are_copied)
{
    char from[] = "/dev/shm/tamp-test-XXXXXX";
    if (mkdtemp(from) == NULL) {
        fputs("skipped: /dev/shm is not writable\n", stderr);
        return;
    }
    struct error err;
    struct storage *storage = open_local(test_folder(), false);
    push(storage, "wiki", "t", from);
    ck_assert_ok(file_remove_tree(from, &err));
    storage_close(storage);
}

TEST(every_name_gets_a_folder_of_its_own_inside_the_root)
{
    const char *names[] = {
        "",
        ".",
        "..",
        "../x",
        "a/b",
        "a%2Fb",
        "a\\b",
        "a\nb",
        ".tamp",
        "é 😀",
        "\xFF",
        PATH("%0300d", 1),
        PATH("%0300d", 2),
        PATH("%0205dééééééééééééééééééééé", 0),
    };
    struct error err;
    const char *outer = test_folder();
    const char *root = PATH("%s/deep", outer);
    struct storage *storage = open_local(root, false);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *path = push(storage, names[i], names[i], test_folder());
        for (size_t at = 0, size; path[at] != '\0'; at += size)
            ck_assert((size = text_utf8_length(path + at, strlen(path + at))) > 0);
        ck_assert_ok(storage_put_report(storage, names[i], names[i], "{}", &err));
        ck_assert_ok(storage_remove_task(storage, names[i], names[i], &err));
        ck_assert_int_ne(access(path, F_OK), 0);
    }
    ck_assert_uint_eq(count_entries(root), COUNT_OF(names) + 1);
    ck_assert_uint_eq(count_entries(PATH("%s/.tamp/reports", root)), COUNT_OF(names));
    ck_assert_uint_eq(count_entries(outer), 1);
    ck_assert_int_eq(access(PATH("%s/é 😀", root), F_OK), 0);
    storage_close(storage);
}

TEST(removing_a_task_spares_other_tasks_and_its_report)
{
    struct error err;
    const char *root = test_folder();
    struct storage *storage = open_local(root, false);
    push(storage, "wiki", "t1", test_folder());
    const char *other = push(storage, "wiki", "t10", test_folder());
    ck_assert_ok(storage_put_report(storage, "wiki", "t1", "old", &err) &&
                 storage_put_report(storage, "wiki", "t1", "new", &err));
    ck_assert_ok(storage_remove_task(storage, "wiki", "t1", &err) && storage_remove_task(storage, "wiki", "t1", &err));
    ck_assert_uint_eq(count_entries(PATH("%s/wiki", root)), 1);
    assert_file(PATH("%s00000.smoosh", other), CONTENTS);
    assert_file(PATH("%s/.tamp/reports/wiki/t1.json", root), "new");
    storage_close(storage);
}

TEST(a_check_leaves_nothing_and_names_what_it_cannot_write)
{
    struct error err;
    const char *root = test_folder();
    struct storage *storage = open_local(root, false);
    ck_assert_ok(storage_check(storage, &err));
    ck_assert_uint_eq(count_entries(root), 0);
    storage_close(storage);

    storage = open_local(PATH("%s/version.bin/deep", new_segment(root)), false);
    ck_assert(!storage_check(storage, &err));
    ck_assert_contains(err.message, "version.bin/deep");
    ck_assert_contains(err.hint, "deepStorage.directory must be a folder that is mounted");
    storage_close(storage);
}

TEST(a_check_does_not_create_a_missing_directory)
{
    struct error err;
    const char *outer = test_folder();
    ck_assert_int_eq(chdir(outer), 0);
    const char *directories[] = {PATH("%s/druid/segments/", outer), "deep"};
    for (size_t i = 0; i < COUNT_OF(directories); i++) {
        struct storage *storage = open_local(directories[i], false);
        ck_assert_ok(storage_check(storage, &err));
        ck_assert_uint_eq(count_entries(outer), 0);
        storage_close(storage);
    }
}

/* Root may write anywhere. */
static void act_as_root(bool is_root)
{
    static const uid_t nobody = 65534;
    if (getuid() == 0)
        ck_assert_int_eq(seteuid(is_root ? 0 : nobody), 0);
}

TEST_EACH(an_unwritable_directory_comes_with_advice, 2)
{
    bool exists = _i;
    const char *outer = test_folder(), *from = new_segment(test_folder());
    const char *root = exists ? outer : PATH("%s/deep", outer);
    struct storage *storage = open_local(root, false);
    ck_assert_int_eq(chmod(outer, 0555), 0);

    struct error errors[3];
    act_as_root(false);
    bool any_worked = storage_check(storage, &errors[0]) || storage_put_report(storage, "d", "t", "{}", &errors[1]) ||
                      storage_push(storage, "d", "t", 0, from, (struct archive_options){0}, &errors[2]) != NULL;
    act_as_root(true);
    ck_assert(!any_worked);
    for (size_t i = 0; i < COUNT_OF(errors); i++) {
        ck_assert_int_eq(errors[i].kind, ERROR_DENIED);
        ck_assert_contains(errors[i].hint, "tampd's user may write to");
        ck_assert_contains(errors[i].message, root);
    }
    ck_assert(text_starts_with(errors[0].message, PATH("%s does not exist", root)) == !exists);
    storage_close(storage);
}

TEST(without_deep_storage_nothing_is_written)
{
    struct error err;
    ck_assert_ptr_null(storage_open(&(struct storage_options){.type = STORAGE_LOCAL}, &err));
    ck_assert_contains(err.message, "needs a directory");
    struct storage *storage = storage_open(&(struct storage_options){.type = STORAGE_NONE}, &err);
    ck_assert(!storage_check(storage, &err) &&
              storage_push(storage, "d", "t", 0, test_folder(), (struct archive_options){0}, &err) == NULL);
    ck_assert_int_eq(err.kind, ERROR_CONFIG);
    ck_assert_contains(err.hint, "set deepStorage");
    storage_close(storage);
}

#ifdef TAMP_FAULT_POINTS
TEST_EACH(a_push_that_fails_at_any_step_shows_no_half_segment_and_can_be_removed, 2 * 7)
{
    struct error err;
    bool zip = _i % 2;
    const char *root = test_folder();
    const char *from = new_segment(test_folder());
    struct storage *storage = open_local(root, zip);
    setenv("TAMP_FAULT", PATH("fail:%d", 1 + _i / 2), 1);
    ck_assert_ptr_null(storage_push(storage, "wiki", "t", 0, from, (struct archive_options){0}, &err));
    ck_assert_contains(err.message, "injected");
    const char *path = PATH("%s/wiki/tamp_t/0/index%s", root, zip ? ".zip" : "");
    if (access(path, F_OK) == 0)
        ck_assert_ok(zip ? archive_unpack(path, test_folder(), 1000, &err) : count_entries(path) == 2);
    ck_assert_ok(storage_remove_task(storage, "wiki", "t", &err));
    ck_assert_uint_eq(count_entries(PATH("%s/wiki", root)), 0);
    storage_close(storage);
}
#endif

static const char *const declined[][2] = {
    {"{'type': 'hdfs', 'path': '/a/index.zip'}", "deep storage of type \"hdfs\""},
    {"{'type': 's3_zip', 'bucket': 'b', 'key': 'index.zip'}", "deepStorage is not of type s3"},
    {"{'type': 'local'}", "has no path"},
    {"{'type': 'local', 'path': '/a/index.gz'}", "neither a folder nor a zip"},
};

TEST_EACH(other_load_specs_are_declined, COUNT_OF(declined))
{
    struct error err;
    struct storage *storage = open_local(test_folder(), false);
    struct json *load_spec = test_json("%s", declined[_i][0]);
    ck_assert(!storage_can_fetch(storage, load_spec, &err) && err.kind == ERROR_UNSUPPORTED);
    ck_assert_contains(err.message, declined[_i][1]);
    json_free(load_spec);
    storage_close(storage);
}

TEST(a_missing_segment_is_named)
{
    struct error err;
    struct buffer folder = {0};
    const char *root = test_folder();
    struct storage *storage = open_local(root, false);
    struct json *load_spec = test_json("{'type': 'local', 'path': '%s/gone/index/'}", root);
    ck_assert(
        !storage_fetch(storage, load_spec, (struct unpack_target){test_folder(), .max_bytes = 1000}, &folder, &err) &&
        err.kind == ERROR_NOT_FOUND);
    ck_assert_contains(err.message, "/gone/index/");
    json_free(load_spec);
    storage_close(storage);
}

static size_t search_for(struct storage_queue *queue, struct storage *storage, const struct json *load_specs,
                         struct error *err)
{
    struct file_search *search = storage_queue_search(queue, storage, "task", json_copy(load_specs));
    size_t found;
    while (!storage_queue_search_has_ended(queue, search, &found, err))
        clock_sleep_ms(1);
    storage_queue_search_free(queue, search);
    return found;
}

TEST(a_search_ends_at_the_first_segment_that_is_not_whole)
{
    struct error err;
    const char *root = test_folder();
    const char *files[] = {"a/index.zip", "b/druid.segment", "c/version.bin", "c/meta.smoosh", "c/00000.smoosh"};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        ck_assert_ok(file_make_folders(PATH("%s/%c", root, *files[i]), &err) &&
                     file_write(PATH("%s/%s", root, files[i]), "x", 1, &err));
    struct json *load_specs =
        test_json("[{'type': 'local', 'path': '%s/a/index.zip'}, {'type': 'local', 'path': '%s/b'},"
                  " {'type': 'local', 'path': '%s/c/'}, {'type': 'hdfs', 'path': '/d'}]",
                  root, root, root);
    struct storage *storage = storage_open(&(struct storage_options){0}, &err);
    struct storage_queue *queue = storage_queue_new(&err);
    storage_queue_search_free(queue, storage_queue_search(queue, storage, "task", json_copy(load_specs)));

    ck_assert(search_for(queue, storage, load_specs, &err) == 3 && err.kind == ERROR_UNSUPPORTED);
    unlink(PATH("%s/c/meta.smoosh", root));
    ck_assert(search_for(queue, storage, load_specs, &err) == 2 && err.kind == ERROR_NOT_FOUND);
    ck_assert_contains(err.message, "/c/ lacks some");
    unlink(PATH("%s/a/index.zip", root));
    ck_assert(search_for(queue, storage, load_specs, &err) == 0 && err.kind == ERROR_NOT_FOUND);
    ck_assert(storage_queue_free(queue, MINUTE_MS));
    storage_close(storage);
    json_free(load_specs);
}
