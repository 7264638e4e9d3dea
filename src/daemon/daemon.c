#include "daemon/commands.h"

#include "daemon/admin/systemd.h"
#include "daemon/capacity.h"
#include "daemon/daemon.h"
#include "daemon/net/log_writer.h"
#include "daemon/route/lifecycle.h"
#include "daemon/route/server.h"
#include "os/replace.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    TICK_MS = 1000,
    DRAIN_POLL_MS = 20,
    DRAIN_LINGER_MS = 1000, /* for the last words of links that have failed */
    PINGS_PER_WATCHDOG = 4,
};

/* Signals are blocked in every thread, and two threads wait for them. */
static sigset_t signal_set(int first, int second)
{
    sigset_t set;

    sigemptyset(&set);
    sigaddset(&set, first);
    sigaddset(&set, second);
    return set;
}

/* Whether SIGINT or SIGTERM comes within that time. */
static bool await_stop_signal(long ms)
{
    const sigset_t set = signal_set(SIGINT, SIGTERM);

    return sigtimedwait(&set, NULL, &(struct timespec){ms / 1000, ms % 1000 * 1000000}) > 0;
}

static void reload_on_hangup(void *argument)
{
    struct daemon *daemon = argument;
    const sigset_t hangup = signal_set(SIGHUP, SIGHUP);

    for (int number; sigwait(&hangup, &number) == 0;) {
        struct notes notes = {0};

        if (!daemon->is_stopping)
            systemd_notify("RELOADING=1\nMONOTONIC_USEC=%" PRIu64, uv_hrtime() / 1000);
        daemon_reload(&daemon->control, NULL, 0, &notes);
        notes_free(&notes);
        if (!daemon->is_stopping && !systemd_notify("READY=1"))
            daemon->monitor.ready_is_due = true;
    }
}

/* One stuck worker is enough to let the watchdog bite. */
static void feed_watchdog(void *workers)
{
    for (;;) {
        workers_await_turns(workers);
        systemd_notify("WATCHDOG=1");
        uv_sleep((unsigned)(1 + systemd_watchdog_ms() / PINGS_PER_WATCHDOG));
    }
}

/* Stopping. */

/* On the first worker, which has the listeners. */
static void stop_accepting(void *argument)
{
    struct daemon *daemon = argument;
    struct router *router = daemon->router;

    entrances_close(router, true);
    router_lock(router);
    router_drain(router);

    const unsigned streams = room_slots_in_use(router);

    router_notice(router, "stopping: draining %u open stream%s for up to %u s", streams,
                  streams == 1 ? "" : "s", (unsigned)(router->settings->drain_ms / 1000));
    router_unlock(router);
}

/* It lasts until all links are gone, the time is up, or a second signal comes. */
static void drain(struct daemon *daemon)
{
    const struct router *router = daemon->router;
    uint64_t deadline = clock_now() + router->settings->drain_ms;

    daemon->is_stopping = true;
    daemon->monitor.ready_is_due = false;
    systemd_notify("STOPPING=1");
    control_give_way(&daemon->control);
    loop_call(router->loops, stop_accepting, daemon);
    do {
        router_lock(router);
        if (router_is_idle(router))
            deadline = list_is_empty(&router->links.all)
                           ? 0
                           : earlier(deadline, clock_now() + DRAIN_LINGER_MS);
        router_unlock(router);
        monitor_tick(&daemon->monitor);
    } while (clock_now() < deadline && !await_stop_signal(DRAIN_POLL_MS));
}

static void stop(struct daemon *daemon)
{
    struct router *router = daemon->router;

    router_lock(router);
    router_stop(router);
    router_unlock(router);
    workers_stop(&daemon->workers);
    control_close(&daemon->control);
    stats_file_finish(&daemon->stats_file);
    router_lock(router);
    router_summarize_log(router, NEVER);
    key_set_free(&router->peers.keys);
    router_unlock(router);
    if (pthread_mutex_trylock(&daemon->reloading) == 0)
        keyring_keep_only(daemon->keyring, NULL);
}

