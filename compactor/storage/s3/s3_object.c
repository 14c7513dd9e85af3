#include "compactor/storage/s3/s3_object.h"

#include "common/file.h"
#include "compactor/storage/s3/s3_xml.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* MinIO lists unfinished uploads by their exact key alone. There, an empty object with this after the key tells whoever
 * cleans up which key to ask about. */
#define MARKER_SUFFIX ".uploading"

enum {
    MAX_PARTS = 10000,
    MAX_PAGES = 1000,                 /* of a listing: ends one that a faulty server never would */
    PART_ALIGNMENT_BYTES = 64 * 1024, /* parts are mapped, so each starts a page */
    WRITE_STEP_BYTES = 1024 * 1024,
};

struct download {
    const char *path;
    int fd;
    int64_t max_bytes;
    int64_t size_bytes;
    struct buffer pending; /* libcurl hands over small pieces */
};

static bool download_restart(void *context, struct error *err)
{
    struct download *download = context;
    download->size_bytes = 0;
    buffer_set_size(&download->pending, 0);
    return (ftruncate(download->fd, 0) == 0 && lseek(download->fd, 0, SEEK_SET) == 0) ||
           error_errno(err, "can't write %s", download->path);
}

static bool download_flush(struct download *download, struct error *err)
{
    bool ok = file_write_all(download->fd, download->pending.data, download->pending.size, download->path, err);
    buffer_set_size(&download->pending, 0);
    return ok;
}

static bool download_take(void *context, const void *bytes, size_t size, struct error *err)
{
    struct download *download = context;
    download->size_bytes += (int64_t)size;
    if (download->size_bytes > download->max_bytes)
        return error_set(err, ERROR_LIMIT, "it is larger than the limit of %s", text_bytes(download->max_bytes).text);
    buffer_add(&download->pending, bytes, size);
    return download->pending.size < WRITE_STEP_BYTES || download_flush(download, err);
}

bool s3_download(struct s3_client *client, struct s3_location from, const char *path, int64_t max_bytes,
                 struct error *err)
{
    struct download download = {
        .path = path, .fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666), .max_bytes = max_bytes};
    if (download.fd < 0)
        return error_errno(err, "can't create %s", path);
    struct s3_request request = {
        .method = "GET",
        .location = from,
        .access = S3_ACCESS_USE,
        .sink = download_take,
        .restart = download_restart,
        .sink_context = &download,
    };
    bool ok = s3_send(client, &request, NULL, err) && download_flush(&download, err);
    if (close(download.fd) != 0 && ok)
        ok = error_errno(err, "can't write %s", path);
    buffer_free(&download.pending);
    return ok;
}

bool s3_put(struct s3_client *client, struct s3_location to, const void *bytes, size_t size, struct error *err)
{
    struct s3_request request = {
        .method = "PUT", .location = to, .body = bytes, .body_size = size, .access = S3_ACCESS_CREATE};
    return s3_send(client, &request, NULL, err);
}

static bool remove_object(struct s3_client *client, struct s3_location at, struct error *err)
{
    return s3_send(client, &(struct s3_request){.method = "DELETE", .location = at}, NULL, err) ||
           err->kind == ERROR_NOT_FOUND;
}

/* Gives the first page, in `arena`. */
static bool list_uploads(struct s3_client *client, struct s3_location prefix, struct arena *arena,
                         const struct xml_element **page, struct error *err)
{
    struct s3_request request = {
        .method = "GET", .location = {prefix.bucket, ""}, .query = {"prefix", prefix.key, "uploads", ""}};
    struct http_reply reply;
    bool ok = s3_send(client, &request, &reply, err);
    if (ok && !s3_xml_parse(&reply.body, arena, page))
        ok = error_set(err, ERROR_CORRUPT, "s3://%s/%s: the reply is no list of uploads", prefix.bucket, prefix.key);
    http_reply_free(&reply);
    return ok;
}

