/* Below the root:
 *     <datasource>/tamp_<task>/<number>/     one segment. Druid's kill task removes this whole folder.
 *     .tamp/reports/<datasource>/<task>.json
 *     .tamp_probe_<random>/                  leaves no folder that belongs to whoever checked
 * No datasource's name starts with a dot, and none of Druid's folders for an interval starts with "tamp_". */
#include "common/random.h"
#include "common/text.h"
#include "compactor/storage/backend.h"
#include "compactor/storage/s3/s3_client.h"
#include "compactor/storage/s3/s3_credential_cache.h"

#include <string.h>

#define OWN_FOLDER ".tamp"
#define TASK_FOLDER_PREFIX "tamp_"

enum {
    NAME_MAX_BYTES = 240, /* leaves room for a prefix or a suffix within the usual 255 */
    NAME_DIGEST_DIGITS = 32,
};

static const char *const type_names[] = {[STORAGE_NONE] = "none", [STORAGE_LOCAL] = "local", [STORAGE_S3] = "s3"};

static const struct {
    const char *key;
    size_t offset;
} text_options[] = {
    {"directory", offsetof(struct storage_options, directory)},
    {"bucket", offsetof(struct storage_options, bucket)},
    {"baseKey", offsetof(struct storage_options, base_key)},
    {"region", offsetof(struct storage_options, region)},
    {"endpoint", offsetof(struct storage_options, endpoint)},
    {"caFile", offsetof(struct storage_options, ca_file)},
    {"profile", offsetof(struct storage_options, profile)},
    {"credentialProcess", offsetof(struct storage_options, credential_process)},
    {"credentials", offsetof(struct storage_options, credentials)},
    {"stsEndpoint", offsetof(struct storage_options, sts_endpoint)},
    {"sse", offsetof(struct storage_options, sse)},
    {"sseKmsKeyId", offsetof(struct storage_options, sse_kms_key_id)},
    {"sseCustomerKeyFile", offsetof(struct storage_options, sse_customer_key_file)},
};

struct json *storage_options_to_json(const struct storage_options *options)
{
    struct json *json = json_new_object();
    json_set_string(json, "type", type_names[options->type]);
    json_set_bool(json, "zip", options->zip);
    json_set_bool(json, "pathStyle", options->path_style);
    json_set_bool(json, "disableAcl", options->disable_acl);
    json_set_bool(json, "allowOtherLocation", options->allow_other_location);
    json_set_bool(json, "allowWeakerEncryption", options->allow_weaker_encryption);
    json_set_bool(json, "allowUnzipped", options->allow_unzipped);
    json_set_int64(json, "partSizeBytes", options->part_size_bytes);
    json_set_int64(json, "timeoutMs", options->timeout_ms);
    for (size_t i = 0; i < COUNT_OF(text_options); i++) {
        const char *text = *(const char *const *)((const char *)options + text_options[i].offset);
        if (text != NULL)
            json_set_string(json, text_options[i].key, text);
    }
    return json;
}

struct storage_options storage_options_from_json(const struct json *json)
{
    int type = text_find(json_get_string(json, "type", ""), type_names, COUNT_OF(type_names));
    struct storage_options options = {
        .type = type < 0 ? STORAGE_NONE : (enum storage_type)type,
        .zip = json_get_bool(json, "zip", type == STORAGE_S3),
        .path_style = json_get_bool(json, "pathStyle", false),
        .disable_acl = json_get_bool(json, "disableAcl", true),
        .allow_other_location = json_get_bool(json, "allowOtherLocation", false),
        .allow_weaker_encryption = json_get_bool(json, "allowWeakerEncryption", false),
        .allow_unzipped = json_get_bool(json, "allowUnzipped", false),
        .part_size_bytes = json_get_int64(json, "partSizeBytes", 0),
        .timeout_ms = json_get_int64(json, "timeoutMs", 0),
    };
    for (size_t i = 0; i < COUNT_OF(text_options); i++)
        *(const char **)((char *)&options + text_options[i].offset) = json_get_string(json, text_options[i].key, NULL);
    return options;
}

