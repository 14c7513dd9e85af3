#include "cli/control/daemon_client.h"
#include "common/http.h"
#include "coordinator/daemon/api/protocol.h"

#include <microhttpd.h>
#include <string.h>

/* The daemon answers from memory, so a long silence means that it is frozen. */
#define SILENCE_MS (3 * SECOND_MS)

struct daemon_call {
    struct identity wanted;
    const struct sink *sink;
    struct http_reply reply;
    bool streaming;
    bool sink_failed;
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

static bool header_fits(const struct daemon_call *call, const char *name, const struct digest *wanted)
{
    return wanted->hex[0] == '\0' || text_equal(wanted->hex, http_reply_header(&call->reply, name));
}

/* NULL if it is the daemon that the config means. */
static const char *why_foreign(const struct daemon_call *call)
{
    if (http_reply_header(&call->reply, PROTOCOL_CONFIG_HEADER) == NULL)
        return "is not tampd";
    if (!header_fits(call, PROTOCOL_CONFIG_HEADER, &call->wanted.config))
        return "runs on another config file";
    if (!header_fits(call, PROTOCOL_DATABASE_HEADER, &call->wanted.database))
        return "has other PG* variables";
    return NULL;
}

static bool take_piece(void *context, const void *bytes, size_t size, struct error *err)
{
    struct daemon_call *call = context;
    if (!call->streaming && why_foreign(call) != NULL)
        return error_set(err, ERROR_CONFLICT, "%s", why_foreign(call));
    call->streaming = true;
    call->sink_failed = !call->sink->write(call->sink->context, bytes, size, err);
    return !call->sink_failed;
}

static bool send_request(struct daemon_call *call, const struct api_options *api, const char *url, struct error *err)
{
    /* An unreadable token matters only if a daemon is there to ask for it. */
    struct error unreadable;
    char *token = api->token_file != NULL ? protocol_read_token(api->token_file, &unreadable) : NULL;
    char *authorization = token != NULL ? mem_printf("Authorization: Bearer %s", token) : NULL;
    struct http_request request = {.method = "GET",
                                   .url = url,
                                   .headers = (const char *const[]){authorization},
                                   .header_count = authorization != NULL,
                                   .stall_ms = SILENCE_MS,
                                   .sink = take_piece,
                                   .sink_context = call};
    struct http_client *client = http_client_new(NULL);
    bool whole = http_send(client, &request, &call->reply, err);
    http_client_free(client);
    mem_free(authorization);
    mem_free(token);
    return whole;
}

/* For a reply that brought no document. NULL if it is this daemon's own word on the question. */
static const char *why_unusable(const struct daemon_call *call)
{
    if (call->reply.headers.size == 0)
        return "does not answer";
    if (call->reply.status == MHD_HTTP_UNAUTHORIZED)
        return "wants a token, and api.tokenFile is unset, unreadable or different";
    if (call->reply.status == MHD_HTTP_SERVICE_UNAVAILABLE)
        return "is not ready";
    return why_foreign(call);
}

static enum client_result judge(const struct daemon_call *call, bool whole, const char *address, struct error *err)
{
    if (call->streaming) {
        if (!whole && !call->sink_failed)
            error_add_prefix(err, "the answer from tampd at %s broke off", address);
        return whole ? CLIENT_ANSWERED : CLIENT_FAILED;
    }
    if (call->reply.never_sent)
        return CLIENT_NO_DAEMON;
    const char *why = why_unusable(call);
    if (why == NULL && protocol_read_error(&call->reply.body, err))
        return CLIENT_FAILED;
    error_fill(err, ERROR_UNAVAILABLE, "the server at %s %s", address, why != NULL ? why : "gave a broken answer");
    return CLIENT_UNUSABLE;
}

enum client_result daemon_client_ask(const struct config *config, const struct view_query *query,
                                     const struct sink *sink, struct error *err)
{
    if (config->api.host == NULL)
        return CLIENT_NO_DAEMON;
    struct buffer address = {0}, url = {0};
    add_address(&address, &config->api);
    buffer_printf(&url, "http://%s", buffer_text(&address));
    protocol_add_url(&url, query);

    struct daemon_call call = {.wanted = protocol_identity(config), .sink = sink};
    bool whole = send_request(&call, &config->api, buffer_text(&url), err);
    enum client_result result = judge(&call, whole, buffer_text(&address), err);
    http_reply_free(&call.reply);
    buffer_free(&address);
    buffer_free(&url);
    return result;
}