/* Starting. */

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
static bool open_entrances(struct router *router, struct error *error)
{
    const struct settings *settings = router->settings;
    bool has_work = settings->target_count + settings->rule_count > 0 || settings->key_feed.path;

    error_set(error, "out of memory");
    entrances_open(router);
    EACH_ENTRANCE (entrance, router) {
        const bool is_for_links = entrance->setting->kind == ENTRANCE_LINKS;

        if (entrance->state == ENTRANCE_OPENED) {
            has_work |= !is_for_links;
            continue;
        }
        *error = entrance->fault;
        if (is_for_links)
            return false;
    }
    return has_work;
}

static bool init_router(struct daemon *daemon, const struct settings *settings,
                        struct key_set *keys, struct error *error)
{
    const struct workers *workers = &daemon->workers;
    struct router *router = daemon->router;

    if (is_server(settings))
        router_init(router, settings, &server_role, workers->loops, workers->count);
    else if (!client_init(&daemon->client, settings, workers->loops, workers->count))
        return error_set(error, "out of memory");
    router_lock(router);
    const bool done = router_reload(router, settings,
                                    daemon->descriptors - capacity_needed_by(settings), keys, NULL);

    router_unlock(router);
    if (settings->key_feed.path)
        key_feed_find_keys(router);
    return done || error_set(error, "out of memory");
}

/* So that a mistyped name shows at once. */
static void look_up_early(const struct router *router, struct remote *remote)
{
    if (!remote || !remote->address->host[0])
        return;
    router_lock(router);
    remote->logs_failure = router->settings->verbosity != LOG_QUIET;
    remote_look_up(remote, router->loops, NULL);
    router_unlock(router);
}

static bool start_threads(struct daemon *daemon, struct error *error)
{
    if (!thread_start(reload_on_hangup, daemon) ||
        (systemd_watchdog_ms() > 0 && !thread_start(feed_watchdog, &daemon->workers)))
        return error_set(error, NO_THREAD);
    return control_start(&daemon->control, error) && workers_start(&daemon->workers, error);
}

static bool start(struct daemon *daemon, const struct settings *settings, struct key_set *keys,
                  struct error *error)
{
    struct capacity capacity;

    remove_own_leftovers(settings);
    if (!capacity_plan(&capacity, settings, error))
        return false;
    daemon->descriptors = capacity.descriptors;
    if (!workers_init(&daemon->workers, capacity.workers, error) ||
        !init_router(daemon, settings, keys, error) || !open_entrances(daemon->router, error) ||
        !control_open(&daemon->control, settings->control_path, error))
        return false;
    if (settings->max_connections > daemon->router->room.most_slots)
        router_notice(daemon->router,
                      "--max-connections is lowered to %u to fit %u descriptors; raise `ulimit -n`",
                      daemon->router->room.most_slots, capacity.limit);
    entrances_update(daemon->router);
    if (!stats_file_start(&daemon->stats_file, daemon->router))
        return error_set(error, NO_THREAD);
    monitor_log_ready(&daemon->monitor);
    for (struct service *service = daemon->router->services.unnamed.next; service;
         service = service->next)
        look_up_early(daemon->router, service->target);
    look_up_early(daemon->router, is_server(settings) ? NULL : &daemon->client.remote);
    return start_threads(daemon, error);
}

void daemon_run(const struct settings *settings, struct keyring *keyring, struct key_set *keys)
{
    struct daemon daemon = {.monitor.ready_is_due = true,
                            .control.reload = daemon_reload,
                            .reloading = PTHREAD_MUTEX_INITIALIZER,
                            .keyring = keyring};
    sigset_t signals = signal_set(SIGINT, SIGTERM);
    struct error error;

    daemon.control.router = daemon.monitor.router = daemon.router = &daemon.client.router;
    sigaddset(&signals, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    signal(SIGCHLD, SIG_DFL); /* if it were ignored, a hook's status would be lost */
    if (!start(&daemon, settings, keys, &error)) {
        if (daemon.router->settings)
            entrances_close(daemon.router, false);
        control_close(&daemon.control);
        fail("%s", error.text);
        log_writer_finish();
        _exit(STATUS_FAILED);
    }
    do
        monitor_tick(&daemon.monitor);
    while (!await_stop_signal(TICK_MS));
    drain(&daemon);
    stop(&daemon);
    log_writer_finish();
    exit(STATUS_DONE);
}
