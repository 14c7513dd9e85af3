/* backend.h: what each type of deep storage does for storage.c, which alone decides where things go.
 * A `subpath` is a relative path below the storage's root, whose parts are safe both as file names and in keys. */
#pragma once

#include "compactor/storage/storage.h"
#include "segment/file/container/file_list.h"

#define PROBE_TEXT "tamp checks that it can write here\n"

struct storage {
    struct refcount refs;
    struct json *json; /* owns the strings of `options` */
    struct storage_options options;
    const struct storage_backend *backend; /* where new files go; NULL for STORAGE_NONE */
    struct s3_client *s3;                  /* NULL unless the type is s3 */
};

struct storage_backend {
    /* As storage_can_fetch() and storage_fetch(), for this backend's type of loadSpec. */
    bool (*can_fetch)(const struct storage *storage, const struct json *load_spec, struct error *err);
    bool (*fetch)(struct storage *storage, const struct json *load_spec, struct unpack_target target,
                  struct buffer *folder, struct error *err);
    /* Adds to `files` the paths or keys of what the loadSpec names: a zip, or the files of a folder. */
    bool (*list)(struct storage *storage, const struct json *load_spec, struct file_list *files, struct error *err);
    /* Stores a segment below `subpath`, which is its alone, and fills in `load_spec`. */
    bool (*push)(struct storage *storage, const char *subpath, const char *folder, struct archive_options zipping,
                 struct json *load_spec, struct error *err);
    /* Creates or replaces one small file, which need not be durable. */
    bool (*put)(struct storage *storage, const char *subpath, const char *text, struct error *err);
    /* Removes all that is below `subpath`, whole or not. It is no error if there is nothing. */
    bool (*remove)(struct storage *storage, const char *subpath, struct error *err);
    /* Writes a file into a new folder of this name, and removes both. */
    bool (*probe)(struct storage *storage, const char *name, struct error *err);
    /* As storage_note_encryption(). NULL if the backend has none. */
    bool (*note_encryption)(struct storage *storage, const struct json *load_spec, struct error *err);
};

extern const struct storage_backend storage_local_backend;
extern const struct storage_backend storage_s3_backend;
