#include "common/http.h"

#include "common/clock.h"
#include "common/fault.h"
#include "common/text.h"
#include "common/url.h"

#include <curl/curl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

enum {
    CONNECT_TIMEOUT_MS = 10000,
    DEFAULT_MAX_REPLY_BYTES = 1024 * 1024,
    MAX_HEADER_BYTES = 256 * 1024,
    MAX_RETRY_AFTER_SECONDS = 3600,
};

struct http_client {
    CURL *curl;
    char *ca_file;
};

/* One call, as libcurl's callbacks see it. */
struct transfer {
    CURL *curl;
    const struct http_request *request;
    struct http_reply *reply;
    struct error *err;
    bool refused; /* a callback stopped the call, and has set `err` */
    char detail[CURL_ERROR_SIZE];
};

static void start_library(void)
{
    curl_global_init(CURL_GLOBAL_DEFAULT);
}

struct http_client *http_client_new(const char *ca_file)
{
    static pthread_once_t started = PTHREAD_ONCE_INIT;
    pthread_once(&started, start_library);
    struct http_client *client = mem_alloc(1, sizeof *client);
    client->curl = curl_easy_init();
    if (client->curl == NULL)
        abort(); /* out of memory */
    client->ca_file = mem_strdup(ca_file);
    return client;
}

void http_client_free(struct http_client *client)
{
    if (client == NULL)
        return;
    curl_easy_cleanup(client->curl);
    mem_free(client->ca_file);
    mem_free(client);
}

static int status_of(CURL *curl)
{
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    return (int)status;
}

static bool take_body(struct transfer *transfer, const char *bytes, size_t size)
{
    const struct http_request *request = transfer->request;
    if (request->sink != NULL && status_of(transfer->curl) / 100 == 2)
        return request->sink(request->sink_context, bytes, size, transfer->err);
    int64_t limit = request->max_reply_bytes > 0 ? request->max_reply_bytes : DEFAULT_MAX_REPLY_BYTES;
    if (transfer->reply->body.size + size > (uint64_t)limit)
        return error_set(transfer->err, ERROR_LIMIT, "the reply is over the limit of %s", text_bytes(limit).text);
    buffer_add(&transfer->reply->body, bytes, size);
    return true;
}

static size_t on_body(char *bytes, size_t size, size_t count, void *context)
{
    struct transfer *transfer = context;
    transfer->refused = !take_body(transfer, bytes, size * count);
    return transfer->refused ? 0 : size * count;
}

/* Keeps each header as a string of its own. */
static size_t on_header(char *line, size_t size, size_t count, void *context)
{
    struct transfer *transfer = context;
    struct buffer *headers = &transfer->reply->headers;
    size_t length = strnlen(line, size * count);
    while (length > 0 && strchr(" \t\r\n", line[length - 1]) != NULL)
        length--;
    if (headers->size + length > MAX_HEADER_BYTES) {
        error_set(transfer->err, ERROR_LIMIT, "the reply's headers are over %s", text_bytes(MAX_HEADER_BYTES).text);
        transfer->refused = true;
        return 0;
    }
    buffer_add(headers, line, length);
    buffer_add_char(headers, '\0');
    return size * count;
}

static void set_connection(const struct http_client *client, const struct http_request *request, const struct url *url)
{
    CURL *curl = client->curl;
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, (long)CONNECT_TIMEOUT_MS);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)request->timeout_ms);
    /* libcurl repeats a request only on a connection that it has reused. */
    curl_easy_setopt(curl, CURLOPT_FRESH_CONNECT, (long)request->at_most_once);
    if (request->stall_ms > 0) {
        curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
        curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, (long)MAX_OF(request->stall_ms / SECOND_MS, 1));
    }
    if (url->loopback || request->no_proxy)
        curl_easy_setopt(curl, CURLOPT_PROXY, "");
    if (client->ca_file != NULL) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, client->ca_file);
        curl_easy_setopt(curl, CURLOPT_CAPATH, (const char *)NULL);
    }
}

