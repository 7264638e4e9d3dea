#include "daemon/commands.h"

#include "daemon/admin/control.h"
#include "daemon/admin/monitor.h"
#include "daemon/admin/stats_file.h"
#include "daemon/admin/systemd.h"
#include "daemon/capacity.h"
#include "daemon/net/log_writer.h"
#include "daemon/route/client.h"
#include "daemon/route/lifecycle.h"
#include "daemon/route/server.h"
#include "daemon/workers.h"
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

struct daemon {
    const struct settings *settings;
    struct client client; /* a server uses only the router in it */
    struct router *router;
    struct entrance *entrances;
    struct workers workers;
    struct monitor monitor;
    struct stats_file stats_file;
    struct control control;

    pthread_mutex_t reloading; /* guards the keyring */
    struct keyring *keyring;
    atomic_bool is_stopping;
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

/* Reloading. */

/* When it returns, the links of revoked keys are closed. */
static size_t reload(struct control *control, struct notes *notes)
{
    struct daemon *daemon = CONTAINER_OF(control, struct daemon, control);
    struct router *router = daemon->router;
    struct key_set keys;

    pthread_mutex_lock(&daemon->reloading);

    const bool is_whole = keyring_read(daemon->keyring, &keys, notes);

    router_lock(router);
    if (!is_whole || !router_set_keys(router, &keys, notes))
        notes_add(notes, NOTE_FAULT, "the old keys stay: out of memory");

    const size_t count = router->peers.keys.count;

    router_unlock(router);
    key_set_free(&keys);
    workers_await_turns(&daemon->workers);
    for (size_t i = 0; i < notes->count; i++)
        if (notes->list[i].kind != NOTE_INFO || daemon->settings->verbosity != LOG_QUIET)
            report("%s", notes->list[i].text);
    router_notice(router, "reloaded: %zu key%s", count, count == 1 ? "" : "s");
    pthread_mutex_unlock(&daemon->reloading);
    return count;
}

static void reload_on_hangup(void *argument)
{
    struct daemon *daemon = argument;
    const sigset_t hangup = signal_set(SIGHUP, SIGHUP);

    for (int number; sigwait(&hangup, &number) == 0;) {
        struct notes notes = {0};

        if (!daemon->is_stopping)
            systemd_notify("RELOADING=1\nMONOTONIC_USEC=%" PRIu64, uv_hrtime() / 1000);
        reload(&daemon->control, &notes);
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

static void close_entrances(struct daemon *daemon, bool drains)
{
    for (size_t i = 0; daemon->entrances && i < daemon->settings->entrance_count; i++)
        entrance_close(&daemon->entrances[i], drains);
}

/* On the first worker, which has the listeners. */
static void stop_accepting(void *argument)
{
    struct daemon *daemon = argument;
    struct router *router = daemon->router;

    close_entrances(daemon, true);
    router_lock(router);
    router_drain(router);

    const unsigned streams = room_slots_in_use(router);

    router_notice(router, "stopping: draining %u open stream%s for up to %u s", streams,
                  streams == 1 ? "" : "s", (unsigned)(daemon->settings->drain_ms / 1000));
    router_unlock(router);
}

/* It lasts until all links are gone, the time is up, or a second signal comes. */
static void drain(struct daemon *daemon)
{
    const struct router *router = daemon->router;
    uint64_t deadline = clock_now() + daemon->settings->drain_ms;

    daemon->is_stopping = true;
    daemon->monitor.ready_is_due = false;
    systemd_notify("STOPPING=1");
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
        keyring_wipe(daemon->keyring);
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
        *error = daemon->entrances[i].fault;
        if (is_for_links)
            return false;
    }
    return has_work;
}

static bool init_router(struct daemon *daemon, struct key_set *keys, unsigned descriptors,
                        struct error *error)
{
    const struct settings *settings = daemon->settings;
    const struct workers *workers = &daemon->workers;
    bool done = is_server(settings) ? router_init(daemon->router, settings, &server_role,
                                                  workers->loops, workers->count, descriptors)
                                    : client_init(&daemon->client, settings, workers->loops,
                                                  workers->count, descriptors);

    router_lock(daemon->router);
    done = done && router_set_keys(daemon->router, keys, NULL);
    router_unlock(daemon->router);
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

static bool start(struct daemon *daemon, struct key_set *keys, struct error *error)
{
    const struct settings *settings = daemon->settings;
    struct capacity capacity = {.limit = capacity_raise_limit()};

    remove_own_leftovers(settings);
    if (!open_entrances(daemon, error) ||
        !control_open(&daemon->control, settings->control_path, error) ||
        !capacity_plan(&capacity, settings, daemon->entrances, error) ||
        !workers_init(&daemon->workers, capacity.workers, error) ||
        !init_router(daemon, keys, capacity.descriptors, error))
        return false;
    if (settings->max_connections > daemon->router->room.most_slots)
        router_notice(daemon->router,
                      "--max-connections is lowered to %u to fit %u descriptors; raise `ulimit -n`",
                      daemon->router->room.most_slots, capacity.limit);
    for (size_t i = 0; i < settings->entrance_count; i++)
        if (!entrance_start(&daemon->entrances[i], daemon->router, error))
            return false;
    daemon->control.entrances = daemon->entrances;
    if (!stats_file_start(&daemon->stats_file, daemon->router))
        return error_set(error, NO_THREAD);
    monitor_log_ready(&daemon->monitor, daemon->entrances);
    for (struct service *service = &daemon->router->services.unnamed; service;
         service = service->next)
        look_up_early(daemon->router, service->target);
    look_up_early(daemon->router, is_server(settings) ? NULL : &daemon->client.remote);
    return start_threads(daemon, error);
}

void daemon_run(const struct settings *settings, struct keyring *keyring, struct key_set *keys)
{
    struct daemon daemon = {.settings = settings,
                            .monitor.ready_is_due = true,
                            .control.reload = reload,
                            .reloading = PTHREAD_MUTEX_INITIALIZER,
                            .keyring = keyring};
    sigset_t signals = signal_set(SIGINT, SIGTERM);
    struct error error;

    daemon.control.router = daemon.monitor.router = daemon.router = &daemon.client.router;
    sigaddset(&signals, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    signal(SIGCHLD, SIG_DFL); /* if it were ignored, a hook's status would be lost */
    if (!start(&daemon, keys, &error)) {
        close_entrances(&daemon, false);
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