static bool choose_backend(struct storage *storage, struct error *err)
{
    const struct storage_options *options = &storage->options;
    if (options->type == STORAGE_LOCAL) {
        storage->backend = &storage_local_backend;
        return (options->directory != NULL && *options->directory != '\0') ||
               error_set(err, ERROR_CONFIG, "deepStorage of type local needs a directory");
    }
    if (options->type == STORAGE_S3) {
        storage->backend = &storage_s3_backend;
        storage->s3 = s3_client_new(options, err);
        return storage->s3 != NULL;
    }
    return true;
}

struct storage *storage_open(const struct storage_options *options, struct error *err)
{
    struct storage *storage = mem_alloc(1, sizeof *storage);
    storage->json = storage_options_to_json(options);
    storage->options = storage_options_from_json(storage->json);
    if (choose_backend(storage, err))
        return storage;
    storage_close(storage);
    return NULL;
}

const struct storage_options *storage_options_of(const struct storage *storage)
{
    return &storage->options;
}

struct storage *storage_retain(struct storage *storage)
{
    refcount_retain(&storage->refs);
    return storage;
}

void storage_close(struct storage *storage)
{
    if (storage == NULL || !refcount_release(&storage->refs))
        return;
    s3_client_free(storage->s3);
    json_free(storage->json);
    mem_free(storage);
}

struct json *storage_export_credentials(struct storage *storage)
{
    return storage->s3 != NULL ? s3_credential_cache_export(s3_client_credentials(storage->s3)) : NULL;
}

void storage_import_credentials(struct storage *storage, const struct json *json)
{
    if (storage->s3 != NULL)
        s3_credential_cache_import(s3_client_credentials(storage->s3), json);
}

static bool check_writable(const struct storage *storage, struct error *err)
{
    if (storage->backend != NULL)
        return true;
    error_fill(err, ERROR_CONFIG, "no deep storage is configured");
    return error_hint(err, "set deepStorage in tamp.yaml to the place that Druid's druid.storage.* names");
}

bool storage_check(struct storage *storage, struct error *err)
{
    if (!check_writable(storage, err))
        return false;
    char unique[17];
    random_hex(unique, sizeof unique);
    char *name = mem_printf(OWN_FOLDER "_probe_%s", unique);
    bool ok = storage->backend->probe(storage, name, err);
    mem_free(name);
    return ok;
}

static const struct storage_backend *backend_for(const struct storage *storage, const struct json *load_spec,
                                                 struct error *err)
{
    const char *type = json_get_string(load_spec, "type", "");
    const struct storage_backend *backend = NULL;
    if (text_equal(type, "local"))
        backend = &storage_local_backend;
    else if (text_equal(type, "s3_zip"))
        backend = &storage_s3_backend;
    else
        error_fill(err, ERROR_UNSUPPORTED, "it is in deep storage of type \"%s\", and tamp reads local and S3", type);
    return backend != NULL && backend->can_fetch(storage, load_spec, err) ? backend : NULL;
}

bool storage_can_fetch(const struct storage *storage, const struct json *load_spec, struct error *err)
{
    return backend_for(storage, load_spec, err) != NULL;
}

bool storage_fetch(struct storage *storage, const struct json *load_spec, struct unpack_target target,
                   struct buffer *folder, struct error *err)
{
    const struct storage_backend *backend = backend_for(storage, load_spec, err);
    return backend != NULL && backend->fetch(storage, load_spec, target, folder, err);
}

bool storage_note_encryption(struct storage *storage, const struct json *load_spec, struct error *err)
{
    const struct storage_backend *backend = backend_for(storage, load_spec, err);
    return backend != NULL && (backend->note_encryption == NULL || backend->note_encryption(storage, load_spec, err));
}

static bool has_file(const struct file_list *files, const char *suffix)
{
    for (size_t i = 0; i < files->count; i++) {
        if (text_ends_with(files->items[i], suffix))
            return true;
    }
    return false;
}

/* A kill task that was interrupted leaves a part of a folder. */
static bool is_whole_segment(const struct file_list *files)
{
    return has_file(files, ".zip") || has_file(files, "/druid.segment") ||
           (has_file(files, "/version.bin") && has_file(files, "/meta.smoosh") && has_file(files, "/00000.smoosh"));
}

