#include "compactor/storage/location.h"

#include "common/arena.h"
#include "common/text.h"
#include "segment/hold.h"

#include <ctype.h>
#include <string.h>

struct storage_root {
    enum storage_type type; /* STORAGE_NONE if it can't be told */
    const char *bucket;
    const char *path; /* the directory or base key, from plain_path(); NULL if it can't be told */
};

/* Each part behind one slash, without those that are empty or a dot. */
static const char *plain_path(const char *path, struct arena *arena)
{
    char *plain = arena_alloc(arena, strlen(path) + 2, 1);
    char *end = plain;
    for (const char *part = path; *part != '\0'; part += strspn(part, "/")) {
        size_t length = strcspn(part, "/");
        if (length > 0 && !(length == 1 && *part == '.')) {
            *end++ = '/';
            end = mempcpy(end, part, length);
        }
        part += length;
    }
    return plain;
}

/* Druid's folder for an interval, as in 2024-01-01T00:00:00.000Z_2024-01-02T00:00:00.000Z, or one of tamp's tasks. */
static bool begins_segment_folder(const char *rest)
{
    size_t length = strcspn(rest, "/");
    bool is_interval = (isdigit((unsigned char)*rest) || *rest == '-') && memchr(rest, '_', length) != NULL;
    return is_interval || text_starts_with(rest, "tamp_");
}

/* As segments lie that were copied into place: an index, no more than two folders down. */
static bool is_near_index(const char *rest)
{
    size_t folders = 0;
    for (const char *slash = strchr(rest, '/'); slash != NULL; slash = strchr(slash + 1, '/'))
        folders++;
    return folders <= 2 && (text_ends_with(rest, "/index") || text_ends_with(rest, "/index.zip"));
}

/* A segment lies below <root>/<datasource>/. That name may also occur elsewhere in a path, so what follows it must look
 * like a segment's place. */
static const char *root_of_path(const char *path, const char *datasource, struct arena *arena)
{
    const char *plain = plain_path(path, arena);
    const char *folder = arena_printf(arena, "/%s/", datasource);
    const char *last = NULL;
    for (const char *at = strstr(plain, folder); at != NULL; at = strstr(at + 1, folder)) {
        if (begins_segment_folder(at + strlen(folder)))
            return arena_strndup(arena, plain, (size_t)(at - plain));
        last = at;
    }
    return last != NULL && is_near_index(last + strlen(folder)) ? arena_strndup(arena, plain, (size_t)(last - plain))
                                                                : NULL;
}

/* tamp declines other kinds of storage, and so has no opinion on them. */
static struct storage_root root_of_load_spec(const struct json *load_spec, const char *datasource, struct arena *arena)
{
    const char *type = json_get_string(load_spec, "type", "");
    if (text_equal(type, "local"))
        return (struct storage_root){STORAGE_LOCAL, NULL,
                                     root_of_path(json_get_string(load_spec, "path", ""), datasource, arena)};
    if (text_equal(type, "s3_zip"))
        return (struct storage_root){STORAGE_S3, json_get_string(load_spec, "bucket", ""),
                                     root_of_path(json_get_string(load_spec, "key", ""), datasource, arena)};
    return (struct storage_root){STORAGE_NONE, NULL, NULL};
}

static struct storage_root root_of_options(const struct storage_options *options, struct arena *arena)
{
    if (options->type == STORAGE_LOCAL)
        return (struct storage_root){STORAGE_LOCAL, NULL, plain_path(options->directory, arena)};
    return (struct storage_root){options->type, options->bucket,
                                 plain_path(options->base_key != NULL ? options->base_key : "", arena)};
}

static bool are_one_folder(const char *a, const char *b)
{
    char *real_a = realpath(a, NULL), *real_b = realpath(b, NULL);
    bool same = real_a != NULL && text_equal(real_a, real_b);
    mem_free(real_a);
    mem_free(real_b);
    return same;
}

static bool is_configured(const struct location_query *query, struct storage_root configured, struct storage_root root)
{
    if (root.type != configured.type || !text_equal(root.bucket, configured.bucket))
        return false;
    if (root.path == NULL || text_equal(root.path, configured.path))
        return true;
    if (root.type != STORAGE_LOCAL)
        return false;
    return query->any_folder || (query->follows_links && are_one_folder(root.path, configured.path));
}

static const char *describe_root(struct storage_root root, struct arena *arena)
{
    if (root.type == STORAGE_S3)
        return arena_printf(arena, "s3://%s%s", root.bucket, root.path != NULL ? root.path : "");
    return root.path == NULL ? "a local folder" : *root.path != '\0' ? root.path : "/";
}

static const char *settings_for(struct storage_root root, struct arena *arena)
{
    if (root.type == STORAGE_LOCAL)
        return root.path == NULL ? "type: local"
                                 : arena_printf(arena, "type: local, directory: %s", describe_root(root, arena));
    if (root.path == NULL || *root.path == '\0')
        return arena_printf(arena, "type: s3, bucket: %s", root.bucket);
    return arena_printf(arena, "type: s3, bucket: %s, baseKey: %s", root.bucket, root.path + 1);
}

bool storage_check_location(const struct location_query *query, struct error *err)
{
    if (query->options->allow_other_location || query->options->type == STORAGE_NONE)
        return true;
    struct arena arena = {0};
    struct storage_root configured = root_of_options(query->options, &arena);
    struct storage_root elsewhere = {STORAGE_NONE, NULL, NULL};
    bool found = false;
    for (const struct json *spec = json_first(query->load_specs); spec != NULL && !found; spec = json_next(spec)) {
        struct storage_root root = root_of_load_spec(spec, query->datasource, &arena);
        if (root.type == STORAGE_NONE)
            continue;
        /* One whose root can't be told speaks against another kind of storage or bucket, and for nothing. */
        if (is_configured(query, configured, root))
            found = root.path != NULL;
        else if (elsewhere.path == NULL)
            elsewhere = root;
    }
    bool ok = found || elsewhere.type == STORAGE_NONE;
    if (!ok) {
        error_hold(err, HOLD_OTHER_STORAGE,
                   "deepStorage is %s, but the segments of %s lie in %s, so Druid may be unable to load the result",
                   describe_root(configured, &arena), query->datasource, describe_root(elsewhere, &arena));
        error_add_hint(err, "did you mean deepStorage: {%s}? If not, set deepStorage.allowOtherLocation",
                       settings_for(elsewhere, &arena));
    }
    arena_free(&arena);
    return ok;
}
