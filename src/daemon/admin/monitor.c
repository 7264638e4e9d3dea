#include "daemon/admin/monitor.h"

#include "daemon/admin/metrics.h"
#include "daemon/admin/systemd.h"
#include "os/replace.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define READY "READY=1"

enum { UPDATE_MS = 1000, MOST_NAMED = 6 /* addresses of each kind in the ready line */ };

struct name_check {
    struct name_check *next;
    struct task task;
    struct lookup_waiter waiter;
    const struct router *router;
    struct remote *remote;
};

/* An idle daemon leaves the disk alone, which may be a board's SD card. A collector runs as another
 * user, so everyone may read the file. */
static bool write_stats(struct monitor *monitor, struct error *error)
{
    char *stats = NULL;
    size_t len = 0;
    FILE *out = open_memstream(&stats, &len);

    if (!out)
        return error_set(error, "out of memory");
    shared_lock();
    metrics_write(out, monitor->router, monitor->stats_path);
    shared_unlock();

    const bool written = (fclose(out) == 0 || error_set(error, "out of memory")) &&
                         ((monitor->stats && strcmp(stats, monitor->stats) == 0) ||
                          replace_file(monitor->stats_path, stats, len, 0644, error));

    free(written ? monitor->stats : stats);
    monitor->stats = written ? stats : monitor->stats;
    return written;
}

/* A failure is logged once, and tried again until it passes. */
static void update_stats(struct monitor *monitor)
{
    struct error error;
    const bool failed = monitor->stats_path && !write_stats(monitor, &error);

    if (failed && !monitor->failing)
        report("%s", error.text);
    monitor->failing = failed;
}

static void tell_systemd(struct monitor *monitor)
{
    const struct router *router = monitor->router;
    const uint64_t *results = router->settings->services->unnamed.results;
    char line[sizeof monitor->status];
    uint64_t failed = 0;

    shared_lock();
    for (enum outcome outcome = HANDSHAKE_JUNK; outcome < STREAM_OK; outcome++)
        failed += results[outcome];
    snprintf(line, sizeof line,
             "%u streams open, %u peers online; %" PRIu64 " handshakes done, %" PRIu64 " failed",
             router->room.slots, router->peers_online, results[HANDSHAKE_OK], failed);
    shared_unlock();
    if (strcmp(monitor->state, READY) == 0) {
        if (!systemd_notify(READY "\nSTATUS=%s", line))
            return;
        memcpy(monitor->status, line, sizeof line);
    } else if (monitor->state[0] && !systemd_notify("%s", monitor->state)) {
        return;
    }
    monitor->state[0] = '\0';
    if (strcmp(line, monitor->status) != 0 && systemd_notify("STATUS=%s", line))
        memcpy(monitor->status, line, sizeof line);
}

static void summarize_log(struct monitor *monitor, uint64_t now)
{
    shared_lock();
    router_summarize_log(monitor->router, now);
    shared_unlock();
}

static void on_update(uv_timer_t *timer)
{
    struct monitor *monitor = CONTAINER_OF(timer, struct monitor, timer);

    summarize_log(monitor, clock_now());
    update_stats(monitor);
    tell_systemd(monitor);
}

void monitor_start(struct monitor *monitor, struct router *router, const char *stats_path)
{
    *monitor = (struct monitor){.router = router, .stats_path = stats_path};
    uv_timer_init(&router->loops->uv, &monitor->timer);
    uv_timer_start(&monitor->timer, on_update, UPDATE_MS, UPDATE_MS);
    update_stats(monitor);
}

void monitor_announce_ready(struct monitor *monitor)
{
    snprintf(monitor->state, sizeof monitor->state, READY);
    tell_systemd(monitor);
}

void monitor_announce_reloading(struct monitor *monitor)
{
    snprintf(monitor->state, sizeof monitor->state, "RELOADING=1\nMONOTONIC_USEC=%" PRIu64,
             uv_hrtime() / 1000);
    tell_systemd(monitor);
}

