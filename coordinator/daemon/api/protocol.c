#include "coordinator/daemon/api/protocol.h"
#include "common/file.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

enum {
    MAX_TOKEN_BYTES = 4096
};

static const char *const paths[VIEW_KIND_COUNT] = {
    [VIEW_STATUS] = "/v1/status", [VIEW_CANDIDATES] = "/v1/candidates", [VIEW_EXPLAIN] = "/v1/explain",
    [VIEW_STATES] = "/v1/states", [VIEW_TASKS] = "/v1/tasks",           [VIEW_TASK] = "/v1/tasks/",
    [VIEW_STRIPS] = "/v1/strips", [VIEW_REQUESTS] = "/v1/requests",     [VIEW_DRY_RUN] = "/v1/dry-run",
    [VIEW_GAINS] = "/v1/gains",
};

static bool needs_interval(enum view_kind kind)
{
    return kind == VIEW_EXPLAIN || kind == VIEW_DRY_RUN;
}

void protocol_add_url(struct buffer *out, const struct view_query *query)
{
    buffer_add_text(out, paths[query->kind]);
    if (query->kind == VIEW_TASK) {
        text_add_url_encoded(out, query->task_id, NULL);
        return;
    }
    buffer_printf(out, "?offset=%" PRId64 "&limit=%" PRId64 "&segmentLimit=%" PRId64 "&request=%" PRId64, query->offset,
                  query->limit, query->segment_limit, query->request_id);
    buffer_printf(out, "&all=%d&segments=%d&managedFirst=%d", query->all, query->segments, query->managed_first);
    if (query->datasource != NULL) {
        buffer_add_text(out, "&dataSource=");
        text_add_url_encoded(out, query->datasource, NULL);
    }
    if (query->outcome != OUTCOME_NONE)
        buffer_printf(out, "&outcome=%s", task_outcome_names[query->outcome]);
    if (query->mode != REQUEST_ANY_MODE)
        buffer_printf(out, "&mode=%s", request_mode_names[query->mode]);
    if (query->since_ms > 0)
        buffer_printf(out, "&since=%s", instant_format(query->since_ms).text);
    if (needs_interval(query->kind)) {
        buffer_add_text(out, "&interval=");
        text_add_url_encoded(out, interval_format(query->interval).text, NULL);
    }
}

static bool parse_path(const char *path, struct view_query *query, struct error *err)
{
    for (enum view_kind kind = 0; kind < VIEW_KIND_COUNT; kind++) {
        if (kind == VIEW_TASK ? text_starts_with(path, paths[kind]) : text_equal(path, paths[kind])) {
            *query = view_query_of(kind);
            query->task_id = kind == VIEW_TASK ? path + strlen(paths[kind]) : NULL;
            return true;
        }
    }
    error_fill(err, ERROR_NOT_FOUND, "there is nothing at this path");
    return error_hint(err, "try /, /healthz, /metrics, /v1/status, /v1/candidates, /v1/explain, /v1/states, /v1/tasks, "
                           "/v1/requests or /v1/gains");
}

static bool parse_count(const struct parameters *parameters, const char *name, int64_t *count, struct error *err)
{
    const char *text = parameters->find(parameters->context, name);
    if (text != NULL && (!text_to_int64(text, count) || *count < 0))
        return error_set(err, ERROR_CONFIG, "%s: \"%s\" is not a whole number from 0", name, text);
    return true;
}

static bool parse_flag(const struct parameters *parameters, const char *name, bool *flag, struct error *err)
{
    static const char *const yes[] = {"", "true", "1"}, *const no[] = {"false", "0"};
    const char *text = parameters->find(parameters->context, name);
    *flag = text != NULL && text_find(text, yes, COUNT_OF(yes)) >= 0;
    if (text != NULL && !*flag && text_find(text, no, COUNT_OF(no)) < 0)
        return error_set(err, ERROR_CONFIG, "%s: \"%s\" is neither true nor false", name, text);
    return true;
}

static bool parse_interval(const struct parameters *parameters, struct view_query *query, struct error *err)
{
    const char *interval = parameters->find(parameters->context, "interval");
    if (query->datasource == NULL || interval == NULL)
        return error_set(err, ERROR_CONFIG, "%s needs the parameters dataSource and interval", paths[query->kind]);
    return view_parse_interval(interval, &query->interval, err);
}

