/* Deep storage in a folder that Druid's servers see under the same path. Files are made under another name, and then
 * renamed into place. A segment is synced last of all, so that one commit of the file system's journal covers its files
 * and every new name; until then no row names it, and a crash leaves only files to remove. */
#include "common/arena.h"
#include "common/fault.h"
#include "common/file.h"
#include "common/text.h"
#include "compactor/storage/backend.h"
#include "segment/file/container/archive.h"
#include "segment/file/container/file_list.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#define UNCACHED_FILE_BYTES ((off_t)128 << 20)
#define UNFINISHED_SUFFIX ".part"

enum {
    COPY_STEP_BYTES = 1 << 30
};

static bool can_fetch(const struct storage *storage, const struct json *load_spec, struct error *err)
{
    (void)storage;
    const char *path = json_get_string(load_spec, "path", "");
    if (*path == '\0')
        return error_set(err, ERROR_UNSUPPORTED, "its loadSpec has no path");
    return !text_ends_with(path, ".gz") || error_set(err, ERROR_UNSUPPORTED, "%s is neither a folder nor a zip", path);
}

static bool fetch(struct storage *storage, const struct json *load_spec, struct unpack_target target,
                  struct buffer *folder, struct error *err)
{
    (void)storage;
    const char *path = json_get_string(load_spec, "path", "");
    struct stat status;
    if (stat(path, &status) != 0) {
        error_fill_errno(err, "can't read %s", path);
        return error_hint(err, "mount deep storage under the same path as Druid does, and let tampd's user read it");
    }
    if (S_ISDIR(status.st_mode)) {
        buffer_add(folder, path, strlen(path) - text_ends_with(path, "/"));
        return true;
    }
    if (!S_ISREG(status.st_mode))
        return error_set(err, ERROR_CORRUPT, "%s is neither a folder nor a zip", path);
    buffer_add_text(folder, target.folder);
    return archive_unpack_to(path, target, err);
}

static bool list(struct storage *storage, const struct json *load_spec, struct file_list *files, struct error *err)
{
    (void)storage;
    const char *path = json_get_string(load_spec, "path", "");
    struct stat status;
    if (stat(path, &status) != 0)
        return error_errno(err, "can't find %s", path);
    if (S_ISDIR(status.st_mode))
        return file_list_read(path, files, err);
    if (status.st_size > 0)
        *LIST_PUSH(files) = mem_strdup(path);
    return true;
}

/* Always false. */
static bool advise(struct error *err)
{
    const char *demand = err->kind == ERROR_DENIED ? "tampd's user may write to" : "is mounted, writable and not full";
    return error_hint(
        err, "deepStorage.directory must be a folder that %s; under systemd, list it in ReadWritePaths=", demand);
}

/* A subpath on its way into the storage. */
struct staged_path {
    struct arena arena;
    const char *path;    /* absolute, since Druid's servers have working folders of their own */
    const char *staging; /* beside it */
    size_t root_length;  /* of the part of `path` that is the storage's root */
};

static bool target_find(const struct storage *storage, const char *subpath, struct staged_path *target,
                        struct error *err)
{
    const char *directory = storage->options.directory;
    size_t length = strlen(directory);
    while (length > 0 && directory[length - 1] == '/')
        length--;
    char *current = *directory == '/' ? NULL : getcwd(NULL, 0);
    if (*directory != '/' && current == NULL)
        return error_errno(err, "can't find the folder %s", directory);
    target->path = arena_printf(&target->arena, "%s%s%.*s/%s", current == NULL ? "" : current,
                                current == NULL ? "" : "/", (int)length, directory, subpath);
    target->staging = arena_printf(&target->arena, "%s" UNFINISHED_SUFFIX, target->path);
    target->root_length = strlen(target->path) - strlen(subpath) - 1;
    mem_free(current);
    return true;
}

static bool target_make_parent(struct staged_path *target, struct error *err)
{
    size_t length = (size_t)(strrchr(target->path, '/') - target->path);
    return file_make_folders(arena_strndup(&target->arena, target->path, length), err);
}

static bool target_commit(const struct staged_path *target, struct error *err)
{
    if (!fault_point("file.rename", ERROR_FAILED, err))
        return error_wrap(err, "can't move %s to %s", target->staging, target->path);
    return rename(target->staging, target->path) == 0 ||
           error_errno(err, "can't move %s to %s", target->staging, target->path);
}

/* Any folder from the root down may be new, and a new name is durable only once its folder is synced. */
static bool target_sync(struct staged_path *target, struct error *err)
{
    if (!file_sync(target->path, err))
        return false;
    for (size_t length = strlen(target->path); length-- > target->root_length;) {
        if (target->path[length] == '/' && !file_sync(arena_strndup(&target->arena, target->path, length + 1), err))
            return false;
    }
    return true;
}

/* Errors are left for the sync to report. */
static void start_writeback(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE);
    close(fd);
}

/* In the page cache, a large task's outputs would push out its inputs and its spilled rows. */
static void uncache_if_large(const char *path)
{
    struct stat status;
    if (stat(path, &status) == 0 && status.st_size >= UNCACHED_FILE_BYTES)
        file_uncache(path);
}

