#include "compactor/storage/s3/s3_client.h"

#include "common/clock.h"
#include "common/random.h"
#include "compactor/storage/s3/s3_credential_cache.h"
#include "compactor/storage/s3/s3_endpoint.h"
#include "compactor/storage/s3/s3_xml.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

#define DEFAULT_PART_BYTES (INT64_C(64) << 20)
#define MIN_PART_BYTES (INT64_C(5) << 20)
#define MAX_PART_BYTES (INT64_C(5) << 30)
#define DEFAULT_TIMEOUT_MS MINUTE_MS

enum {
    MAX_ATTEMPTS = 5,
    FIRST_RETRY_MS = 200,
    MAX_RETRY_MS = 10000,
    MAX_REPLY_BYTES = 8 * 1024 * 1024, /* a page of 1,000 of the longest keys */
};

struct s3_client {
    struct storage_options options;
    struct arena arena;
    struct s3_endpoint endpoint;
    struct s3_credential_cache *credentials;

    pthread_mutex_t mutex; /* guards the rest */
    struct s3_encryption strongest_read;
    struct {
        struct http_client **items;
        size_t count;
        size_t capacity;
    } idle; /* they keep their connections open */
};

static bool check_options(struct s3_client *client, struct error *err)
{
    const struct storage_options *options = &client->options;
    if (options->bucket == NULL || !s3_is_plain_name(options->bucket))
        return error_set(err, ERROR_CONFIG, "deepStorage of type s3 needs a bucket: a name such as druid-segments");
    if (options->part_size_bytes < MIN_PART_BYTES || options->part_size_bytes > MAX_PART_BYTES)
        return error_set(err, ERROR_CONFIG, "deepStorage.partSize must be from 5 MiB to 5 GiB, as S3 demands");
    return s3_endpoint_parse(options, &client->arena, &client->endpoint, err) &&
           s3_encryption_check(options, client->endpoint.is_private, err);
}

struct s3_client *s3_client_new(const struct storage_options *options, struct error *err)
{
    struct s3_client *client = mem_alloc(1, sizeof *client);
    pthread_mutex_init(&client->mutex, NULL);
    client->options = *options;
    if (options->part_size_bytes == 0)
        client->options.part_size_bytes = DEFAULT_PART_BYTES;
    if (options->timeout_ms <= 0)
        client->options.timeout_ms = DEFAULT_TIMEOUT_MS;
    /* The profile's region is read once, so that S3 and STS agree on it. */
    client->options.region = s3_region(options, &client->arena);
    client->credentials = s3_credential_cache_new(&client->options);
    if (check_options(client, err))
        return client;
    s3_client_free(client);
    return NULL;
}

void s3_client_free(struct s3_client *client)
{
    if (client == NULL)
        return;
    for (size_t i = 0; i < client->idle.count; i++)
        http_client_free(client->idle.items[i]);
    mem_free(client->idle.items);
    s3_credential_cache_free(client->credentials);
    arena_free(&client->arena);
    pthread_mutex_destroy(&client->mutex);
    mem_free(client);
}

int64_t s3_client_part_bytes(const struct s3_client *client)
{
    return client->options.part_size_bytes;
}

struct s3_credential_cache *s3_client_credentials(const struct s3_client *client)
{
    return client->credentials;
}

struct s3_encryption s3_client_strongest_read(struct s3_client *client)
{
    pthread_mutex_lock(&client->mutex);
    struct s3_encryption strongest = client->strongest_read;
    pthread_mutex_unlock(&client->mutex);
    return strongest;
}

static void note_read(struct s3_client *client, const struct http_reply *reply)
{
    struct s3_encryption encryption = s3_encryption_of_reply(reply);
    pthread_mutex_lock(&client->mutex);
    if (encryption.protection > client->strongest_read.protection)
        client->strongest_read = encryption;
    pthread_mutex_unlock(&client->mutex);
}