/* Returns the list of headers, which must outlive the call. */
static struct curl_slist *set_request(CURL *curl, const struct http_request *request)
{
    curl_easy_setopt(curl, CURLOPT_URL, request->url);
    curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "tamp/" PACKAGE_VERSION);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(curl, CURLOPT_NOBODY, (long)text_equal(request->method, "HEAD"));
    if (request->body != NULL || text_equal(request->method, "POST") || text_equal(request->method, "PUT")) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body_size);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request->body != NULL ? request->body : "");
    }
    if (request->user != NULL) {
        curl_easy_setopt(curl, CURLOPT_USERNAME, request->user);
        curl_easy_setopt(curl, CURLOPT_PASSWORD, request->password != NULL ? request->password : "");
    }
    /* A name with no value keeps libcurl from adding that header on its own. */
    struct curl_slist *headers = curl_slist_append(curl_slist_append(NULL, "Expect:"), "Content-Type:");
    for (size_t i = 0; i < request->header_count; i++)
        headers = curl_slist_append(headers, request->headers[i]);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    return headers;
}

static bool explain_failure(const struct transfer *transfer, CURLcode code)
{
    if (transfer->refused)
        return false;
    bool untrusted = code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE;
    transfer->reply->never_sent = untrusted || code == CURLE_COULDNT_CONNECT || code == CURLE_SSL_CONNECT_ERROR ||
                                  code == CURLE_COULDNT_RESOLVE_HOST || code == CURLE_COULDNT_RESOLVE_PROXY;
    error_set(transfer->err, untrusted ? ERROR_CONFIG : ERROR_UNAVAILABLE, "%s",
              transfer->detail[0] != '\0' ? transfer->detail : curl_easy_strerror(code));
    if (untrusted)
        error_hint(transfer->err, "set caFile to the certificate of the authority that signed the server's");
    return false;
}

static bool perform(struct http_client *client, const struct url *url, struct transfer *transfer)
{
    CURL *curl = client->curl;
    set_connection(client, transfer->request, url);
    struct curl_slist *headers = set_request(curl, transfer->request);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, transfer->detail);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, transfer);

    CURLcode code = curl_easy_perform(curl);
    curl_off_t retry_after_seconds = 0;
    curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &retry_after_seconds);
    transfer->reply->retry_after_ms = MIN_OF(MAX_OF(retry_after_seconds, 0), MAX_RETRY_AFTER_SECONDS) * SECOND_MS;
    transfer->reply->status = code == CURLE_OK ? status_of(curl) : 0;
    curl_easy_reset(curl);
    curl_slist_free_all(headers);
    return code == CURLE_OK || explain_failure(transfer, code);
}

bool http_send(struct http_client *client, const struct http_request *request, struct http_reply *reply,
               struct error *err)
{
    char point[32];
    snprintf(point, sizeof point, "http.%s", request->method);
    struct arena scratch = {0};
    struct url url;
    bool ok = url_parse(request->url, &scratch, &url, err) && fault_point(point, ERROR_UNAVAILABLE, err);
    *reply = (struct http_reply){.never_sent = !ok};

    struct transfer transfer = {.curl = client->curl, .request = request, .reply = reply, .err = err};
    ok = ok && perform(client, &url, &transfer) && fault_point("http.reply", ERROR_UNAVAILABLE, err);
    if (!ok)
        reply->status = 0;
    arena_free(&scratch);
    return ok;
}

const char *http_reply_header(const struct http_reply *reply, const char *name)
{
    size_t length = strlen(name);
    for (size_t at = 0; at < reply->headers.size; at += strlen(reply->headers.data + at) + 1) {
        const char *line = reply->headers.data + at;
        if (strncasecmp(line, name, length) == 0 && line[length] == ':')
            return line + length + 1 + strspn(line + length + 1, " \t");
    }
    return NULL;
}

void http_reply_free(struct http_reply *reply)
{
    buffer_free(&reply->body);
    buffer_free(&reply->headers);
}