/* All are on their way to the disk before the first is waited for. */
static bool sync_files(const char *folder, struct error *err)
{
    struct file_list files = {0};
    bool ok = file_list_read(folder, &files, err);
    for (size_t i = 0; i < files.count; i++)
        start_writeback(files.items[i]);
    for (size_t i = 0; ok && i < files.count; i++) {
        ok = file_sync(files.items[i], err);
        uncache_if_large(files.items[i]);
    }
    file_list_free(&files);
    return ok;
}

static bool copy_contents(int from, int to)
{
    ssize_t copied;
    do
        copied = sendfile(to, from, NULL, COPY_STEP_BYTES);
    while (copied > 0 || (copied < 0 && errno == EINTR));
    return copied == 0;
}

static bool copy_file(const char *from_path, const char *to_path, struct error *err)
{
    int from = open(from_path, O_RDONLY | O_CLOEXEC);
    if (from < 0)
        return error_errno(err, "can't read %s", from_path);
    int to = open(to_path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    bool ok = (to >= 0 && copy_contents(from, to)) || error_errno(err, "can't copy %s to %s", from_path, to_path);
    if (to >= 0 && close(to) != 0 && ok)
        ok = error_errno(err, "can't write %s", to_path);
    close(from);
    return ok;
}

/* The files move into a folder made in the storage, which so has the group and the rights that the storage gives. */
static bool stage_files(const char *folder, struct staged_path *target, struct error *err)
{
    struct file_list files = {0};
    bool ok = file_make_folders(target->staging, err) && file_list_read(folder, &files, err);
    for (size_t i = 0; ok && i < files.count; i++) {
        const char *from = files.items[i];
        const char *to = arena_printf(&target->arena, "%s%s", target->staging, strrchr(from, '/'));
        if (rename(from, to) != 0)
            ok = errno == EXDEV ? copy_file(from, to, err) : error_errno(err, "can't move %s to %s", from, to);
    }
    file_list_free(&files);
    return ok;
}

static bool store_zip(const char *folder, struct archive_options zipping, struct staged_path *target, struct error *err)
{
    zipping.will_be_synced = true;
    return target_make_parent(target, err) && archive_pack(folder, target->staging, zipping, err) &&
           target_commit(target, err);
}

static bool store_files(const char *folder, struct staged_path *target, struct error *err)
{
    return stage_files(folder, target, err) && target_commit(target, err) && sync_files(target->path, err);
}

static bool push(struct storage *storage, const char *subpath, const char *folder, struct archive_options zipping,
                 struct json *load_spec, struct error *err)
{
    bool zip = storage->options.zip;
    struct staged_path target = {0};
    /* Druid's kill task refuses any other name. */
    const char *index = arena_printf(&target.arena, "%s/index%s", subpath, zip ? ".zip" : "");
    bool ok = target_find(storage, index, &target, err) &&
              (zip ? store_zip(folder, zipping, &target, err) : store_files(folder, &target, err)) &&
              target_sync(&target, err);
    if (ok) {
        json_set_string(load_spec, "type", "local");
        json_set_string(load_spec, "path", arena_printf(&target.arena, "%s%s", target.path, zip ? "" : "/"));
    }
    arena_free(&target.arena);
    return ok || advise(err);
}

static bool put(struct storage *storage, const char *subpath, const char *text, struct error *err)
{
    struct staged_path target = {0};
    bool ok = target_find(storage, subpath, &target, err) && target_make_parent(&target, err) &&
              file_write(target.staging, text, strlen(text), err) && target_commit(&target, err);
    if (!ok && target.staging != NULL)
        unlink(target.staging);
    arena_free(&target.arena);
    return ok || advise(err);
}

static bool remove_subpath(struct storage *storage, const char *subpath, struct error *err)
{
    struct staged_path target = {0};
    bool ok = target_find(storage, subpath, &target, err) && fault_point("file.remove", ERROR_FAILED, err) &&
              file_remove_tree(target.path, err);
    arena_free(&target.arena);
    return ok || advise(err);
}

/* A missing root is left for the first task to make, for it would otherwise belong to whoever checked. So the probe
 * goes into the nearest folder that exists. */
static bool probe(struct storage *storage, const char *name, struct error *err)
{
    struct arena arena = {0};
    char *nearest = arena_strdup(&arena, storage->options.directory);
    while (access(nearest, F_OK) != 0 && errno == ENOENT && !text_equal(nearest, "."))
        nearest = dirname(nearest);
    const char *folder = arena_printf(&arena, "%s/%s", nearest, name);
    bool ok = file_make_folders(folder, err) &&
              file_write(arena_printf(&arena, "%s/probe", folder), PROBE_TEXT, strlen(PROBE_TEXT), err);
    struct error later;
    ok = file_remove_tree(folder, ok ? err : &later) && ok;
    if (!ok && !text_equal(nearest, storage->options.directory))
        error_add_prefix(err, "%s does not exist", storage->options.directory);
    arena_free(&arena);
    return ok || advise(err);
}

const struct storage_backend storage_local_backend = {can_fetch, fetch, list, push, put, remove_subpath, probe, NULL};
