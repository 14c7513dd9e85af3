/* The process: signals, the wait, the API's socket, the service manager, and the end of `--once`. */
#include "coordinator/daemon/daemon.h"

#include "compactor/storage/queue.h"
#include "coordinator/daemon/cycle.h"
#include "coordinator/daemon/notify.h"
#include "coordinator/daemon/reload.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum {
    LONGEST_SLEEP_MS = 1000,
    STOP_WAIT_MS = 4000,
    ONCE_LEAD_WAIT_MS = 5000,
    STUCK_STEP_MS = 30 * 60 * 1000, /* far beyond the deadlines of all that a step calls */
};

struct daemon {
    const struct daemon_options *options;
    struct cycle cycle;
    struct reloader reloader;
    struct retry listening;
    int signal_fd;
    int64_t watchdog_at;
    int64_t last_led_at;
    bool stopping;
};

/* Blocked here, the signals stay blocked in every thread, and reach only the descriptor. */
static bool catch_signals(struct daemon *daemon, struct error *err)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    signal(SIGPIPE, SIG_IGN);
    daemon->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    return daemon->signal_fd >= 0 || error_errno(err, "can't wait for signals");
}

static void collect_reload(struct daemon *daemon)
{
    struct cycle *cycle = &daemon->cycle;
    struct error err;
    const struct config *config;
    if (!reloader_collect(&daemon->reloader, cycle->config, &config, &err))
        return;
    if (config != NULL) {
        cycle_reconfigure(cycle, config);
        cycle->health.reload_error = (struct error){0};
    } else {
        cycle->health.reload_error = err;
        error_wrap(&err, "keeping the old config");
        log_failure(LOG_LEVEL_ERROR, "reload_refused", &err);
    }
    if (!daemon->reloader.is_wanted)
        notify_send("READY=1");
}

static void take_signals(struct daemon *daemon)
{
    struct signalfd_siginfo info;
    while (read(daemon->signal_fd, &info, sizeof info) == sizeof info) {
        if (info.ssi_signo == SIGHUP) {
            notify_send("RELOADING=1");
            daemon->reloader.is_wanted = true;
        } else {
            log_info("stopping", "%s", strsignal((int)info.ssi_signo));
            daemon->stopping = true;
        }
    }
}

/* A port in use stops no compaction: it may be another tampd's on this machine, and come free when that one ends. */
static bool keep_listening(struct daemon *daemon, struct error *err)
{
    struct cycle *cycle = &daemon->cycle;
    if (cycle->api != NULL || cycle->config->api.host == NULL || !retry_is_due(&daemon->listening))
        return true;
    cycle->api = api_start(cycle->config, err);
    if (cycle->api == NULL && err->kind == ERROR_CONFIG)
        return false;
    if (cycle->api != NULL)
        retry_succeeded(&daemon->listening);
    else
        retry_failed(&daemon->listening, err, cycle->config->poll_period_ms);
    return true;
}

/* Returns when the next sign of life is due. */
static int64_t notify_watchdog(struct daemon *daemon)
{
    int64_t period_ms = notify_watchdog_period_ms(), now = clock_monotonic_ms();
    if (period_ms == 0)
        return INT64_MAX;
    if (now >= daemon->watchdog_at) {
        daemon->watchdog_at = now + period_ms;
        if (now - daemon->cycle.step_began_at < STUCK_STEP_MS)
            notify_send("WATCHDOG=1");
    }
    return daemon->watchdog_at;
}

/* True if there is work for the tracker: a chore has ended, or one of the leader's descriptors is readable. */
static bool sleep_until(struct daemon *daemon, int64_t wake_at)
{
    enum {
        OWN_FDS = 4
    };
    struct cycle *cycle = &daemon->cycle;
    const struct leader_status *status = &cycle->tracker.output.status;
    struct pollfd fds[OWN_FDS + 1 + COUNT_OF(status->fds)] = {
        {.fd = daemon->signal_fd, .events = POLLIN},
        {.fd = background_thread_fd(cycle->poller.thread), .events = POLLIN},
        {.fd = background_thread_fd(cycle->tracker_thread), .events = POLLIN},
        {.fd = background_thread_fd(daemon->reloader.thread), .events = POLLIN},
    };
    size_t count = OWN_FDS;
    if (!background_thread_is_busy(cycle->tracker_thread)) {
        for (size_t i = 0; i < COUNT_OF(status->fds); i++)
            fds[count++] = (struct pollfd){.fd = status->fds[i], .events = POLLIN};
        if (status->has_local_task)
            fds[count++] = (struct pollfd){.fd = storage_queue_fd(cycle->chores), .events = POLLIN};
    }
    int64_t wait_ms = MIN_OF(wake_at - clock_monotonic_ms(), LONGEST_SLEEP_MS);
    poll(fds, count, (int)MAX_OF(wait_ms, 0));
    bool woken = false;
    for (size_t i = OWN_FDS; i < count; i++)
        woken |= fds[i].revents != 0;
    return woken;
}

