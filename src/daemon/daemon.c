#include "daemon/daemon.h"

#include "daemon/admin/control.h"
#include "daemon/admin/monitor.h"
#include "daemon/admin/systemd.h"
#include "daemon/capacity.h"
#include "daemon/net/log_writer.h"
#include "daemon/route/client.h"
#include "daemon/route/lifecycle.h"
#include "daemon/route/server.h"
#include "daemon/workers.h"
#include "os/replace.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    DRAIN_POLL_MS = 20,
    DRAIN_LINGER_MS = 1000, /* for the last words of links that have failed */
    PINGS_PER_WATCHDOG = 4,
};

static const int handled_signals[] = {SIGHUP, SIGINT, SIGTERM};

enum { SIGNALS = sizeof handled_signals / sizeof *handled_signals };

struct daemon {
    const struct settings *settings;
    struct client client; /* a server uses only the router in it */
    struct router *router;
    struct entrance *entrances;
    struct workers workers;
    struct monitor monitor;
    struct control control;
    uv_signal_t signals[SIGNALS];

    struct keyring *keyring;
    struct key_load *load;
    struct job reload;
    struct barrier revoked;
    bool reloading, reload_again;

    struct task watchdog, drain, drain_poll;
    struct barrier alive, stopped;
    uint64_t drain_deadline; /* 0 while it runs */
};

/* Reloading. */

static bool install_keys(struct daemon *daemon, struct notes *changes)
{
    struct key_load *load = daemon->load;

    if (load->failed || !router_set_keys(daemon->router, load->keys, load->key_count, changes))
        return false;
    load->keys = NULL;
    return true;
}

static void read_keys(struct job *job)
{
    struct daemon *daemon = CONTAINER_OF(job, struct daemon, reload);

    keyring_read(daemon->keyring, daemon->load);
}

static void on_keys_read(struct task *task)
{
    struct daemon *daemon = CONTAINER_OF(task, struct daemon, reload.task);
    struct notes *notes = &daemon->load->notes;

    router_lock(daemon->router);
    if (!install_keys(daemon, notes))
        notes_add(notes, NOTE_FAULT, "the old keys stay: out of memory");
    barrier_raise(&daemon->revoked);
    router_unlock(daemon->router);
}

/* A request during a reload gets another. */
static void reload(void *owner)
{
    struct daemon *daemon = owner;

    daemon->reload_again = daemon->reloading;
    if (daemon->reloading)
        return;
    daemon->reloading = true;
    control_reload_started(&daemon->control);
    if (job_start(&daemon->reload, &daemon->workers.main, read_keys, on_keys_read))
        return;
    read_keys(&daemon->reload); /* a revocation must not fail for want of a thread */
    on_keys_read(&daemon->reload.task);
}

static void on_revoked(struct barrier *barrier)
{
    struct daemon *daemon = CONTAINER_OF(barrier, struct daemon, revoked);
    const size_t count = daemon->router->peers.key_count;
    const struct notes *notes = &daemon->load->notes;

    for (size_t i = 0; i < notes->count; i++)
        if (notes->list[i].kind != NOTE_INFO || daemon->settings->verbosity != LOG_QUIET)
            report("%s", notes->list[i].text);
    router_notice(daemon->router, "reloaded: %zu key%s", count, count == 1 ? "" : "s");
    control_reload_done(&daemon->control, notes, count);
    key_load_free(daemon->load);
    daemon->reloading = false;
    if (daemon->reload_again)
        reload(daemon);
    else if (!daemon->drain_deadline)
        monitor_announce_ready(&daemon->monitor);
}

/* Stopping. */

static void close_entrances(struct daemon *daemon, bool drains)
{
    for (size_t i = 0; daemon->entrances && i < daemon->settings->entrance_count; i++)
        entrance_close(&daemon->entrances[i], drains);
}

static void stop(struct daemon *daemon)
{
    router_lock(daemon->router);
    router_stop(daemon->router);
    barrier_raise(&daemon->stopped);
    router_unlock(daemon->router);
}

