#include "compactor/overlord/link.h"

#include "common/file.h"
#include "common/text.h"
#include "common/url.h"

#include <string.h>

enum {
    MAX_PASSWORD_BYTES = 4096,
    MAX_REDIRECTS = 3,
    LEADER_TRUST_MS = 5000,
    MAX_QUOTED_BYTES = 700,
    OPTIONAL_TIMEOUT_MS = 10000,
    DEFAULT_TIMEOUT_MS = 30000,
};

/* The first line, as an editor may have saved it. */
static bool read_password(struct overlord *overlord, const char *path, struct error *err)
{
    struct buffer file = {0};
    bool ok = file_read(path, MAX_PASSWORD_BYTES, &file, err);
    const char *text = text_skip_bom(buffer_text(&file));
    overlord->password = arena_strndup(&overlord->arena, text, strcspn(text, "\r\n"));
    buffer_free(&file);
    if (ok)
        return true;
    err->kind = ERROR_CONFIG;
    error_add_hint(err, "put the Druid user's password in that file, and let this user read it");
    return error_wrap(err, "overlord.passwordFile");
}

static bool add_endpoints(struct overlord *overlord, const struct overlord_options *options, struct error *err)
{
    struct arena *arena = &overlord->arena;
    if (options->url_count == 0)
        return error_set(err, ERROR_CONFIG, "overlord.urls is empty");
    overlord->endpoints = arena_alloc(arena, options->url_count, sizeof *overlord->endpoints);
    for (size_t i = 0; i < options->url_count; i++) {
        struct url url;
        if (!url_parse(options->urls[i], arena, &url, err))
            return error_wrap(err, "overlord.urls.%zu", i);
        int path_length = (int)strcspn(url.path, "?");
        while (path_length > 0 && url.path[path_length - 1] == '/')
            path_length--;
        overlord->endpoints[overlord->endpoint_count++] = (struct endpoint){
            .base = arena_printf(arena, "%s%.*s", url.origin, path_length, url.path),
            .secure = url.secure,
            .configured = true,
        };
    }
    return true;
}

struct overlord *overlord_open(const struct overlord_options *options, struct error *err)
{
    struct overlord *overlord = mem_alloc(1, sizeof *overlord);
    overlord->client = http_client_new(options->ca_file);
    overlord->timeout_ms = options->timeout_ms > 0 ? options->timeout_ms : DEFAULT_TIMEOUT_MS;
    overlord->cutoff_ms = INT64_MAX;
    overlord->max_reply_bytes = options->max_reply_bytes;
    overlord->retry_after_ms = -1;
    overlord->user = arena_strdup(&overlord->arena, options->user);
    overlord->password = arena_strdup(&overlord->arena, options->password);
    if ((options->password_file == NULL || read_password(overlord, options->password_file, err)) &&
        add_endpoints(overlord, options, err))
        return overlord;
    overlord_close(overlord);
    return NULL;
}

struct overlord *overlord_substitute(overlord_transport *transport, void *context)
{
    struct overlord *overlord = mem_alloc(1, sizeof *overlord);
    *overlord = (struct overlord){.substitute = transport, .substitute_context = context, .retry_after_ms = -1};
    return overlord;
}

void overlord_close(struct overlord *overlord)
{
    if (overlord == NULL)
        return;
    size_t cursor = 0;
    for (void *known; (known = map_next(&overlord->known_tasks, &cursor)) != NULL;)
        mem_free(known);
    map_free(&overlord->known_tasks);
    http_client_free(overlord->client);
    arena_free(&overlord->leader_arena);
    arena_free(&overlord->arena);
    mem_free(overlord);
}

void overlord_set_cutoff(struct overlord *overlord, int64_t cutoff_ms)
{
    overlord->cutoff_ms = cutoff_ms;
}

/* Replaces `*reply`, which holds an earlier one or is zeroed. */
static bool send_to(struct overlord *overlord, const struct endpoint *endpoint, const struct overlord_call *call,
                    int64_t deadline_ms, struct http_reply *reply, struct error *err)
{
    static const char *const headers[] = {"Content-Type: application/json", "X-Druid-Author: tamp"};
    char *url = mem_printf("%s%s", endpoint->base, call->path);
    int64_t left_ms = deadline_ms - clock_monotonic_ms();
    struct http_request request = {
        .method = call->body != NULL ? "POST" : "GET",
        .url = url,
        .headers = headers,
        .header_count = call->body != NULL ? COUNT_OF(headers) : 0,
        .body = call->body,
        .body_size = call->body != NULL ? strlen(call->body) : 0,
        .user = overlord->user,
        .password = overlord->password,
        .timeout_ms = MAX_OF(left_ms, 1),
        .max_reply_bytes = overlord->max_reply_bytes,
        .at_most_once = call->at_most_once,
    };
    http_reply_free(reply);
    bool ok = http_send(overlord->client, &request, reply, err);
    mem_free(url);
    /* To our callers ERROR_CONFIG means that Druid refused the request itself, not that a certificate is wrong. */
    if (!ok && err->kind == ERROR_CONFIG)
        err->kind = ERROR_UNAVAILABLE;
    return ok;
}