static bool parse_choices(const struct parameters *parameters, struct view_query *query, struct error *err)
{
    const char *mode = parameters->find(parameters->context, "mode");
    int found = mode != NULL ? text_find(mode, request_mode_names, COUNT_OF(request_mode_names)) : REQUEST_ANY_MODE;
    if (found < 0)
        return error_set(err, ERROR_CONFIG, "mode: \"%s\" is neither major nor minor", mode);
    query->mode = (enum request_mode)found;
    const char *since = parameters->find(parameters->context, "since");
    if (since != NULL && !view_parse_since(since, &query->since_ms, err))
        return error_wrap(err, "since");
    const char *outcome = parameters->find(parameters->context, "outcome");
    return outcome == NULL || view_parse_outcome(outcome, &query->outcome, err);
}

bool protocol_parse_url(const char *path, const struct parameters *parameters, struct view_query *query,
                        struct error *err)
{
    if (!parse_path(path, query, err))
        return false;
    query->datasource = parameters->find(parameters->context, "dataSource");
    return parse_count(parameters, "offset", &query->offset, err) &&
           parse_count(parameters, "limit", &query->limit, err) &&
           parse_count(parameters, "segmentLimit", &query->segment_limit, err) &&
           parse_count(parameters, "request", &query->request_id, err) &&
           parse_flag(parameters, "all", &query->all, err) && parse_flag(parameters, "open", &query->only_open, err) &&
           parse_flag(parameters, "segments", &query->segments, err) &&
           parse_flag(parameters, "managedFirst", &query->managed_first, err) &&
           parse_choices(parameters, query, err) &&
           (!needs_interval(query->kind) || parse_interval(parameters, query, err));
}

static struct digest digest_database_variables(void)
{
    static const char *const names[] = {"PGSERVICE", "PGHOST", "PGHOSTADDR", "PGPORT", "PGDATABASE"};
    struct buffer text = {0};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *value = getenv(names[i]);
        if (value != NULL)
            buffer_printf(&text, "%s=%s\n", names[i], value);
    }
    struct digest digest = text.size > 0 ? text_sha256(text.data, text.size) : (struct digest){{0}};
    buffer_free(&text);
    return digest;
}

struct identity protocol_identity(const struct config *config)
{
    struct identity identity = {0};
    if (config->file != NULL) {
        char *real_path = realpath(config->file, NULL);
        const char *path = real_path != NULL ? real_path : config->file;
        identity.config = text_sha256(path, strlen(path));
        mem_free(real_path);
    }
    if (config->database.conninfo[0] == '\0')
        identity.database = digest_database_variables();
    return identity;
}

static char *trim_token(const struct buffer *contents)
{
    const char *start = text_skip_bom(buffer_text(contents));
    start += strspn(start, " \t\r\n");
    size_t length = 0;
    while (isgraph((unsigned char)start[length]))
        length++;
    bool alone = start[length + strspn(start + length, " \t\r\n")] == '\0';
    return length > 0 && alone ? mem_strndup(start, length) : NULL;
}

char *protocol_read_token(const char *path, struct error *err)
{
    struct buffer contents = {0};
    char *token = NULL;
    if (file_read(path, MAX_TOKEN_BYTES, &contents, err)) {
        token = trim_token(&contents);
        if (token == NULL)
            error_fill(err, ERROR_CONFIG, "%s must hold one word of printable ASCII", path);
    }
    buffer_free(&contents);
    if (token == NULL) {
        err->kind = ERROR_CONFIG;
        error_add_prefix(err, "api.tokenFile");
    }
    return token;
}

void protocol_write_error(struct buffer *out, const struct error *err)
{
    struct json_writer json = {.out = out};
    json_open_object(&json, NULL);
    json_open_object(&json, "error");
    json_write_string(&json, "code", error_kind_name(err->kind));
    json_write_string(&json, "message", err->message);
    json_write_string(&json, "hint", err->hint[0] != '\0' ? err->hint : NULL);
    json_close_object(&json);
    json_close_object(&json);
    buffer_add_char(out, '\n');
}

bool protocol_read_error(const struct buffer *body, struct error *err)
{
    struct json *json = json_parse(buffer_text(body), body->size, err);
    const struct json *error = json_get(json, "error");
    const char *message = json_get_string(error, "message", NULL);
    if (message != NULL) {
        error_fill(err, error_kind_parse(json_get_string(error, "code", "")), "%s", message);
        error_add_hint(err, "%s", json_get_string(error, "hint", ""));
    }
    bool found = message != NULL;
    json_free(json);
    return found;
}