static void poll_drain(struct task *task)
{
    struct daemon *daemon = CONTAINER_OF(task, struct daemon, drain_poll);
    const struct router *router = daemon->router;
    const uint64_t now = clock_now();

    router_lock(router);
    const bool is_idle = router_is_idle(router);
    const bool is_empty = is_idle && list_is_empty(&router->links.all);

    router_unlock(router);
    if (is_idle)
        daemon->drain_deadline = earlier(daemon->drain_deadline, now + DRAIN_LINGER_MS);
    if (is_empty || now >= daemon->drain_deadline)
        stop(daemon);
    else
        task_schedule_at(task, now + DRAIN_POLL_MS);
}

/* On the first worker, which has the listeners. */
static void drain(struct task *task)
{
    struct daemon *daemon = CONTAINER_OF(task, struct daemon, drain);
    struct router *router = daemon->router;

    close_entrances(daemon, true);
    router_lock(router);
    if (router->phase == ROUTER_RUNNING) /* a second signal may have come already */
        router_drain(router);

    const unsigned streams = room_slots_in_use(router);

    router_notice(router, "stopping: draining %u open stream%s for up to %u s", streams,
                  streams == 1 ? "" : "s", (unsigned)(daemon->settings->drain_ms / 1000));
    task_wake(&daemon->drain_poll);
    router_unlock(router);
}

static void on_signal(uv_signal_t *handle, int number)
{
    struct daemon *daemon = handle->data;

    if (number == SIGHUP) {
        if (!daemon->drain_deadline)
            monitor_announce_reloading(&daemon->monitor);
        reload(daemon);
    } else if (daemon->drain_deadline) {
        stop(daemon);
    } else {
        daemon->drain_deadline = clock_now() + daemon->settings->drain_ms;
        monitor_announce_stopping(&daemon->monitor);
        router_lock(daemon->router);
        task_wake(&daemon->drain);
        router_unlock(daemon->router);
    }
}

/* One stuck worker is enough to let the watchdog bite. */
static void check_workers(struct task *task)
{
    struct daemon *daemon = CONTAINER_OF(task, struct daemon, watchdog);

    router_lock(daemon->router);
    barrier_raise(&daemon->alive);
    router_unlock(daemon->router);
    task_schedule_at(task, clock_now() + 1 + systemd_watchdog_ms() / PINGS_PER_WATCHDOG);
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
    struct loop *main = &daemon->workers.main;

    task_init(&daemon->drain, daemon->workers.loops, drain);
    task_init(&daemon->drain_poll, main, poll_drain);
    task_init(&daemon->watchdog, main, check_workers);
    if (systemd_watchdog_ms() > 0)
        task_schedule(&daemon->watchdog);
    for (size_t i = 0; i < SIGNALS; i++) {
        uv_signal_init(&main->uv, &daemon->signals[i]);
        daemon->signals[i].data = daemon;
        uv_signal_start(&daemon->signals[i], on_signal, handled_signals[i]);
    }
    signal(SIGCHLD, SIG_DFL); /* if it were ignored, a hook's status would be lost */
    mask_signals(SIG_UNBLOCK);
}

/* What a killed run left of a key, or of the statistics. */
static void remove_own_leftovers(const struct settings *settings)
{
    char path[PATH_MAX];

    if (settings->key_feed.path) {
        snprintf(path, sizeof path, "%s%s", settings->key_feed.path,
                 settings->has_one_peer ? "" : "/");
        remove_leftovers(path);
    }
    if (settings->stats_path)
        remove_leftovers(settings->stats_path);
}

/* An address for users that cannot be had stops the start only if there is nothing else to do. */
static bool open_entrances(struct daemon *daemon, struct error *error)
{
    const struct settings *settings = daemon->settings;
    bool has_work = settings->target_count > 0 || settings->key_feed.path;

    daemon->entrances = calloc(settings->entrance_count + 1, sizeof *daemon->entrances);
    if (!daemon->entrances)
        return error_set(error, "out of memory");
    for (size_t i = 0; i < settings->entrance_count; i++) {
        const bool is_for_links = settings->entrances[i].kind == ENTRANCE_LINKS;

        if (entrance_open(&daemon->entrances[i], &settings->entrances[i])) {
            has_work |= !is_for_links;
            continue;
        }
        error_set(error, "%s", daemon->entrances[i].fault);
        if (is_for_links)
            return false;
    }
    return has_work;
}