bool storage_find(struct storage *storage, const struct json *load_spec, struct error *err)
{
    const struct storage_backend *backend = backend_for(storage, load_spec, err);
    struct file_list files = {0};
    bool ok = backend != NULL && backend->list(storage, load_spec, &files, err);
    if (ok && !is_whole_segment(&files))
        ok = error_set(err, ERROR_NOT_FOUND, "%s %s",
                       json_get_string(load_spec, "path", json_get_string(load_spec, "key", "")),
                       files.count == 0 ? "holds nothing" : "lacks some of a segment's files");
    file_list_free(&files);
    return ok;
}

/* Adds `name` as one part of a path, and no two names alike. An ordinary name stays as it is, so that a datasource's
 * segments share the folder that Druid gives it. */
static void add_name(struct buffer *out, const char *name)
{
    size_t start = out->size;
    size_t length = strlen(name);
    for (size_t at = 0; at < length;) {
        size_t size = text_utf8_length(name + at, length - at);
        if (size > 0 && (uint8_t)name[at] >= ' ' && strchr(at == 0 ? "./\\%\x7F" : "/\\%\x7F", name[at]) == NULL) {
            buffer_add(out, name + at, size);
            at += size;
        } else {
            buffer_printf(out, "%%%02X", (uint8_t)name[at++]);
        }
    }
    if (length > 0 && out->size - start <= NAME_MAX_BYTES)
        return;
    size_t end = MIN_OF(out->size, start + NAME_MAX_BYTES - NAME_DIGEST_DIGITS - 2);
    while (end > start && (out->data[end] & 0xC0) == 0x80) /* not within a character */
        end--;
    buffer_set_size(out, end);
    buffer_printf(out, "%%~%.*s", NAME_DIGEST_DIGITS, text_sha256(name, length).hex);
}

/* A task's id begins with the folder's prefix already. */
static const char *without_prefix(const char *task_id)
{
    return task_id + (text_starts_with(task_id, TASK_FOLDER_PREFIX) ? strlen(TASK_FOLDER_PREFIX) : 0);
}

static struct buffer task_subpath(const char *datasource, const char *task_id)
{
    struct buffer subpath = {0};
    add_name(&subpath, datasource);
    buffer_add_text(&subpath, "/" TASK_FOLDER_PREFIX);
    add_name(&subpath, task_id);
    return subpath;
}

struct json *storage_push(struct storage *storage, const char *datasource, const char *task_id, unsigned number,
                          const char *folder, struct archive_options zipping, struct error *err)
{
    struct buffer subpath = task_subpath(datasource, without_prefix(task_id));
    buffer_printf(&subpath, "/%u", number);
    struct json *load_spec = json_new_object();
    bool ok =
        check_writable(storage, err) && storage->backend->push(storage, subpath.data, folder, zipping, load_spec, err);
    buffer_free(&subpath);
    if (ok)
        return load_spec;
    json_free(load_spec);
    return NULL;
}

static bool remove_folder(struct storage *storage, const char *datasource, const char *task_id, struct error *err)
{
    struct buffer subpath = task_subpath(datasource, task_id);
    bool ok = check_writable(storage, err) && storage->backend->remove(storage, subpath.data, err);
    buffer_free(&subpath);
    return ok;
}

/* Release 0.1 repeated the prefix, and a task of its may be cleaned up after an upgrade. */
bool storage_remove_task(struct storage *storage, const char *datasource, const char *task_id, struct error *err)
{
    const char *name = without_prefix(task_id);
    if (!remove_folder(storage, datasource, name, err))
        return false;
    return name == task_id || remove_folder(storage, datasource, task_id, err);
}

bool storage_put_report(struct storage *storage, const char *datasource, const char *task_id, const char *json,
                        struct error *err)
{
    struct buffer subpath = {0};
    buffer_add_text(&subpath, OWN_FOLDER "/reports/");
    add_name(&subpath, datasource);
    buffer_add_char(&subpath, '/');
    add_name(&subpath, task_id);
    buffer_add_text(&subpath, ".json");
    bool ok = check_writable(storage, err) && storage->backend->put(storage, subpath.data, json, err);
    buffer_free(&subpath);
    return ok;
}
