/* Deep storage in a folder that Druid's servers see under the same path. Files are synced under another name, and then
 * renamed into place. */
#include "common/arena.h"
#include "common/fault.h"
#include "common/file.h"
#include "common/text.h"
#include "compactor/embedded/storage/backend.h"
#include "segment/file/archive.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define UNFINISHED_SUFFIX ".part"

enum {
    COPY_STEP_BYTES = 1024 * 1024
};

static bool can_fetch(const struct storage *storage, const cJSON *load_spec, struct error *err)
{
    (void)storage;
    const char *path = json_get_string(load_spec, "path", "");
    if (*path == '\0')
        return error_set(err, ERROR_UNSUPPORTED, "its loadSpec has no path");
    return !text_ends_with(path, ".gz") || error_set(err, ERROR_UNSUPPORTED, "%s is neither a folder nor a zip", path);
}

static bool fetch(struct storage *storage, const cJSON *load_spec, const char *scratch_folder, int64_t max_bytes,
                  struct buffer *folder, struct error *err)
{
    (void)storage;
    const char *path = json_get_string(load_spec, "path", "");
    struct stat status;
    if (stat(path, &status) != 0) {
        error_fill_errno(err, "can't read %s", path);
        return error_hint(err, "tampd must see local deep storage under the same path as Druid does");
    }
    if (S_ISDIR(status.st_mode)) {
        buffer_add(folder, path, strlen(path) - text_ends_with(path, "/"));
        return true;
    }
    if (!S_ISREG(status.st_mode))
        return error_set(err, ERROR_CORRUPT, "%s is neither a folder nor a zip", path);
    buffer_add_text(folder, scratch_folder);
    return file_make_folders(scratch_folder, err) && archive_unpack(path, scratch_folder, max_bytes, err);
}

/* A place on its way into the storage. */
struct target {
    struct arena arena;
    char *path;         /* absolute, since Druid's servers have working folders of their own */
    size_t root_length; /* of the part of `path` that is the storage's root */
};

static bool target_find(const struct storage *storage, const char *place, struct target *target, struct error *err)
{
    const char *directory = storage->options.directory;
    size_t length = strlen(directory);
    while (length > 0 && directory[length - 1] == '/')
        length--;
    char *current = *directory == '/' ? NULL : getcwd(NULL, 0);
    if (*directory != '/' && current == NULL)
        return error_errno(err, "can't find the folder %s", directory);
    target->path = arena_printf(&target->arena, "%s%s%.*s/%s", current == NULL ? "" : current,
                                current == NULL ? "" : "/", (int)length, directory, place);
    target->root_length = strlen(target->path) - strlen(place) - 1;
    free(current);
    return true;
}

static bool target_make_parent(struct target *target, struct error *err)
{
    size_t length = (size_t)(strrchr(target->path, '/') - target->path);
    return file_make_folders(arena_strndup(&target->arena, target->path, length), err);
}

/* Any folder from the root down may be new, and a new name is durable only once its folder is synced. */
static bool target_sync_parents(struct target *target, struct error *err)
{
    for (size_t length = strlen(target->path); length-- > target->root_length;) {
        if (target->path[length] == '/' && !file_sync(arena_strndup(&target->arena, target->path, length + 1), err))
            return false;
    }
    return true;
}

/* Moves what is at `from`, and is synced, into place. */
static bool target_commit(struct target *target, const char *from, struct error *err)
{
    if (!fault_point("file.rename", ERROR_FAILED, err))
        return error_wrap(err, "can't move %s to %s", from, target->path);
    if (rename(from, target->path) != 0)
        return error_errno(err, "can't move %s to %s", from, target->path);
    return target_sync_parents(target, err);
}

static bool copy_contents(int from, const char *from_path, int to, const char *to_path, struct error *err)
{
    char *bytes = mem_resize(NULL, COPY_STEP_BYTES, 1);
    bool ok = true;
    for (ssize_t got = 1; ok && got != 0;) {
        got = read(from, bytes, COPY_STEP_BYTES);
        if (got > 0)
            ok = file_write_all(to, bytes, (size_t)got, to_path, err);
        else if (got < 0 && errno != EINTR)
            ok = error_errno(err, "can't read %s", from_path);
    }
    free(bytes);
    return ok;
}

static bool copy_file(const char *from_path, const char *to_path, struct error *err)
{
    int from = open(from_path, O_RDONLY | O_CLOEXEC);
    if (from < 0)
        return error_errno(err, "can't read %s", from_path);
    int to = open(to_path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    bool ok = to >= 0 ? copy_contents(from, from_path, to, to_path, err) : error_errno(err, "can't create %s", to_path);
    if (to >= 0 && close(to) != 0 && ok)
        ok = error_errno(err, "can't write %s", to_path);
    close(from);
    return ok;
}

/* The files move into a folder made in the storage, which so has the group and the rights that the storage gives. */
static bool stage_files(const char *folder, const char *staging, struct arena *arena, struct error *err)
{
    struct file_list files = {0};
    bool ok = file_make_folders(staging, err) && file_list_read(folder, &files, err);
    for (size_t i = 0; ok && i < files.count; i++) {
        const char *from = files.items[i];
        const char *to = arena_printf(arena, "%s%s", staging, strrchr(from, '/'));
        if (rename(from, to) != 0)
            ok = errno == EXDEV ? copy_file(from, to, err) : error_errno(err, "can't move %s to %s", from, to);
        ok = ok && file_sync(to, err);
    }
    file_list_free(&files);
    return ok;
}

static bool push(struct storage *storage, const char *place, const char *folder, cJSON *load_spec, struct error *err)
{
    bool zip = storage->options.zip;
    struct target target = {0};
    /* Druid's kill task refuses any other name. */
    bool ok = target_find(storage, arena_printf(&target.arena, "%s/index%s", place, zip ? ".zip" : ""), &target, err);
    if (ok) {
        const char *staging = arena_printf(&target.arena, "%s" UNFINISHED_SUFFIX, target.path);
        ok = target_make_parent(&target, err) &&
             (zip ? archive_pack(folder, staging, err) : stage_files(folder, staging, &target.arena, err)) &&
             file_sync(staging, err) && target_commit(&target, staging, err);
        json_set_string(load_spec, "type", "local");
        json_set_string(load_spec, "path", arena_printf(&target.arena, "%s%s", target.path, zip ? "" : "/"));
    }
    arena_free(&target.arena);
    return ok;
}

static bool put(struct storage *storage, const char *place, const char *text, struct error *err)
{
    struct target target = {0};
    bool ok = target_find(storage, place, &target, err) && target_make_parent(&target, err);
    if (ok) {
        const char *staging = arena_printf(&target.arena, "%s" UNFINISHED_SUFFIX, target.path);
        ok = file_write(staging, text, strlen(text), err) && file_sync(staging, err) &&
             target_commit(&target, staging, err);
        if (!ok)
            unlink(staging);
    }
    arena_free(&target.arena);
    return ok;
}

static bool remove_place(struct storage *storage, const char *place, struct error *err)
{
    struct target target = {0};
    bool ok = target_find(storage, place, &target, err) && fault_point("file.remove", ERROR_FAILED, err) &&
              file_remove_tree(target.path, err);
    arena_free(&target.arena);
    return ok;
}

const struct storage_backend storage_local_backend = {can_fetch, fetch, push, put, remove_place};
