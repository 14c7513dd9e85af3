/* Deep storage in S3. Both forms of loadSpec have the type "s3_zip": a key that ends in a slash is the prefix of a
 * segment's loose files, and any other is its zip. */
#include "common/file.h"
#include "compactor/storage/backend.h"
#include "compactor/storage/s3/s3_endpoint.h"
#include "compactor/storage/s3/s3_object.h"
#include "segment/file/container/archive.h"
#include "segment/file/container/file_list.h"

#include <string.h>
#include <unistd.h>

enum {
    ZIP_OVERHEAD_BYTES = 64 * 1024 /* a zip of small files can be larger than they are */
};

static struct s3_location location_of(const struct json *load_spec)
{
    return (struct s3_location){json_get_string(load_spec, "bucket", ""), json_get_string(load_spec, "key", "")};
}

static bool can_fetch(const struct storage *storage, const struct json *load_spec, struct error *err)
{
    struct s3_location from = location_of(load_spec);
    if (storage->s3 == NULL)
        return error_set(err, ERROR_UNSUPPORTED, "it is in S3, but deepStorage is not of type s3");
    if (!s3_is_plain_name(from.bucket))
        return error_set(err, ERROR_UNSUPPORTED, "its loadSpec names \"%s\", which is no bucket", from.bucket);
    if (!text_ends_with(from.key, "/") && !text_ends_with(from.key, ".zip"))
        return error_set(err, ERROR_UNSUPPORTED, "its key \"%s\" is neither a prefix nor a zip", from.key);
    return true;
}

static bool fetch_zip(struct s3_client *client, struct s3_location from, struct unpack_target target, struct error *err)
{
    char *path = mem_printf("%s/.download.zip", target.folder);
    bool ok = s3_download(client, from, path, MIN_OF(target.max_bytes, INT64_MAX / 2) + ZIP_OVERHEAD_BYTES, err) &&
              (archive_unpack_to(path, target, err) || error_wrap(err, "s3://%s/%s", from.bucket, from.key));
    unlink(path);
    mem_free(path);
    return ok;
}

static bool check_listing(const struct s3_listing *listing, const char *prefix, int64_t max_bytes, struct error *err)
{
    if (listing->count == 0)
        return error_set(err, ERROR_NOT_FOUND, "there is no such object");
    int64_t left_bytes = max_bytes;
    for (size_t i = 0; i < listing->count; i++) {
        const char *name = listing->items[i].key + strlen(prefix);
        if (*name != '\0' && !file_name_is_plain(name))
            return error_set(err, ERROR_CORRUPT, "it holds the path \"%s\", which is no file in its own folder", name);
        if (listing->items[i].size_bytes > left_bytes)
            return error_set(err, ERROR_LIMIT, "it is larger than the limit of %s", text_bytes(max_bytes).text);
        left_bytes -= listing->items[i].size_bytes;
    }
    return true;
}

static bool fetch_files(struct s3_client *client, struct s3_location from, const char *folder, int64_t max_bytes,
                        struct error *err)
{
    struct s3_listing listing = {0};
    bool ok =
        s3_list(client, from, ARCHIVE_MAX_FILES, &listing, err) &&
        (check_listing(&listing, from.key, max_bytes, err) || error_wrap(err, "s3://%s/%s", from.bucket, from.key));
    for (size_t i = 0; ok && i < listing.count; i++) {
        const struct s3_object *object = &listing.items[i];
        const char *name = object->key + strlen(from.key);
        /* Some tools mark a folder with an object that has its name. */
        ok = *name == '\0' || s3_download(client, (struct s3_location){from.bucket, object->key},
                                          arena_printf(&listing.arena, "%s/%s", folder, name), object->size_bytes, err);
    }
    s3_listing_free(&listing);
    return ok;
}

/* Druid may read what tamp can't: it has other permissions, and can follow a bucket to another region. Wrong keys, and
 * a wrong region for tamp's own bucket, are faults of the config instead. */
static bool is_out_of_reach(const struct storage *storage, const char *bucket, const struct error *err)
{
    static const char *const elsewhere[] = {"PermanentRedirect", "TemporaryRedirect", "AuthorizationHeaderMalformed",
                                            "NoSuchBucket"};
    if (text_equal(err->code, "AccessDenied"))
        return true;
    return !text_equal(bucket, storage->options.bucket) && text_find(err->code, elsewhere, COUNT_OF(elsewhere)) >= 0;
}

static bool fetch(struct storage *storage, const struct json *load_spec, struct unpack_target target,
                  struct buffer *folder, struct error *err)
{
    struct s3_location from = location_of(load_spec);
    buffer_add_text(folder, target.folder);
    if (!file_make_folders(target.folder, err))
        return false;
    if (text_ends_with(from.key, "/") ? fetch_files(storage->s3, from, target.folder, target.max_bytes, err)
                                      : fetch_zip(storage->s3, from, target, err))
        return true;
    if (is_out_of_reach(storage, from.bucket, err)) {
        err->kind = ERROR_UNSUPPORTED;
        error_add_hint(err, "tamp reads only what its credentials allow, in the region of deepStorage");
    }
    return false;
}

static bool list(struct storage *storage, const struct json *load_spec, struct file_list *files, struct error *err)
{
    struct s3_location at = location_of(load_spec);
    struct s3_listing listing = {0};
    bool ok = s3_list(storage->s3, at, ARCHIVE_MAX_FILES, &listing, err);
    for (size_t i = 0; ok && i < listing.count; i++) {
        if (text_ends_with(at.key, "/") || text_equal(listing.items[i].key, at.key))
            *LIST_PUSH(files) = mem_strdup(listing.items[i].key);
    }
    s3_listing_free(&listing);
    return ok;
}

