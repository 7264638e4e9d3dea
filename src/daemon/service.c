#include "daemon/service.h"

#include "daemon/admin/control.h"
#include "daemon/admin/monitor.h"
#include "daemon/admin/systemd.h"
#include "daemon/capacity.h"
#include "daemon/net/log_writer.h"
#include "daemon/preflight.h"
#include "daemon/route/client.h"
#include "daemon/route/link_events.h"
#include "daemon/route/pipe.h"
#include "daemon/route/server.h"
#include "daemon/workers.h"
#include "os/replace.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    DRAIN_POLL_MS = 20,
    DRAIN_LINGER_MS = 1000, /* for the last words of links that have failed */
    PINGS_PER_WATCHDOG = 4,
};

static const int handled_signals[] = {SIGHUP, SIGINT, SIGTERM};

enum { SIGNALS = sizeof handled_signals / sizeof *handled_signals };

struct daemon {
    struct config *config;
    struct client client; /* a server uses only the router in it */
    struct router *router;
    struct workers workers;
    struct monitor monitor;
    struct control control;
    uv_signal_t signals[SIGNALS];

    struct key_load load;
    struct job reload;
    struct barrier revoked;
    bool reloading, reload_again;

    uv_timer_t watchdog, drain;
    struct barrier alive, stopped;
    uint64_t drain_deadline;
};

/* Reloading. */

static bool install_keys(struct daemon *daemon)
{
    struct key_load *load = &daemon->load;

    if (load->failed || !peers_set_keys(daemon->router, load->keys, load->key_count, &load->notes))
        return false;
    load->keys = NULL;
    links_check_keys(daemon->router);
    return true;
}

static void read_keys(struct job *job)
{
    struct daemon *daemon = CONTAINER_OF(job, struct daemon, reload);

    keyring_read(&daemon->config->keyring, &daemon->load);
}

static void on_keys_read(struct task *task)
{
    struct daemon *daemon = CONTAINER_OF(task, struct daemon, reload.task);

    shared_lock();
    daemon->load.failed = !install_keys(daemon);
    barrier_raise(&daemon->revoked);
    shared_unlock();
}

/* Off the loop, since a large directory takes a while. A request during a reload gets another. */
static void reload(void *owner)
{
    struct daemon *daemon = owner;

    daemon->reload_again = daemon->reloading;
    if (daemon->reloading)
        return;
    daemon->reloading = true;
    control_reload_started(&daemon->control);
    if (job_start(&daemon->reload, daemon->workers.loops, read_keys, on_keys_read))
        return;
    read_keys(&daemon->reload); /* a revocation must not fail for want of a thread */
    on_keys_read(&daemon->reload.task);
}

static void tell_of_reload(struct daemon *daemon, bool is_fault, const char *text)
{
    if (is_fault)
        report("%s", text);
    else
        router_notice(daemon->router, "%s", text);
    control_reload_note(&daemon->control, is_fault, text);
}

static void on_revoked(struct barrier *barrier)
{
    struct daemon *daemon = CONTAINER_OF(barrier, struct daemon, revoked);
    const size_t count = daemon->router->key_count;
    const struct notes *notes = &daemon->load.notes;

    for (size_t i = 0; i < notes->count; i++)
        tell_of_reload(daemon, notes->list[i].kind != NOTE_INFO, notes->list[i].text);
    if (daemon->load.failed)
        tell_of_reload(daemon, true, "the old keys stay: out of memory");
    key_load_free(&daemon->load);
    router_notice(daemon->router, "reloaded: %zu key%s", count, count == 1 ? "" : "s");
    control_reload_done(&daemon->control, count);
    daemon->reloading = false;
    if (daemon->reload_again)
        reload(daemon);
    else if (!daemon->drain_deadline)
        monitor_announce_ready(&daemon->monitor);
}

/* Stopping. */

static void close_entrances(const struct config *config, bool drains)
{
    for (size_t i = 0; i < config->entrance_count; i++)
        entrance_close(&config->entrances[i], drains);
}

static void stop(struct daemon *daemon)
{
    uv_timer_stop(&daemon->drain);
    shared_lock();
    links_stop(daemon->router);
    barrier_raise(&daemon->stopped);
    shared_unlock();
}