static bool abort_listed(struct s3_client *client, struct s3_location prefix, const struct xml_element *page,
                         struct error *err)
{
    for (const struct xml_element *upload = page->first; upload != NULL; upload = upload->next) {
        const char *id = s3_xml_text(upload, "UploadId");
        struct s3_request request = {
            .method = "DELETE",
            .location = {prefix.bucket, s3_xml_text(upload, "Key")},
            .query = {"uploadId", id},
        };
        bool is_ours = *id != '\0' && text_starts_with(request.location.key, prefix.key);
        if (is_ours && !s3_send(client, &request, NULL, err) && err->kind != ERROR_NOT_FOUND)
            return false;
    }
    return true;
}

static bool is_truncated(const struct xml_element *page)
{
    return text_equal(s3_xml_text(page, "IsTruncated"), "true");
}

static bool abort_uploads(struct s3_client *client, struct s3_location prefix, struct error *err)
{
    /* What is aborted is no longer listed, so each round asks for the first page. */
    for (unsigned round = 0; round < MAX_PAGES; round++) {
        struct arena arena = {0};
        const struct xml_element *page = NULL;
        bool ok = list_uploads(client, prefix, &arena, &page, err) && abort_listed(client, prefix, page, err);
        bool has_more = is_truncated(page);
        arena_free(&arena);
        if (!ok || !has_more)
            return ok;
    }
    return error_set(err, ERROR_LIMIT, "s3://%s/%s: the list of uploads does not end", prefix.bucket, prefix.key);
}

struct upload {
    struct s3_client *client;
    struct s3_location to;
    const char *path;
    int fd;
    int64_t size_bytes;
    struct arena arena;
    const char *id;
    struct buffer parts; /* the XML that completes it */
};

/* Sends a stretch of the file as the request's body. */
static bool send_stretch(const struct upload *upload, struct s3_request *request, int64_t offset, int64_t size_bytes,
                         struct http_reply *reply, struct error *err)
{
    size_t size = (size_t)size_bytes;
    void *bytes = size == 0 ? NULL : mmap(NULL, size, PROT_READ, MAP_PRIVATE, upload->fd, offset);
    if (bytes == MAP_FAILED)
        return error_errno(err, "can't map %s", upload->path);
    request->body = bytes;
    request->body_size = size;
    bool ok = s3_send(upload->client, request, reply, err);
    if (bytes != NULL)
        munmap(bytes, size);
    return ok;
}

static bool begin_upload(struct upload *upload, struct error *err)
{
    struct s3_request request = {
        .method = "POST", .location = upload->to, .query = {"uploads", ""}, .access = S3_ACCESS_CREATE};
    struct http_reply reply;
    bool ok = s3_send(upload->client, &request, &reply, err);
    const struct xml_element *root;
    upload->id = s3_xml_parse(&reply.body, &upload->arena, &root) ? s3_xml_text(root, "UploadId") : "";
    http_reply_free(&reply);
    return ok &&
           (*upload->id != '\0' || error_set(err, ERROR_CORRUPT, "S3 gave the upload of %s no id", upload->to.key));
}

static bool send_part(struct upload *upload, unsigned number, int64_t offset, int64_t size_bytes, struct error *err)
{
    const char *number_text = arena_printf(&upload->arena, "%u", number);
    struct s3_request request = {
        .method = "PUT",
        .location = upload->to,
        .query = {"partNumber", number_text, "uploadId", upload->id},
        .access = S3_ACCESS_USE,
    };
    struct http_reply reply = {0};
    bool ok = send_stretch(upload, &request, offset, size_bytes, &reply, err);
    const char *tag = http_reply_header(&reply, "ETag");
    if (ok && (tag == NULL || strpbrk(tag, "<&") != NULL))
        ok = error_set(err, ERROR_CORRUPT, "S3 gave part %u of %s no valid ETag", number, upload->to.key);
    if (ok)
        buffer_printf(&upload->parts, "<Part><PartNumber>%u</PartNumber><ETag>%s</ETag></Part>", number, tag);
    http_reply_free(&reply);
    return ok;
}