/* One request, through all its attempts. */
struct s3_call {
    struct s3_client *client;
    const struct s3_request *request;
    struct arena arena;
    struct s3_signable signable;
    const char *url;
    bool has_inherited_credentials;
    bool has_stale_credentials;
};

static bool sign(struct s3_call *call, struct s3_headers *headers, struct error *err)
{
    struct s3_credentials credentials;
    if (!s3_credential_cache_get(call->client->credentials, &call->arena, &credentials,
                                 &call->has_inherited_credentials, err))
        return false;
    call->signable.now_ms = clock_now_ms();
    s3_sign(&call->signable, &credentials, &call->arena, headers);
    return true;
}

static bool send_signed(struct s3_call *call, const struct s3_headers *headers, struct http_reply *reply,
                        struct error *err)
{
    struct s3_client *client = call->client;
    const struct s3_request *request = call->request;
    pthread_mutex_lock(&client->mutex);
    struct http_client *http =
        client->idle.count > 0 ? client->idle.items[--client->idle.count] : http_client_new(client->options.ca_file);
    pthread_mutex_unlock(&client->mutex);

    struct http_request message = {
        .method = request->method,
        .url = call->url,
        .headers = headers->lines,
        .header_count = headers->count,
        .body = request->body,
        .body_size = request->body_size,
        /* Moving an object takes as long as it takes, provided that it moves. */
        .timeout_ms = request->access == S3_ACCESS_NONE ? client->options.timeout_ms : 0,
        .stall_ms = client->options.timeout_ms,
        .max_reply_bytes = MAX_REPLY_BYTES,
        .sink = request->sink,
        .sink_context = request->sink_context,
    };
    bool ok = http_send(http, &message, reply, err);

    pthread_mutex_lock(&client->mutex);
    *LIST_PUSH(&client->idle) = http;
    pthread_mutex_unlock(&client->mutex);
    return ok;
}

static bool says_expired(const char *code)
{
    return text_equal(code, "ExpiredToken") || text_equal(code, "TokenRefreshRequired");
}

static enum error_kind kind_of_refusal(int status, const char *code)
{
    static const char *const passing[] = {"RequestTimeout", "OperationAborted",     "InternalError",
                                          "SlowDown",       "RequestLimitExceeded", "TooManyRequestsException"};
    /* KMS throttles with status 400, and S3 passes that on under several codes. */
    if ((status >= 500 && status != 501) || status == 429 || strstr(code, "Throttl") != NULL ||
        text_find(code, passing, COUNT_OF(passing)) >= 0)
        return ERROR_UNAVAILABLE;
    if (status == 401 || status == 403 || says_expired(code) || text_equal(code, "InvalidToken"))
        return ERROR_DENIED;
    if (status / 100 == 3 || text_equal(code, "NoSuchBucket") || text_equal(code, "AuthorizationHeaderMalformed"))
        return ERROR_CONFIG;
    return status == 404 ? ERROR_NOT_FOUND : ERROR_FAILED;
}

static bool check_reply(struct s3_call *call, const struct http_reply *reply, struct error *err)
{
    const struct xml_element *root = NULL;
    if (reply->body.size > 0)
        s3_xml_parse(&reply->body, &call->arena, &root);
    /* Completing an upload answers 200 at once, and may report a failure afterwards. */
    if (reply->status / 100 == 2 && !s3_xml_is(root, "Error"))
        return true;
    const struct xml_element *refusal = s3_xml_is(root, "Error") ? root : s3_xml_child(root, "Error");
    const char *code = s3_xml_text(refusal, "Code");
    const char *message = s3_xml_text(refusal, "Message");
    const char *region = http_reply_header(reply, "x-amz-bucket-region");
    error_fill(err, kind_of_refusal(reply->status, code), "HTTP %d%s%s%s%s", reply->status, *code ? " " : "", code,
               *message ? ": " : "", message);
    snprintf(err->code, sizeof err->code, "%s", code);

    /* Credentials from an earlier task may have been replaced since. Either way, new ones get one try. */
    bool may_be_stale = says_expired(code) || (err->kind == ERROR_DENIED && call->has_inherited_credentials);
    call->has_stale_credentials = may_be_stale && !call->has_stale_credentials;
    if (may_be_stale)
        s3_credential_cache_forget(call->client->credentials);

    if (err->kind == ERROR_CONFIG && region != NULL)
        error_add_hint(err, "the bucket is in the region %s: set deepStorage.region", region);
    else if (err->kind == ERROR_CONFIG)
        error_add_hint(err, "check the bucket, region, endpoint and pathStyle of deepStorage");
    else if (err->kind == ERROR_DENIED)
        error_add_hint(err, "check the credentials, the clock, and the permissions that docs/deep-storage.md lists");
    return false;
}