static bool give_up(const struct retry *retry, struct error *err)
{
    *err = retry->link.error;
    return error_wrap(err, "%s", retry->name);
}

/* A daemon waits for its servers for ever, unless waiting can't help. `--once` has to end. */
static bool check_servers(struct daemon *daemon, struct error *err)
{
    struct cycle *cycle = &daemon->cycle;
    if (background_thread_is_busy(cycle->tracker_thread))
        return true;
    const struct tracker_output *output = &cycle->tracker.output;
    const struct retry *servers[] = {&cycle->poller.retry, &output->ledger, &output->overlord};
    for (size_t i = 0; i < COUNT_OF(servers); i++) {
        bool is_misconfigured = servers[i] != &output->overlord && servers[i]->link.error.kind == ERROR_CONFIG;
        if (retry_is_hopeless(servers[i]) && (daemon->options->once || is_misconfigured))
            return give_up(servers[i], err);
    }
    if (!daemon->options->once)
        return true;
    if (output->status.stuck != NULL)
        return give_up(output->status.stuck, err);
    if (output->status.has_local_task && retry_is_hopeless(&cycle->storage))
        return give_up(&cycle->storage, err);
    if (output->leads || output->ledger.link.state != LINK_UP)
        daemon->last_led_at = clock_monotonic_ms();
    if (clock_monotonic_ms() - daemon->last_led_at < ONCE_LEAD_WAIT_MS)
        return true;
    error_set(err, ERROR_CONFLICT, "another tampd leads, so this one can start nothing");
    return error_hint(err, "stop that one, or ask it with \"tampctl run\"");
}

static bool serve(struct daemon *daemon, struct error *err)
{
    struct cycle *cycle = &daemon->cycle;
    if (!keep_listening(daemon, err))
        return false;
    notify_send("READY=1");
    daemon->last_led_at = clock_monotonic_ms();
    for (bool woken = false; !daemon->stopping; take_signals(daemon)) {
        collect_reload(daemon);
        cycle_collect(cycle);
        if (!check_servers(daemon, err) || !keep_listening(daemon, err))
            return false;
        int64_t reload_at = reloader_advance(&daemon->reloader, cycle->config, cycle->is_in_effect);
        cycle->is_reloading = daemon->reloader.is_loading;
        cycle->health.files_differ = daemon->reloader.files_differ;
        int64_t wake_at = cycle_advance(cycle, woken);
        if (daemon->options->once && cycle->is_quiet)
            break;
        int64_t watchdog_at = notify_watchdog(daemon);
        woken = sleep_until(daemon, MIN_OF(wake_at, MIN_OF(watchdog_at, reload_at)));
    }
    if (!daemon->options->once || cycle->failed_tasks == 0)
        return true;
    error_set(err, ERROR_FAILED, "%" PRId64 " task%s failed", cycle->failed_tasks, cycle->failed_tasks == 1 ? "" : "s");
    return error_hint(err, "\"tampctl tasks\" shows why");
}

bool daemon_run(const struct daemon_options *options, bool *threads_remain, struct error *err)
{
    /* Static, so that a thread that is left behind in a hung call still has its memory while the process ends. */
    static struct daemon daemon;
    daemon = (struct daemon){.options = options, .listening.name = "the API"};
    *threads_remain = false;
    if (!catch_signals(&daemon, err))
        return false;
    const struct config *config = reloader_open(&daemon.reloader, options->config_path, err);
    bool ok = config != NULL && cycle_open(&daemon.cycle, config, options->once, err) && serve(&daemon, err);
    notify_send("STOPPING=1");
    *threads_remain = !api_stop(daemon.cycle.api);
    *threads_remain |= !reloader_close(&daemon.reloader);
    *threads_remain |= config != NULL && !cycle_close(&daemon.cycle, STOP_WAIT_MS);
    close(daemon.signal_fd);
    return ok;
}
