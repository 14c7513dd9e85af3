#include "cli/control/query_client.h"
#include "cli/terminal/screen.h"
#include "coordinator/view/local.h"

#include <errno.h>
#include <unistd.h>

bool query_client_begin(struct query_client *client, const struct arguments *arguments, struct error *err)
{
    bool chosen = false;
    const char *path = config_path(arguments->config_file, &chosen);
    if (!chosen && access(path, F_OK) != 0 && errno == ENOENT)
        path = NULL;
    *client = (struct query_client){
        .arguments = arguments,
        .config = config_load(path, arguments->conninfo, err),
        /* No daemon can be known to read the database that -d names. */
        .skip_daemon = arguments_have(arguments, OPTION_LOCAL) || arguments->conninfo != NULL,
    };
    if (client->config == NULL)
        return false;
    /* A package installs a config that manages nothing, which must not spoil a first look with -d. */
    client->stored_configs =
        !chosen && arguments->conninfo != NULL && client->config->policy_count + client->config->pattern_count == 0;
    return true;
}

void query_client_end(struct query_client *client)
{
    local_free(client->local);
    config_release(client->config);
}

bool query_client_knows_database(const struct query_client *client, struct error *err)
{
    if (client->config->file != NULL || client->arguments->conninfo != NULL)
        return true;
    bool chosen = false;
    error_fill(err, ERROR_CONFIG, "there is no config file at %s", config_path(NULL, &chosen));
    return error_hint(err, "name one with -c FILE or $TAMP_CONFIG, or look at Druid's database with -d CONNINFO");
}

static bool stream_local(struct query_client *client, const struct view_query *query, const struct sink *sink,
                         struct error *err)
{
    if (!query_client_knows_database(client, err))
        return false;
    if (client->local == NULL)
        client->local = local_new(client->config, client->stored_configs);
    struct view_source source;
    if (!local_read(client->local, query->kind, &source, err))
        return false;
    /* Tables are followed by all of the document's warnings. A script that takes JSON should leave a trace too. */
    for (size_t i = 0; arguments_have(client->arguments, OPTION_JSON) && i < source.warning_count; i++)
        stderr_say("warning: %s", source.warnings[i]);

    struct view *view = view_open(&source, query, err);
    struct buffer piece = {0};
    bool ok = view != NULL;
    while (ok && view_read(view, &piece)) {
        ok = sink->write(sink->context, piece.data, piece.size, err);
        buffer_set_size(&piece, 0);
    }
    ok = ok && !view_has_failed(view, err);
    buffer_free(&piece);
    view_close(view);
    return ok;
}

bool query_client_stream(struct query_client *client, const struct view_query *query, const struct sink *sink,
                         struct error *err)
{
    enum client_result result =
        client->skip_daemon ? CLIENT_NO_DAEMON : daemon_client_ask(client->config, query, sink, err);
    if (result == CLIENT_ANSWERED || result == CLIENT_FAILED)
        return result == CLIENT_ANSWERED;
    if (result == CLIENT_UNUSABLE && !client->told_of_fallback) {
        stderr_say("%s; reading the database instead", err->message);
        client->told_of_fallback = true;
    }
    *err = (struct error){0};
    return stream_local(client, query, sink, err);
}

static bool collect(void *buffer, const void *bytes, size_t size, struct error *err)
{
    (void)err;
    buffer_add(buffer, bytes, size);
    return true;
}

struct json *query_client_get(struct query_client *client, const struct view_query *query, struct error *err)
{
    struct buffer text = {0};
    struct json *document = NULL;
    if (query_client_stream(client, query, &(struct sink){collect, &text}, err))
        document = json_parse(buffer_text(&text), text.size, err);
    buffer_free(&text);
    return document;
}