static void on_drain_poll(uv_timer_t *timer)
{
    struct daemon *daemon = CONTAINER_OF(timer, struct daemon, drain);
    const struct router *router = daemon->router;
    const uint64_t now = clock_now();

    shared_lock();
    const bool is_idle = router->live_links == 0 && router->installs == 0 &&
                         router->room.slots <= router->room.stream_links;
    const bool is_empty = is_idle && router->room.links == 0;

    shared_unlock();
    if (is_idle)
        daemon->drain_deadline = earlier(daemon->drain_deadline, now + DRAIN_LINGER_MS);
    if (is_empty || now >= daemon->drain_deadline)
        stop(daemon);
}

static void drain(struct daemon *daemon)
{
    close_entrances(daemon->config, true);
    shared_lock();
    links_drain(daemon->router);

    const unsigned streams = daemon->router->room.slots;

    shared_unlock();
    monitor_announce_stopping(&daemon->monitor);
    router_notice(daemon->router, "stopping: draining %u open stream%s for up to %u s", streams,
                  streams == 1 ? "" : "s", (unsigned)(daemon->config->drain_ms / 1000));
    daemon->drain_deadline = clock_now() + daemon->config->drain_ms;
    uv_timer_start(&daemon->drain, on_drain_poll, DRAIN_POLL_MS, DRAIN_POLL_MS);
}

static void on_signal(uv_signal_t *handle, int number)
{
    struct daemon *daemon = handle->data;

    if (number == SIGHUP && !daemon->drain_deadline)
        monitor_announce_reloading(&daemon->monitor);
    if (number == SIGHUP)
        reload(daemon);
    else if (daemon->drain_deadline)
        stop(daemon);
    else
        drain(daemon);
}

/* One stuck worker is enough to let the watchdog bite. */
static void on_watchdog(uv_timer_t *timer)
{
    shared_lock();
    barrier_raise(&CONTAINER_OF(timer, struct daemon, watchdog)->alive);
    shared_unlock();
}

static void on_alive(struct barrier *barrier)
{
    (void)barrier;
    systemd_notify("WATCHDOG=1");
}

/* Starting. */

/* They are held from before the port opens until the loop can take them. */
static void mask_signals(int how)
{
    sigset_t set;

    sigemptyset(&set);
    for (size_t i = 0; i < SIGNALS; i++)
        sigaddset(&set, handled_signals[i]);
    pthread_sigmask(how, &set, NULL);
}

static void handle_signals_and_time(struct daemon *daemon)
{
    uv_loop_t *loop = &daemon->workers.loops->uv;
    const uint64_t watchdog_ms = systemd_watchdog_ms();

    uv_timer_init(loop, &daemon->drain);
    uv_timer_init(loop, &daemon->watchdog);
    if (watchdog_ms > 0)
        uv_timer_start(&daemon->watchdog, on_watchdog, 0, 1 + watchdog_ms / PINGS_PER_WATCHDOG);
    for (size_t i = 0; i < SIGNALS; i++) {
        uv_signal_init(loop, &daemon->signals[i]);
        daemon->signals[i].data = daemon;
        uv_signal_start(&daemon->signals[i], on_signal, handled_signals[i]);
    }
    signal(SIGCHLD, SIG_DFL); /* if it were ignored, a hook's status would be lost */
    mask_signals(SIG_UNBLOCK);
}

static bool start_router(struct daemon *daemon, const struct capacity *capacity,
                         struct error *error)
{
    const struct config *config = daemon->config;

    if (!workers_start(&daemon->workers, capacity->workers, error))
        return false;
    shared_lock();
    router_init(daemon->router, &config->route,
                config->mode == MODE_SERVER ? &server_role : &client_role, daemon->workers.loops,
                capacity->workers, capacity->limits);

    const bool started =
        (config->mode == MODE_SERVER || client_init(&daemon->client)) &&
        barrier_init(&daemon->revoked, &daemon->workers, on_revoked, false) &&
        barrier_init(&daemon->alive, &daemon->workers, on_alive, false) &&
        barrier_init(&daemon->stopped, &daemon->workers, NULL, true) &&
        peers_set_keys(daemon->router, daemon->load.keys, daemon->load.key_count, NULL);

    shared_unlock();
    if (started)
        daemon->load.keys = NULL;
    key_load_free(&daemon->load);
    return started || error_set(error, "out of memory");
}