static struct s3_location locate(const struct storage *storage, const char *subpath, const char *suffix,
                                 struct arena *arena)
{
    const char *base = storage->options.base_key == NULL ? "" : storage->options.base_key;
    base += strspn(base, "/");
    const char *separator = *base == '\0' || text_ends_with(base, "/") ? "" : "/";
    return (struct s3_location){storage->options.bucket,
                                arena_printf(arena, "%s%s%s%s", base, separator, subpath, suffix)};
}

/* A bucket may encrypt by default, and only writing shows that. So a probe goes first, rather than the data. */
static bool check_encryption(struct storage *storage, const char *subpath, struct arena *arena, struct error *err)
{
    struct s3_encryption read = s3_client_strongest_read(storage->s3);
    if (storage->options.allow_weaker_encryption || s3_protection_configured(&storage->options) >= read.protection)
        return true;
    struct s3_request request = {.method = "PUT",
                                 .location = locate(storage, subpath, "/probe", arena),
                                 .body = PROBE_TEXT,
                                 .body_size = strlen(PROBE_TEXT),
                                 .access = S3_ACCESS_CREATE};
    struct http_reply reply;
    bool was_put = s3_send(storage->s3, &request, &reply, err);
    enum s3_protection written = s3_encryption_of_reply(&reply).protection;
    http_reply_free(&reply);
    if (!was_put || !s3_send(storage->s3, &(struct s3_request){.method = "DELETE", request.location}, NULL, err))
        return false;
    return written >= read.protection || s3_encryption_refuse(&read, written, err);
}

static bool note_encryption(struct storage *storage, const struct json *load_spec, struct error *err)
{
    struct file_list files = {0};
    bool ok = list(storage, load_spec, &files, err);
    if (ok && files.count > 0) {
        struct s3_location at = {location_of(load_spec).bucket, files.items[files.count - 1]};
        ok = s3_send(storage->s3, &(struct s3_request){.method = "HEAD", at, .access = S3_ACCESS_USE}, NULL, err);
    }
    file_list_free(&files);
    return ok;
}

static bool push_zip(struct s3_client *client, const char *folder, struct archive_options zipping,
                     struct s3_location to, struct error *err)
{
    char *path = mem_printf("%s/index.zip", folder);
    bool ok = archive_pack(folder, path, zipping, err) && s3_upload(client, path, to, err);
    unlink(path);
    mem_free(path);
    return ok;
}

static bool push_files(struct s3_client *client, const char *folder, struct s3_location to, struct arena *arena,
                       struct error *err)
{
    struct file_list files = {0};
    bool ok = file_list_read(folder, &files, err);
    for (size_t i = 0; ok && i < files.count; i++) {
        const char *key = arena_printf(arena, "%s%s", to.key, strrchr(files.items[i], '/') + 1);
        ok = s3_upload(client, files.items[i], (struct s3_location){to.bucket, key}, err);
    }
    file_list_free(&files);
    return ok;
}

static bool push(struct storage *storage, const char *subpath, const char *folder, struct archive_options zipping,
                 struct json *load_spec, struct error *err)
{
    struct arena arena = {0};
    bool zip = storage->options.zip;
    struct s3_location to = locate(storage, subpath, zip ? "/index.zip" : "/", &arena);
    bool ok = check_encryption(storage, subpath, &arena, err);
    if (ok)
        ok = zip ? push_zip(storage->s3, folder, zipping, to, err) : push_files(storage->s3, folder, to, &arena, err);
    json_set_string(load_spec, "type", "s3_zip");
    json_set_string(load_spec, "bucket", to.bucket);
    json_set_string(load_spec, "key", to.key);
    json_set_string(load_spec, "S3Schema", "s3n");
    /* It lets a Historical fetch only the parts of a v10 file that queries need. */
    if (!zip && access(arena_printf(&arena, "%s/druid.segment", folder), F_OK) == 0)
        json_set_bool(load_spec, "rangeable", true);
    arena_free(&arena);
    return ok;
}

static bool put(struct storage *storage, const char *subpath, const char *text, struct error *err)
{
    struct arena arena = {0};
    bool ok = s3_put(storage->s3, locate(storage, subpath, "", &arena), text, strlen(text), err);
    arena_free(&arena);
    return ok;
}

static bool remove_subpath(struct storage *storage, const char *subpath, struct error *err)
{
    struct arena arena = {0};
    bool ok = s3_remove_below(storage->s3, locate(storage, subpath, "/", &arena), err);
    arena_free(&arena);
    return ok;
}

/* Nothing is removed after a failure: a server that did not answer would only be waited for again. */
static bool probe(struct storage *storage, const char *name, struct error *err)
{
    char *subpath = mem_printf("%s/probe", name);
    bool ok = put(storage, subpath, PROBE_TEXT, err) && remove_subpath(storage, name, err);
    mem_free(subpath);
    struct arena arena = {0};
    if (ok)
        ok = check_encryption(storage, name, &arena, err);
    arena_free(&arena);
    return ok;
}

const struct storage_backend storage_s3_backend = {can_fetch, fetch,          list,  push,
                                                   put,       remove_subpath, probe, note_encryption};
