#include "coordinator/daemon/api/api.h"
#include "coordinator/daemon/api/protocol.h"
#include "coordinator/daemon/api/routes.h"

#include <errno.h>
#include <netdb.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_REQUEST_BYTES = 32 * 1024,
    REQUEST_TIMEOUT_SECONDS = 10,
    REPLY_TIMEOUT_SECONDS = 300, /* the reader may be a pager */
};

struct api {
    struct MHD_Daemon *server;
    struct digest token;
    struct archive *archive;
    pthread_mutex_t lock; /* guards the rest, and is never held for longer than a copy takes */
    const struct plan *plan;
    const struct history *history; /* NULL only while the plan is */
    struct health health;
    struct counters counters;
};

/* A reply that is queued before the request's body has been read ends the connection. So no body is ever read, and no
 * idle client keeps one of the few connections. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *body,
                                  size_t *body_size, // NOLINT(readability-non-const-parameter): the library's type
                                  void **request_state)
{
    (void)version, (void)body, (void)body_size, (void)request_state;
    struct api *api = context;
    MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT, (unsigned)REPLY_TIMEOUT_SECONDS);

    pthread_mutex_lock(&api->lock);
    struct counters counters = counters_copy(&api->counters);
    struct published published = {.archive = api->archive, .health = api->health, .counters = &counters};
    if (api->plan != NULL) {
        published.plan = plan_retain(api->plan);
        published.history = history_retain(api->history);
    }
    pthread_mutex_unlock(&api->lock);

    enum MHD_Result result = routes_answer(connection, method, path, &api->token, &published);
    plan_release(published.plan);
    history_release(published.history);
    counters_free(&counters);
    return result;
}

/* -1 on failure, with errno set. */
static int listen_at(const struct addrinfo *address)
{
    int fd = socket(address->ai_family, address->ai_socktype | SOCK_CLOEXEC | SOCK_NONBLOCK, address->ai_protocol);
    if (fd < 0)
        return -1;
    int yes = 1;
    if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) == 0 &&
        bind(fd, address->ai_addr, address->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;
    int cause = errno;
    close(fd);
    errno = cause;
    return -1;
}

/* The library could do this too, but would not say why it failed. */
static int open_listener(const struct api_options *options, struct error *err)
{
    char port[sizeof "65535"];
    snprintf(port, sizeof port, "%u", options->port);
    struct addrinfo *addresses = NULL, hints = {.ai_flags = AI_PASSIVE | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    int problem = getaddrinfo(options->host[0] != '\0' ? options->host : NULL, port, &hints, &addresses);
    if (problem != 0) {
        error_fill(err, ERROR_CONFIG, "listen: \"%s\": %s", options->host, gai_strerror(problem));
        return -1;
    }

    int fd = -1;
    for (const struct addrinfo *address = addresses; address != NULL && fd < 0; address = address->ai_next)
        fd = listen_at(address);
    if (fd < 0) {
        const char *advice = errno == EADDRINUSE ? "give each tampd on a host its own \"listen\" address"
                                                 : "give \"listen\" an address of this host, and a port from 1024";
        error_fill_errno(err, "can't listen on %s, port %s", options->host, port);
        error_add_hint(err, "%s, or set \"listen: off\"", advice);
    }
    freeaddrinfo(addresses);
    return fd;
}

static bool serve(struct api *api, const struct api_options *options, struct error *err)
{
    if (options->token_file != NULL) {
        char *token = protocol_read_token(options->token_file, err);
        if (token == NULL)
            return false;
        api->token = text_sha256(token, strlen(token));
        mem_free(token);
    }
    int listener = open_listener(options, err);
    if (listener < 0)
        return false;

    struct MHD_OptionItem settings[] = {
        {MHD_OPTION_LISTEN_SOCKET, listener, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, (intptr_t)options->max_connections, NULL},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, MAX_REQUEST_BYTES, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, REQUEST_TIMEOUT_SECONDS, NULL},
        {MHD_OPTION_END, 0, NULL},
    };
    /* With a thread for each connection, a quick question never waits behind a long list. */
    api->server = MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC, 0, NULL,
                                   NULL, on_request, api, MHD_OPTION_ARRAY, settings, MHD_OPTION_END);
    return api->server != NULL || error_set(err, ERROR_FAILED, "the HTTP server can't be started");
}

struct api *api_start(const struct config *config, struct error *err)
{
    struct api *api = mem_alloc(1, sizeof *api);
    pthread_mutex_init(&api->lock, NULL);
    api->archive = archive_new(&config->database);
    if (!serve(api, &config->api, err)) {
        api_stop(api);
        return NULL;
    }
    return api;
}

bool api_stop(struct api *api)
{
    if (api == NULL)
        return true;
    if (!archive_shut(api->archive))
        return false;
    if (api->server != NULL)
        MHD_stop_daemon(api->server);
    archive_free(api->archive);
    plan_release(api->plan);
    history_release(api->history);
    counters_free(&api->counters);
    pthread_mutex_destroy(&api->lock);
    mem_free(api);
    return true;
}

void api_publish(struct api *api, const struct plan *plan, const struct history *history, const struct health *health)
{
    pthread_mutex_lock(&api->lock);
    const struct plan *previous = api->plan;
    api->plan = plan != NULL ? plan_retain(plan) : NULL;
    const struct history *previous_history = api->history;
    api->history = plan != NULL ? history_retain(history != NULL ? history : plan->input.history) : NULL;
    api->health = *health;
    if (previous == NULL && plan != NULL)
        counters_start_at_zero(&api->counters, plan);
    pthread_mutex_unlock(&api->lock);
    plan_release(previous);
    history_release(previous_history);
}

void api_count_task(struct api *api, const struct task_record *task)
{
    pthread_mutex_lock(&api->lock);
    counters_add_task(&api->counters, task);
    pthread_mutex_unlock(&api->lock);
}