static bool attempt(struct s3_call *call, struct http_reply *reply, struct error *err)
{
    const struct s3_request *request = call->request;
    struct s3_headers headers = {0};
    if (request->access == S3_ACCESS_CREATE && !call->client->options.disable_acl)
        s3_headers_add(&headers, &call->arena, "x-amz-acl", "bucket-owner-full-control");
    if (!s3_encryption_add_headers(&call->client->options, request->access, &call->arena, &headers, err) ||
        (request->restart != NULL && !request->restart(request->sink_context, err)) || !sign(call, &headers, err)) {
        call->has_stale_credentials = false;
        return false;
    }
    return send_signed(call, &headers, reply, err) && check_reply(call, reply, err);
}

static const char *encode_query(const struct s3_request *request, struct arena *arena)
{
    struct buffer query = {0};
    for (size_t i = 0; i < COUNT_OF(request->query); i += 2) {
        if (request->query[i + 1] == NULL)
            continue;
        buffer_printf(&query, "%s%s=", query.size == 0 ? "" : "&", request->query[i]);
        text_add_url_encoded(&query, request->query[i + 1], "");
    }
    const char *text = arena_strdup(arena, buffer_text(&query));
    buffer_free(&query);
    return text;
}

static void prepare(struct s3_call *call)
{
    const struct s3_request *request = call->request;
    const struct s3_endpoint *endpoint = &call->client->endpoint;
    struct s3_address address =
        s3_endpoint_address(endpoint, request->location.bucket, request->location.key, &call->arena);
    const char *query = encode_query(request, &call->arena);
    call->url = arena_printf(&call->arena, "%s://%s%s%s%s", endpoint->scheme, address.host, address.path,
                             *query == '\0' ? "" : "?", query);
    call->signable = (struct s3_signable){
        .method = request->method,
        .host = address.host,
        .path = address.path,
        .query = query,
        .body_digest = text_sha256(request->body == NULL ? "" : request->body, request->body_size),
        .region = endpoint->region,
    };
}

bool s3_send(struct s3_client *client, const struct s3_request *request, struct http_reply *reply, struct error *err)
{
    struct s3_call call = {.client = client, .request = request};
    prepare(&call);
    struct http_reply last = {0};
    bool ok = attempt(&call, &last, err);
    for (unsigned failures = 1;
         !ok && failures < MAX_ATTEMPTS && (err->kind == ERROR_UNAVAILABLE || call.has_stale_credentials); failures++) {
        struct random random = random_from_system();
        int64_t wait_ms = random_backoff_ms(&random, failures, FIRST_RETRY_MS, MAX_RETRY_MS);
        clock_sleep_ms(MAX_OF(wait_ms, MIN_OF(last.retry_after_ms, MAX_RETRY_MS)));
        http_reply_free(&last);
        ok = attempt(&call, &last, err);
    }
    arena_free(&call.arena);
    if (ok && (text_equal(request->method, "GET") || text_equal(request->method, "HEAD")))
        note_read(client, &last);
    if (reply != NULL)
        *reply = last;
    else
        http_reply_free(&last);
    return ok || error_wrap(err, "%s s3://%s/%s", request->method, request->location.bucket, request->location.key);
}