static bool is_configured(const struct overlord *overlord, const char *base)
{
    for (size_t i = 0; i < overlord->endpoint_count; i++) {
        if (text_equal(overlord->endpoints[i].base, base))
            return true;
    }
    return false;
}

/* Whether the node, asked who leads, names another than the one to which it redirected. */
static bool disowns(struct overlord *overlord, const struct endpoint *node, const char *origin, int64_t deadline_ms)
{
    struct http_reply reply = {0};
    struct arena scratch = {0};
    struct error ignored;
    struct url named;
    bool differs = false;
    if (send_to(overlord, node, &(struct overlord_call){.path = OVERLORD_API "/leader"}, deadline_ms, &reply,
                &ignored) &&
        reply.status == 200) {
        const char *text = buffer_text(&reply.body) + strspn(buffer_text(&reply.body), "\"");
        const char *bare = arena_strndup(&scratch, text, strcspn(text, "\"\r\n"));
        differs = url_parse(bare, &scratch, &named, &ignored) && !text_equal(named.origin, origin);
    }
    arena_free(&scratch);
    http_reply_free(&reply);
    return differs;
}

/* Druid's redirect keeps the path and the query. Any other comes from something else, such as a login page. */
static bool read_redirect(struct overlord *overlord, const struct endpoint *from, const char *location,
                          const char *path, int64_t deadline_ms, struct endpoint *to, struct error *err)
{
    struct arena *arena = &overlord->leader_arena;
    struct url url;
    if (!from->configured)
        return error_set(err, ERROR_UNAVAILABLE, "it no longer leads");
    if (location == NULL || !url_parse(location, arena, &url, err) || !text_ends_with(url.path, path))
        return error_set(err, ERROR_UNAVAILABLE, "it redirects to something other than a leading Overlord");
    if (from->secure && !url.secure) {
        error_set(err, ERROR_UNAVAILABLE, "it redirects from https to %s, which is not followed", url.origin);
        return error_hint(err, "turn on TLS on every Overlord");
    }
    to->base = arena_printf(arena, "%s%.*s", url.origin, (int)(strlen(url.path) - strlen(path)), url.path);
    to->secure = url.secure;
    to->configured = is_configured(overlord, to->base);
    if (!to->configured && disowns(overlord, from, url.origin, deadline_ms))
        return error_set(err, ERROR_UNAVAILABLE, "it redirects to %s, but names another leader", url.origin);
    return true;
}

static enum error_kind kind_of_status(int status)
{
    switch (status) {
    case 400:
        return ERROR_CONFIG;
    case 401:
    case 403:
        return ERROR_DENIED;
    case 404:
        return ERROR_NOT_FOUND;
    case 429:
    case 502:
    case 503:
    case 504:
        return ERROR_UNAVAILABLE;
    default:
        return ERROR_FAILED;
    }
}

/* Druid has several forms of error body. A page of HTML says no more than its status. */
static bool explain_status(const struct http_reply *reply, struct error *err)
{
    const char *text = buffer_text(&reply->body) + strspn(buffer_text(&reply->body), " \t\r\n");
    struct json *json = json_parse(text, strlen(text), err);
    text = json_get_string(json, "errorMessage", json_get_string(json, "error", text[0] == '<' ? "" : text));
    size_t length = strcspn(text, "\r\n");
    error_set(err, kind_of_status(reply->status), "HTTP %d%s%.*s", reply->status, length > 0 ? ": " : "",
              (int)MIN_OF(length, MAX_QUOTED_BYTES), text);
    json_free(json);
    if (reply->status == 401)
        error_hint(err, "check overlord.user and overlord.passwordFile");
    if (reply->status == 403)
        error_hint(err, "the Druid user needs READ and WRITE on STATE and on its datasources, and READ on CONFIG");
    return false;
}

