#include "coordinator/daemon/api/routes.h"
#include "coordinator/daemon/api/page.h"
#include "coordinator/daemon/api/protocol.h"

#include <openssl/crypto.h>
#include <string.h>
#include <strings.h>

#define JSON_TYPE "application/json"
#define METRICS_TYPE "text/plain; version=0.0.4; charset=utf-8"
#define CONTENT_SECURITY_POLICY                                                                                        \
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self'; base-uri 'none'; "   \
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

enum {
    STREAM_BLOCK_BYTES = 64 * 1024,
    FROZEN_MS = 5 * 60 * 1000, /* the main thread publishes every second, unless it is planning */
};

struct reply {
    unsigned status;
    const char *content_type;
    struct MHD_Response *response; /* NULL if memory ran out */
};

/* A view on its way to the socket. */
struct view_stream {
    const struct plan *plan;
    const struct history *history;
    struct health health;
    struct arena arena; /* the query's strings */
    struct view *view;
    struct buffer piece;
    size_t sent;
};

static struct reply reply_with(unsigned status, const char *content_type, struct buffer *body)
{
    size_t size = body->size;
    return (struct reply){status, content_type,
                          MHD_create_response_from_buffer_with_free_callback(size, buffer_take(body), mem_free)};
}

static struct reply refuse(unsigned status, const struct error *err)
{
    struct buffer body = {0};
    protocol_write_error(&body, err);
    return reply_with(status, JSON_TYPE, &body);
}

static struct reply refuse_asking_for(unsigned status, const char *header, const char *value, const struct error *err)
{
    struct reply reply = refuse(status, err);
    if (reply.response != NULL)
        MHD_add_response_header(reply.response, header, value);
    return reply;
}

static ssize_t read_stream(void *context, uint64_t position, char *out, size_t room)
{
    (void)position;
    struct view_stream *stream = context;
    if (stream->sent == stream->piece.size) {
        stream->sent = 0;
        buffer_set_size(&stream->piece, 0);
        if (!view_read(stream->view, &stream->piece))
            return view_has_failed(stream->view, &(struct error){0}) ? MHD_CONTENT_READER_END_WITH_ERROR
                                                                     : MHD_CONTENT_READER_END_OF_STREAM;
    }
    size_t count = MIN_OF(room, stream->piece.size - stream->sent);
    memcpy(out, stream->piece.data + stream->sent, count);
    stream->sent += count;
    return (ssize_t)count;
}

static void free_stream(void *context)
{
    struct view_stream *stream = context;
    view_close(stream->view);
    plan_release(stream->plan);
    history_release(stream->history);
    arena_free(&stream->arena);
    buffer_free(&stream->piece);
    mem_free(stream);
}

static struct reply stream_view(const struct published *published, struct view_query query)
{
    struct view_stream *stream = mem_alloc(1, sizeof *stream);
    stream->plan = plan_retain(published->plan);
    stream->history = history_retain(published->history);
    stream->health = published->health;
    query.datasource = arena_strdup(&stream->arena, query.datasource);
    query.task_id = arena_strdup(&stream->arena, query.task_id);

    struct error err = {0};
    struct view_source source = {
        .plan = stream->plan, .history = stream->history, .archive = published->archive, .health = &stream->health};
    stream->view = view_open(&source, &query, &err);
    if (stream->view == NULL) {
        free_stream(stream);
        return refuse(err.kind == ERROR_NOT_FOUND ? MHD_HTTP_NOT_FOUND : MHD_HTTP_SERVICE_UNAVAILABLE, &err);
    }
    struct MHD_Response *response =
        MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, STREAM_BLOCK_BYTES, read_stream, stream, free_stream);
    if (response == NULL)
        free_stream(stream);
    return (struct reply){MHD_HTTP_OK, JSON_TYPE, response};
}

static const char *find_parameter(void *connection, const char *name)
{
    const char *value = NULL;
    if (MHD_lookup_connection_value_n(connection, MHD_GET_ARGUMENT_KIND, name, strlen(name), &value, NULL) == MHD_NO)
        return NULL;
    return value != NULL ? value : "";
}

static struct reply answer_view(struct MHD_Connection *connection, const char *path, const struct published *published)
{
    struct error err = {0};
    struct view_query query;
    if (!protocol_parse_url(path, &(struct parameters){find_parameter, connection}, &query, &err))
        return refuse(err.kind == ERROR_NOT_FOUND ? MHD_HTTP_NOT_FOUND : MHD_HTTP_BAD_REQUEST, &err);
    if (published->plan != NULL)
        return stream_view(published, query);

    const struct link *catalog = &published->health.links[LINK_CATALOG];
    if (catalog->state == LINK_DOWN)
        err = catalog->error;
    else
        error_fill(&err, ERROR_UNAVAILABLE, "the first load is under way");
    err.kind = ERROR_UNAVAILABLE;
    error_add_prefix(&err, "tampd has not loaded the segments yet");
    return refuse_asking_for(MHD_HTTP_SERVICE_UNAVAILABLE, MHD_HTTP_HEADER_RETRY_AFTER, "1", &err);
}