/* S3 may have completed the upload on an attempt whose reply was lost or cut short, so the object itself decides. */
static bool complete_upload(struct upload *upload, struct error *err)
{
    const char *body = arena_printf(&upload->arena, "<CompleteMultipartUpload>%s</CompleteMultipartUpload>",
                                    buffer_text(&upload->parts));
    struct s3_request request = {
        .method = "POST",
        .location = upload->to,
        .query = {"uploadId", upload->id},
        .body = body,
        .body_size = strlen(body),
        .access = S3_ACCESS_USE,
    };
    if (!s3_send(upload->client, &request, NULL, err) && err->kind != ERROR_NOT_FOUND)
        return false;
    request = (struct s3_request){.method = "HEAD", .location = upload->to, .access = S3_ACCESS_USE};
    struct http_reply reply;
    bool ok = s3_send(upload->client, &request, &reply, err);
    const char *length = http_reply_header(&reply, "Content-Length");
    int64_t size_bytes;
    if (ok && (length == NULL || !text_to_int64(length, &size_bytes) || size_bytes != upload->size_bytes))
        ok = error_set(err, ERROR_FAILED, "s3://%s/%s has not the size that was sent", upload->to.bucket,
                       upload->to.key);
    http_reply_free(&reply);
    return ok;
}

/* Whether a look at the upload's folder shows that there is one. */
static bool is_listed_by_prefix(struct upload *upload, bool *is_listed, struct error *err)
{
    const char *key = upload->to.key;
    struct s3_location folder = {upload->to.bucket,
                                 arena_strndup(&upload->arena, key, (size_t)(strrchr(key, '/') + 1 - key))};
    const struct xml_element *page;
    if (!list_uploads(upload->client, folder, &upload->arena, &page, err))
        return false;
    *is_listed = s3_xml_child(page, "Upload") != NULL;
    return true;
}

static bool upload_in_parts(struct upload *upload, struct error *err)
{
    int64_t part_bytes = MAX_OF(s3_client_part_bytes(upload->client), upload->size_bytes / MAX_PARTS + 1);
    part_bytes = (part_bytes + PART_ALIGNMENT_BYTES - 1) / PART_ALIGNMENT_BYTES * PART_ALIGNMENT_BYTES;
    if (!begin_upload(upload, err))
        return false;
    bool is_listed;
    if (!is_listed_by_prefix(upload, &is_listed, err))
        return false;
    struct s3_location marker = {upload->to.bucket, arena_printf(&upload->arena, "%s" MARKER_SUFFIX, upload->to.key)};
    if (!is_listed && !s3_put(upload->client, marker, "", 0, err))
        return false;

    unsigned number = 1;
    for (int64_t offset = 0; offset < upload->size_bytes; offset += part_bytes) {
        if (!send_part(upload, number++, offset, MIN_OF(part_bytes, upload->size_bytes - offset), err))
            return false;
    }
    if (!complete_upload(upload, err))
        return false;
    /* A repeated request to begin has begun a second upload. */
    if (!abort_uploads(upload->client, upload->to, err))
        return false;
    return is_listed || remove_object(upload->client, marker, err);
}

bool s3_upload(struct s3_client *client, const char *path, struct s3_location to, struct error *err)
{
    struct upload upload = {.client = client, .to = to, .path = path, .fd = open(path, O_RDONLY | O_CLOEXEC)};
    if (upload.fd < 0)
        return error_errno(err, "can't read %s", path);
    struct stat status;
    bool ok = fstat(upload.fd, &status) == 0 || error_errno(err, "can't read %s", path);
    if (ok) {
        struct s3_request whole = {.method = "PUT", .location = to, .access = S3_ACCESS_CREATE};
        upload.size_bytes = status.st_size;
        ok = upload.size_bytes > s3_client_part_bytes(client)
                 ? upload_in_parts(&upload, err)
                 : send_stretch(&upload, &whole, 0, upload.size_bytes, NULL, err);
    }
    close(upload.fd);
    buffer_free(&upload.parts);
    arena_free(&upload.arena);
    return ok;
}