void monitor_announce_stopping(struct monitor *monitor)
{
    snprintf(monitor->state, sizeof monitor->state, "STOPPING=1");
    tell_systemd(monitor);
}

void monitor_finish(struct monitor *monitor)
{
    summarize_log(monitor, NEVER);
    update_stats(monitor);
}

static void on_name_checked(struct task *task)
{
    const struct name_check *check = CONTAINER_OF(task, struct name_check, task);

    shared_lock();
    if (check->remote->error)
        router_notice(check->router, "cannot resolve %s yet: %s", check->remote->address.host,
                      uv_strerror(check->remote->error));
    shared_unlock();
}

static void check_name(struct monitor *monitor, struct remote *remote)
{
    struct name_check *check = remote && remote->address.host[0] ? malloc(sizeof *check) : NULL;

    if (!check)
        return;
    *check = (struct name_check){.next = monitor->checks,
                                 .waiter.task = &check->task,
                                 .router = monitor->router,
                                 .remote = remote};
    monitor->checks = check;
    task_init(&check->task, monitor->router->loops, on_name_checked);
    list_init(&check->waiter.node);
    shared_lock();
    remote_look_up(remote, &check->waiter);
    shared_unlock();
}

/* Adds one address to a part of the ready line, such as "target db=5432 and mqtt=1883". */
static void put_address(FILE *out, unsigned *count, const char *part, const char *service,
                        const char *address)
{
    const bool is_named = strcmp(service, NH_DEFAULT_SERVICE) != 0;

    if (*count == 0)
        fprintf(out, "%s%s ", ftell(out) > 0 ? ", " : "", part);
    if (*count < MOST_NAMED)
        fprintf(out, "%s%s%s%s", *count > 0 ? " and " : "", is_named ? service : "",
                is_named ? "=" : "", address);
    else if (*count == MOST_NAMED)
        fputs(" and more", out);
    ++*count;
}

static void put_entrances(FILE *out, const char *part, enum entrance_kind kind,
                          const struct entrance *entrances, size_t count)
{
    char text[ADDRESS_TEXT_BYTES];
    unsigned named = 0;

    for (const struct entrance *entrance = entrances; entrance < entrances + count; entrance++)
        for (unsigned i = 0;
             entrance->kind == kind && entrance->is_open && i < entrance->listener_count; i++)
            if (entrance->listeners[i].is_open)
                put_address(out, &named, part, entrance->service,
                            sockaddr_format(text, &entrance->listeners[i].at));
}

void monitor_log_ready(struct monitor *monitor, const struct entrance *entrances, size_t count)
{
    const struct router *router = monitor->router;
    const struct route_settings *settings = router->settings;
    char routes[800] = "";
    FILE *out = fmemopen(routes, sizeof routes - 1, "w");
    unsigned targets = 0;

    if (!out)
        return;
    put_entrances(out, "listening on", ENTRANCE_LINKS, entrances, count);
    put_entrances(out, settings->server ? "listening on" : "publishing", ENTRANCE_USERS, entrances,
                  count);
    put_entrances(out, "SOCKS on", ENTRANCE_SOCKS, entrances, count);
    for (const struct service *service = settings->services->unnamed.next; service;
         service = service->next) {
        if (service->target)
            put_address(out, &targets, settings->server ? "exposing" : "target", service->name,
                        service->target->address.text);
        check_name(monitor, service->target);
    }
    if (settings->key_feed.path)
        put_address(out, &(unsigned){0}, "keys to", NH_DEFAULT_SERVICE, settings->key_feed.path);
    if (settings->server)
        put_address(out, &(unsigned){0}, "server", NH_DEFAULT_SERVICE,
                    settings->server->address.text);
    check_name(monitor, settings->server);
    fclose(out);
    router_notice(router, "ready: %s; %zu key%s, %u worker%s, up to %u streams, %s kernels", routes,
                  router->key_count, router->key_count == 1 ? "" : "s", router->loop_count,
                  router->loop_count == 1 ? "" : "s", router->room.limits.slots, nhkex_backend());
}