static bool init_router(struct daemon *daemon, unsigned descriptors, struct error *error)
{
    const struct settings *settings = daemon->settings;
    struct workers *workers = &daemon->workers;
    bool done = (is_server(settings) ? server_init(daemon->router, settings, workers->loops,
                                                   workers->count, descriptors)
                                     : client_init(&daemon->client, settings, workers->loops,
                                                   workers->count, descriptors)) &&
                barrier_init(&daemon->revoked, workers, on_revoked) &&
                barrier_init(&daemon->alive, workers, on_alive) &&
                barrier_init(&daemon->stopped, workers, NULL);

    router_lock(daemon->router);
    done = done && install_keys(daemon, NULL);
    router_unlock(daemon->router);
    key_load_free(daemon->load);
    return done || error_set(error, "out of memory");
}

static void look_up_name(const struct router *router, struct remote *remote)
{
    if (!remote || !remote->address->host[0])
        return;
    remote->logs_failure = router->settings->verbosity != LOG_QUIET;
    remote_look_up(remote, router->loops, NULL);
}

/* So that a mistyped one shows at once. */
static void look_up_names(struct daemon *daemon)
{
    const struct router *router = daemon->router;

    router_lock(router);
    for (struct service *service = router->services.unnamed.next; service; service = service->next)
        look_up_name(router, service->target);
    look_up_name(router, is_server(daemon->settings) ? NULL : &daemon->client.remote);
    router_unlock(router);
}

static bool start(struct daemon *daemon, struct error *error)
{
    const struct settings *settings = daemon->settings;
    struct loop *main = &daemon->workers.main;
    struct capacity capacity;

    mask_signals(SIG_BLOCK);
    capacity_raise_limit();
    remove_own_leftovers(settings);
    if (!open_entrances(daemon, error) ||
        !control_open(&daemon->control, settings->control_path, error) ||
        !capacity_plan(&capacity, settings, daemon->entrances, error) ||
        !workers_init(&daemon->workers, capacity.workers, error) ||
        !init_router(daemon, capacity.descriptors, error))
        return false;
    if (settings->max_connections > daemon->router->room.most_slots)
        router_notice(daemon->router,
                      "--max-connections is lowered to %u to fit %u descriptors; raise `ulimit -n`",
                      daemon->router->room.most_slots, capacity.limit);
    for (size_t i = 0; i < settings->entrance_count; i++)
        if (!entrance_start(&daemon->entrances[i], daemon->router, error))
            return false;
    daemon->control.router = daemon->router;
    daemon->control.entrances = daemon->entrances;
    if (!control_start(&daemon->control, main, reload, daemon, error))
        return false;
    monitor_start(&daemon->monitor, main, daemon->router);
    monitor_log_ready(&daemon->monitor, daemon->entrances);
    look_up_names(daemon);
    if (!workers_start(&daemon->workers, error))
        return false;
    handle_signals_and_time(daemon);
    monitor_announce_ready(&daemon->monitor);
    return true;
}

void daemon_run(const struct settings *settings, struct keyring *keyring, struct key_load *load)
{
    struct daemon daemon = {.settings = settings, .keyring = keyring, .load = load};
    struct error error;

    daemon.router = &daemon.client.router;
    if (!start(&daemon, &error)) {
        close_entrances(&daemon, false);
        control_close(&daemon.control);
        fail("%s", error.text);
        log_writer_finish();
        _exit(STATUS_FAILED);
    }
    loop_run(&daemon.workers.main);
    workers_join(&daemon.workers);
    control_close(&daemon.control);
    monitor_finish(&daemon.monitor);
    router_lock(daemon.router);
    peers_set_keys(daemon.router, NULL, 0, NULL);
    router_unlock(daemon.router);
    if (!daemon.reloading)
        keyring_wipe(keyring);
    log_writer_finish();
    exit(STATUS_DONE);
}