static struct reply answer_health(const struct published *published)
{
    bool has_plan = published->plan != NULL;
    struct buffer body = {0};
    struct json_writer json = {.out = &body};
    json_open_object(&json, NULL);
    health_write(&json, &published->health, has_plan, false);
    json_close_object(&json);
    buffer_add_char(&body, '\n');
    return reply_with(health_is_good(&published->health, has_plan) ? MHD_HTTP_OK : MHD_HTTP_SERVICE_UNAVAILABLE,
                      JSON_TYPE, &body);
}

/* Whether a restart could help, which it can't while a server is away. */
static struct reply answer_liveness(const struct published *published)
{
    int64_t published_at = published->health.published_at;
    bool is_alive = published_at == 0 || clock_monotonic_ms() - published_at < FROZEN_MS;
    struct buffer body = {0};
    buffer_printf(&body, "{\"status\":\"%s\"}\n", is_alive ? "alive" : "frozen");
    return reply_with(is_alive ? MHD_HTTP_OK : MHD_HTTP_SERVICE_UNAVAILABLE, JSON_TYPE, &body);
}

static struct reply answer_metrics(const struct published *published)
{
    struct buffer body = {0};
    metrics_write(&body, published->plan, &published->health, published->counters, clock_now_ms());
    return reply_with(MHD_HTTP_OK, METRICS_TYPE, &body);
}

static const struct page_file *find_page_file(const char *path)
{
    const char *name = text_equal(path, "/") ? "/index.html" : path;
    for (const struct page_file *file = page_files; file->path != NULL; file++)
        if (text_equal(file->path, name))
            return file;
    return NULL;
}

static struct reply answer_page(const struct page_file *file)
{
    struct buffer body = {0};
    buffer_add(&body, file->bytes, file->size);
    return reply_with(MHD_HTTP_OK, file->content_type, &body);
}

/* Digests are compared, so that the time taken tells nothing about the token, not even its length. */
static bool is_authorized(struct MHD_Connection *connection, const struct digest *token)
{
    if (token->hex[0] == '\0')
        return true;
    static const char scheme[] = "Bearer ";
    const char *header = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_AUTHORIZATION);
    if (header == NULL || strncasecmp(header, scheme, strlen(scheme)) != 0)
        return false;
    const char *given = header + strlen(scheme);
    given += strspn(given, " ");
    struct digest digest = text_sha256(given, strlen(given));
    return CRYPTO_memcmp(digest.hex, token->hex, sizeof digest.hex) == 0;
}

static void add_identity(struct MHD_Response *response, const struct config *config)
{
    struct identity identity = protocol_identity(config);
    /* A client takes this header as the sign of a tampd, so one that has no config file sends it too. */
    struct digest of_config = config->file != NULL ? identity.config : text_sha256("", 0);
    MHD_add_response_header(response, PROTOCOL_CONFIG_HEADER, of_config.hex);
    if (identity.database.hex[0] != '\0')
        MHD_add_response_header(response, PROTOCOL_DATABASE_HEADER, identity.database.hex);
}

static struct reply route(struct MHD_Connection *connection, const char *method, const char *path,
                          const struct digest *token, const struct published *published)
{
    struct error err = {0};
    if (!text_equal(method, MHD_HTTP_METHOD_GET) && !text_equal(method, MHD_HTTP_METHOD_HEAD)) {
        error_fill(&err, ERROR_UNSUPPORTED, "this API is read-only");
        error_add_hint(&err, "tampctl changes things, through the database");
        return refuse_asking_for(MHD_HTTP_METHOD_NOT_ALLOWED, MHD_HTTP_HEADER_ALLOW, "GET, HEAD", &err);
    }

    /* None of these holds any data. The page must load in order to ask for the token, and probes have none. */
    const struct page_file *file = find_page_file(path);
    if (file != NULL)
        return answer_page(file);
    if (text_equal(path, "/healthz"))
        return answer_health(published);
    if (text_equal(path, "/livez"))
        return answer_liveness(published);

    if (!is_authorized(connection, token)) {
        error_fill(&err, ERROR_DENIED, "the bearer token is missing or wrong");
        error_add_hint(&err, "send \"Authorization: Bearer TOKEN\", with the contents of api.tokenFile");
        return refuse_asking_for(MHD_HTTP_UNAUTHORIZED, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer", &err);
    }
    if (text_equal(path, "/metrics"))
        return answer_metrics(published);
    struct reply reply = answer_view(connection, path, published);
    if (reply.response != NULL && published->plan != NULL)
        add_identity(reply.response, published->plan->input.config);
    return reply;
}

enum MHD_Result routes_answer(struct MHD_Connection *connection, const char *method, const char *path,
                              const struct digest *token, const struct published *published)
{
    struct reply reply = route(connection, method, path, token, published);
    if (reply.response == NULL)
        return MHD_NO;
    MHD_add_response_header(reply.response, MHD_HTTP_HEADER_CONTENT_TYPE, reply.content_type);
    MHD_add_response_header(reply.response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
    MHD_add_response_header(reply.response, "Content-Security-Policy", CONTENT_SECURITY_POLICY);
    MHD_add_response_header(reply.response, "X-Content-Type-Options", "nosniff");
    enum MHD_Result queued = MHD_queue_response(connection, reply.status, reply.response);
    MHD_destroy_response(reply.response);
    return queued;
}