/* Asks the known leader, or else the current URL, and follows where it is sent. */
static bool attempt(struct overlord *overlord, const struct overlord_call *call, int64_t deadline_ms,
                    struct http_reply *reply, struct error *err)
{
    struct endpoint at = overlord->leader.base != NULL ? overlord->leader : overlord->endpoints[overlord->current];
    for (int redirects = 0; send_to(overlord, &at, call, deadline_ms, reply, err); redirects++) {
        if (reply->status / 100 == 2)
            return true;
        if (reply->status != 307 && reply->status != 308) {
            explain_status(reply, err);
            break;
        }
        reply->never_sent = true;
        if (redirects == MAX_REDIRECTS) {
            error_set(err, ERROR_UNAVAILABLE, "the Overlords redirect to each other");
            break;
        }
        struct endpoint next;
        if (!read_redirect(overlord, &at, http_reply_header(reply, "Location"), call->path, deadline_ms, &next, err))
            break;
        at = overlord->leader = next;
        overlord->leader_until_ms = next.configured ? INT64_MAX : clock_monotonic_ms() + LEADER_TRUST_MS;
    }
    return error_wrap(err, "Overlord %s", at.base);
}

static void forget_leader(struct overlord *overlord)
{
    overlord->leader.base = NULL;
    arena_free(&overlord->leader_arena);
}

static void note_push_back(struct overlord *overlord, const struct http_reply *reply)
{
    if (reply->status != 429 && reply->status != 503)
        return;
    overlord->retry_after_ms = reply->retry_after_ms;
    overlord->busy_until_ms = clock_monotonic_ms() + reply->retry_after_ms;
}

bool overlord_call(struct overlord *overlord, const struct overlord_call *call, struct http_reply *reply,
                   struct error *err)
{
    int64_t timeout_ms = call->optional ? MIN_OF(overlord->timeout_ms, OPTIONAL_TIMEOUT_MS) : overlord->timeout_ms;
    int64_t deadline_ms = MIN_OF(clock_monotonic_ms() + timeout_ms, overlord->cutoff_ms);
    *reply = (struct http_reply){0};
    if (overlord->substitute != NULL)
        return overlord->substitute(overlord->substitute_context, call, reply, err);
    /* Its address may have gone to another server meanwhile. Only a call to the API is redirected to it again. */
    if (clock_monotonic_ms() >= overlord->leader_until_ms && text_starts_with(call->path, OVERLORD_API))
        forget_leader(overlord);
    for (int64_t untried = (int64_t)overlord->endpoint_count; untried > 0;) {
        /* The URLs share the time, so that one that hangs can't keep the others from being asked. */
        int64_t now_ms = clock_monotonic_ms();
        int64_t own_deadline_ms = call->at_most_once ? deadline_ms : now_ms + (deadline_ms - now_ms) / untried;
        bool knew_leader = overlord->leader.base != NULL;
        if (attempt(overlord, call, own_deadline_ms, reply, err))
            return true;
        if (err->kind != ERROR_UNAVAILABLE || reply->status == 429)
            break;
        forget_leader(overlord);
        if (!knew_leader) {
            overlord->current = (overlord->current + 1) % overlord->endpoint_count;
            untried--;
        }
        if ((call->at_most_once && !reply->never_sent) || clock_monotonic_ms() >= deadline_ms - 1)
            break;
    }
    if (!call->optional)
        note_push_back(overlord, reply);
    return false;
}

struct json *overlord_call_json(struct overlord *overlord, const struct overlord_call *call, struct error *err)
{
    struct http_reply reply;
    struct json *json = NULL;
    if (overlord_call(overlord, call, &reply, err)) {
        json = json_parse(buffer_text(&reply.body), reply.body.size, err);
        if (json == NULL) {
            err->kind = ERROR_FAILED;
            error_wrap(err, "the Overlord's reply to %s is not JSON", call->path);
        }
    }
    http_reply_free(&reply);
    return json;
}

char *overlord_task_path(const char *task_id, const char *suffix)
{
    struct buffer path = {0};
    buffer_add_text(&path, OVERLORD_API "/task/");
    text_add_url_encoded(&path, task_id, "");
    buffer_add_text(&path, suffix);
    return buffer_take(&path);
}

int64_t overlord_take_retry_after_ms(struct overlord *overlord)
{
    int64_t wait_ms = overlord->retry_after_ms;
    overlord->retry_after_ms = -1;
    return wait_ms;
}

bool overlord_is_busy(const struct overlord *overlord)
{
    return clock_monotonic_ms() < overlord->busy_until_ms;
}