static bool add_listed(const struct xml_element *page, const char *prefix, struct s3_listing *listing,
                       struct error *err)
{
    if (!s3_xml_is(page, "ListBucketResult"))
        return error_set(err, ERROR_CORRUPT, "the reply is no listing");
    for (const struct xml_element *entry = page->first; entry != NULL; entry = entry->next) {
        if (!s3_xml_is(entry, "Contents"))
            continue;
        struct s3_object *object = LIST_PUSH(listing);
        object->key = s3_xml_text(entry, "Key");
        /* What is listed may be removed next, so the server is not trusted to have kept to the prefix. */
        if (!text_starts_with(object->key, prefix))
            return error_set(err, ERROR_CORRUPT, "the listing holds \"%s\", which was not asked for", object->key);
        if (!text_to_int64(s3_xml_text(entry, "Size"), &object->size_bytes) || object->size_bytes < 0)
            return error_set(err, ERROR_CORRUPT, "the listing gives \"%s\" no size", object->key);
    }
    return true;
}

static bool read_page(const struct buffer *body, const char *prefix, struct s3_listing *listing,
                      const struct xml_element **page, struct error *err)
{
    bool is_whole = s3_xml_parse(body, &listing->arena, page);
    if (!add_listed(*page, prefix, listing, err))
        return false;
    return is_whole || error_set(err, ERROR_CORRUPT, "the listing breaks off");
}

bool s3_list(struct s3_client *client, struct s3_location prefix, size_t max_count, struct s3_listing *listing,
             struct error *err)
{
    const char *token = NULL;
    for (unsigned pages = 0; pages < MAX_PAGES; pages++) {
        struct s3_request request = {
            .method = "GET",
            .location = {prefix.bucket, ""},
            .query = {"continuation-token", token, "list-type", "2", "prefix", prefix.key},
        };
        struct http_reply reply;
        bool ok = s3_send(client, &request, &reply, err);
        const struct xml_element *page = NULL;
        if (ok && !read_page(&reply.body, prefix.key, listing, &page, err))
            ok = error_wrap(err, "s3://%s/%s", prefix.bucket, prefix.key);
        bool has_more = is_truncated(page);
        token = s3_xml_text(page, "NextContinuationToken");
        http_reply_free(&reply);
        if (ok && listing->count > max_count)
            break;
        if (!ok || !has_more)
            return ok;
    }
    return error_set(err, ERROR_LIMIT, "s3://%s/%s holds too many objects", prefix.bucket, prefix.key);
}

void s3_listing_free(struct s3_listing *listing)
{
    mem_free(listing->items);
    arena_free(&listing->arena);
}

bool s3_remove_below(struct s3_client *client, struct s3_location prefix, struct error *err)
{
    struct s3_listing listing = {0};
    bool ok = abort_uploads(client, prefix, err) && s3_list(client, prefix, SIZE_MAX, &listing, err);
    for (size_t i = 0; ok && i < listing.count; i++) {
        const char *key = listing.items[i].key;
        if (text_ends_with(key, MARKER_SUFFIX)) {
            const char *uploaded = arena_strndup(&listing.arena, key, strlen(key) - strlen(MARKER_SUFFIX));
            ok = abort_uploads(client, (struct s3_location){prefix.bucket, uploaded}, err);
        }
        if (ok)
            ok = remove_object(client, (struct s3_location){prefix.bucket, key}, err);
    }
    s3_listing_free(&listing);
    return ok;
}
