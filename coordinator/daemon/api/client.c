#include "coordinator/daemon/api/client.h"
#include "coordinator/daemon/api/protocol.h"

#include <curl/curl.h>
#include <string.h>
#include <strings.h>

/* The daemon answers from memory, so a long silence means that it is frozen. */
#define SILENCE_MS (3 * SECOND_MS)
#define SILENCE_IN_BODY_MS (30 * SECOND_MS)

enum {
    HTTP_OK = 200,
    HTTP_UNAUTHORIZED = 401,
    HTTP_UNAVAILABLE = 503,
    MAX_ERROR_BYTES = 64 * 1024,
};

struct call {
    CURL *curl;
    struct identity wanted, served;
    const struct sink *sink;
    struct error *err;
    int64_t heard_ms;
    bool streaming;
    bool sink_failed;
    struct buffer error_body;
};

static void add_address(struct buffer *out, const struct api_options *api)
{
    const char *host = api->host;
    if (text_equal(host, "0.0.0.0") || host[0] == '\0')
        host = "127.0.0.1";
    else if (text_equal(host, "::"))
        host = "::1";
    buffer_printf(out, strchr(host, ':') != NULL ? "[%s]:%u" : "%s:%u", host, api->port);
}

static void take_digest(const char *line, size_t size, const char *name, struct digest *digest)
{
    size_t value_at = strlen(name) + strlen(": "), digits = sizeof digest->hex - 1;
    if (size >= value_at + digits && strncasecmp(line, name, strlen(name)) == 0)
        memcpy(digest->hex, line + value_at, digits);
}

static size_t on_header(char *line, size_t one, size_t size, void *context)
{
    struct call *call = context;
    take_digest(line, size, PROTOCOL_CONFIG_HEADER, &call->served.config);
    take_digest(line, size, PROTOCOL_DATABASE_HEADER, &call->served.database);
    return one * size;
}

static bool digest_fits(const struct digest *wanted, const struct digest *served)
{
    return wanted->hex[0] == '\0' || text_equal(wanted->hex, served->hex);
}

static bool is_our_daemon(const struct call *call)
{
    return call->served.config.hex[0] != '\0' && digest_fits(&call->wanted.config, &call->served.config) &&
           digest_fits(&call->wanted.database, &call->served.database);
}

static long http_status(const struct call *call)
{
    long status = 0;
    curl_easy_getinfo(call->curl, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

static size_t on_body(char *bytes, size_t one, size_t size, void *context)
{
    struct call *call = context;
    if (http_status(call) != HTTP_OK) {
        buffer_add(&call->error_body, bytes, size);
        return call->error_body.size <= MAX_ERROR_BYTES ? one * size : 0;
    }
    if (!is_our_daemon(call))
        return 0;
    call->streaming = true;
    call->sink_failed = !call->sink->write(call->sink->context, bytes, size, call->err);
    call->heard_ms = clock_monotonic_ms(); /* after the write, which a pager may hold up */
    return call->sink_failed ? 0 : one * size;
}

static int on_progress(void *context, curl_off_t total, curl_off_t done, curl_off_t up_total, curl_off_t up_done)
{
    (void)total, (void)done, (void)up_total, (void)up_done;
    const struct call *call = context;
    return clock_monotonic_ms() - call->heard_ms > (call->streaming ? SILENCE_IN_BODY_MS : SILENCE_MS);
}

static CURLcode perform(struct call *call, const char *url, const char *token)
{
    CURL *curl = call->curl;
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, call);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, call);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, call);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    if (token != NULL) {
        curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, token);
    }
    call->heard_ms = clock_monotonic_ms();
    return curl_easy_perform(curl);
}

static enum client_result unusable(struct call *call, const char *address, const char *why)
{
    error_fill(call->err, ERROR_UNAVAILABLE, "the server at %s %s", address, why);
    return CLIENT_UNUSABLE;
}

static enum client_result judge(struct call *call, CURLcode code, const char *address)
{
    if (call->streaming) {
        if (code != CURLE_OK && !call->sink_failed)
            error_fill(call->err, ERROR_UNAVAILABLE, "the answer from tampd at %s broke off: %s", address,
                       curl_easy_strerror(code));
        return code == CURLE_OK ? CLIENT_ANSWERED : CLIENT_FAILED;
    }
    if (code == CURLE_COULDNT_CONNECT)
        return CLIENT_NO_DAEMON;

    long status = http_status(call);
    if (status == 0)
        return unusable(call, address, "does not answer");
    if (status == HTTP_UNAUTHORIZED)
        return unusable(call, address, "wants the token in its api.tokenFile, which is unreadable here or differs");
    if (status == HTTP_UNAVAILABLE)
        return unusable(call, address, "has not loaded the segments yet");
    if (call->served.config.hex[0] == '\0')
        return unusable(call, address, "is not tampd");
    if (!is_our_daemon(call))
        return unusable(call, address, "runs on another config file or database");
    if (!protocol_read_error(&call->error_body, call->err))
        return unusable(call, address, "gave an answer that can't be read");
    return CLIENT_FAILED;
}

enum client_result client_ask(const struct config *config, const struct view_query *query, const struct sink *sink,
                              struct error *err)
{
    if (config->api.host == NULL)
        return CLIENT_NO_DAEMON;
    struct call call = {.curl = curl_easy_init(), .wanted = protocol_identity(config), .sink = sink, .err = err};
    if (call.curl == NULL) {
        error_fill(err, ERROR_FAILED, "libcurl can't be started");
        return CLIENT_UNUSABLE;
    }

    /* An unreadable token matters only if a daemon is there to ask for it. */
    struct error unreadable;
    char *token = config->api.token_file != NULL ? protocol_read_token(config->api.token_file, &unreadable) : NULL;
    struct buffer address = {0}, url = {0};
    add_address(&address, &config->api);
    buffer_printf(&url, "http://%s", buffer_text(&address));
    protocol_add_url(&url, query);

    enum client_result result = judge(&call, perform(&call, buffer_text(&url), token), buffer_text(&address));
    curl_easy_cleanup(call.curl);
    buffer_free(&call.error_body);
    buffer_free(&address);
    buffer_free(&url);
    free(token);
    return result;
}