/* An address for users that cannot be had stops the start only if there is nothing else to do. */
static bool open_entrances(const struct config *config, struct error *error)
{
    bool has_work = config->route.exposes || config->route.key_feed.path ||
                    config->route.link.takes_use[NH_USE_FORWARD];

    for (size_t i = 0; i < config->entrance_count; i++) {
        struct entrance *entrance = &config->entrances[i];
        const bool opened = entrance_open(entrance, error);

        if (entrance->kind == ENTRANCE_LINKS && !opened)
            return false;
        has_work |= opened && entrance->kind != ENTRANCE_LINKS;
    }
    return has_work;
}

/* What a killed run left of a key, or of the statistics. */
static void remove_own_leftovers(const struct config *config)
{
    const struct key_feed_settings *feed = &config->route.key_feed;
    char path[PATH_MAX];

    if (feed->path) {
        snprintf(path, sizeof path, "%s%s", feed->path, feed->is_directory ? "/" : "");
        remove_leftovers(path);
    }
    if (config->stats_path)
        remove_leftovers(config->stats_path);
}

static bool start(struct daemon *daemon, struct error *error)
{
    struct config *config = daemon->config;
    struct capacity capacity;

    mask_signals(SIG_BLOCK);
    capacity_raise_limit();
    remove_own_leftovers(config);
    if (!open_entrances(config, error) ||
        !control_open(&daemon->control, config->control_path, error) ||
        !capacity_plan(&capacity, config, error) || !start_router(daemon, &capacity, error))
        return false;
    if (config->max_connections > capacity.limits.slots)
        router_notice(daemon->router,
                      "--max-connections is lowered to %u to fit %u descriptors; raise `ulimit -n`",
                      capacity.limits.slots, capacity.descriptors);
    for (size_t i = 0; i < config->entrance_count; i++)
        if (!entrance_start(&config->entrances[i], daemon->router, error))
            return false;
    daemon->control.entrances = config->entrances;
    daemon->control.entrance_count = config->entrance_count;
    if (!control_start(&daemon->control, daemon->router, reload, daemon, error))
        return false;
    monitor_start(&daemon->monitor, daemon->router, config->stats_path);
    handle_signals_and_time(daemon);
    monitor_log_ready(&daemon->monitor, config->entrances, config->entrance_count);
    monitor_announce_ready(&daemon->monitor);
    shared_lock();
    links_check_keys(daemon->router); /* a client starts to dial */
    shared_unlock();
    return true;
}

static int run_pipe(struct daemon *daemon)
{
    static const struct capacity one_stream = {1, {1, 8}, 0};
    struct error error;

    if (!pipe_prepare(&error) || !start_router(daemon, &one_stream, &error))
        return fail("%s", error.text);
    return pipe_carry(daemon->router, daemon->config->pipe_service) ? STATUS_DONE : STATUS_FAILED;
}

static int run_daemon(struct daemon *daemon)
{
    struct error error;

    if (!start(daemon, &error)) {
        close_entrances(daemon->config, false);
        control_close(&daemon->control);
        return fail("%s", error.text);
    }
    loop_run(daemon->workers.loops);
    workers_join(&daemon->workers);
    control_close(&daemon->control);
    monitor_finish(&daemon->monitor);
    return STATUS_DONE;
}

static int finish_check(struct daemon *daemon)
{
    const int status = notes_report(&daemon->config->notes);
    const size_t count = daemon->load.key_count;

    if (status == STATUS_DONE && daemon->config->route.verbosity != LOG_QUIET)
        report("the options and %zu key%s are in order", count, count == 1 ? "" : "s");
    key_load_free(&daemon->load);
    keyring_wipe(&daemon->config->keyring);
    return status;
}

int service_run(struct config *config)
{
    static struct daemon daemon;

    daemon.config = config;
    daemon.router = &daemon.client.router;
    preflight(config, &daemon.load);
    if (config->check_only)
        return finish_check(&daemon);
    notes_exit_on_fault(&config->notes);
    notes_report(&config->notes);
    log_writer_start();

    const int status = config->mode == MODE_PIPE ? run_pipe(&daemon) : run_daemon(&daemon);

    shared_lock();
    peers_set_keys(daemon.router, NULL, 0, NULL);
    if (!daemon.reloading)
        keyring_wipe(&config->keyring);
    shared_unlock();
    log_writer_finish();
    /* In exit(), libuv would wait for a thread that is stuck in a lookup or a read. */
    if (status != STATUS_DONE || workers_await_threads(&daemon.workers))
        _exit(status);
    return status;
}
