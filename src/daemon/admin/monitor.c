#include "daemon/admin/monitor.h"

#include "daemon/admin/metrics.h"
#include "daemon/admin/systemd.h"
#include "os/replace.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define READY "READY=1"

enum { UPDATE_MS = 1000, MOST_NAMED = 6 /* addresses of each kind in the ready line */ };

/* The statistics file. */

/* Whether there is anything to write. An idle daemon leaves the disk alone, which may be a board's
 * SD card. */
static bool gather_stats(struct monitor *monitor)
{
    const struct router *router = monitor->router;
    char *stats = NULL;
    size_t len;
    FILE *out = router->settings->stats_path && monitor->write_state != WRITE_RUNNING
                    ? open_memstream(&stats, &len)
                    : NULL;

    if (!out)
        return false;
    router_lock(router);
    metrics_write(out, router, router->settings->stats_path);
    router_unlock(router);

    const bool is_due = fclose(out) == 0 && (monitor->write_state == WRITE_FAILED ||
                                             !monitor->stats || strcmp(stats, monitor->stats) != 0);

    free(is_due ? monitor->stats : stats);
    monitor->stats = is_due ? stats : monitor->stats;
    return is_due;
}

/* A collector runs as another user, so everyone may read the file. A failure is logged once. */
static void write_stats(struct job *job)
{
    struct monitor *monitor = CONTAINER_OF(job, struct monitor, write);
    struct error error;
    const bool written = replace_file(monitor->router->settings->stats_path, monitor->stats,
                                      strlen(monitor->stats), 0644, &error);

    if (!written && !monitor->failure_is_logged)
        report("%s", error.text);
    monitor->failure_is_logged = !written;
}

static void on_stats_written(struct task *task)
{
    struct monitor *monitor = CONTAINER_OF(task, struct monitor, write.task);

    monitor->write_state = monitor->failure_is_logged ? WRITE_FAILED : WRITE_DONE;
}

/* For when no loop runs. */
static void write_stats_now(struct monitor *monitor)
{
    if (gather_stats(monitor)) {
        write_stats(&monitor->write);
        on_stats_written(&monitor->write.task);
    }
}

/* systemd's status. */

static void tell_systemd(struct monitor *monitor)
{
    const struct router *router = monitor->router;
    const uint64_t *results = router->services.unnamed.results;
    char line[sizeof monitor->status];
    uint64_t failed = 0;

    router_lock(router);
    for (enum outcome outcome = HANDSHAKE_JUNK; outcome < STREAM_OK; outcome++)
        failed += results[outcome];
    snprintf(line, sizeof line,
             "%u streams open, %u peers online; %" PRIu64 " handshakes done, %" PRIu64 " failed",
             room_slots_in_use(router), router->links.peers_online, results[HANDSHAKE_OK], failed);
    router_unlock(router);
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
    router_lock(monitor->router);
    router_summarize_log(monitor->router, now);
    router_unlock(monitor->router);
}

static void tick(struct task *task)
{
    struct monitor *monitor = CONTAINER_OF(task, struct monitor, tick);
    const uint64_t now = clock_now();

    summarize_log(monitor, now);
    if (gather_stats(monitor))
        monitor->write_state = job_start(&monitor->write, task->loop, write_stats, on_stats_written)
                                   ? WRITE_RUNNING
                                   : WRITE_FAILED;
    tell_systemd(monitor);
    task_schedule_at(task, now + UPDATE_MS);
}

void monitor_start(struct monitor *monitor, struct loop *loop, struct router *router)
{
    *monitor = (struct monitor){.router = router};
    task_init(&monitor->tick, loop, tick);
    task_schedule_at(&monitor->tick, clock_now() + UPDATE_MS);
    write_stats_now(monitor);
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

/* The last write waits a moment for one that is under way, but not for a disk that is stuck. */
void monitor_finish(struct monitor *monitor)
{
    summarize_log(monitor, NEVER);
    if (monitor->write_state == WRITE_RUNNING && job_wait(&monitor->write, UPDATE_MS))
        on_stats_written(&monitor->write.task);
    write_stats_now(monitor);
}

/* The ready line. */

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
        for (unsigned i = 0; entrance->setting->kind == kind && i < entrance->listener_count; i++)
            put_address(out, &named, part, entrance->setting->service,
                        sockaddr_format(text, &entrance->listeners[i].at));
}

void monitor_log_ready(struct monitor *monitor, const struct entrance *entrances)
{
    const struct router *router = monitor->router;
    const struct settings *settings = router->settings;
    const size_t count = settings->entrance_count, keys = router->peers.key_count;
    char routes[800] = "";
    FILE *out = fmemopen(routes, sizeof routes - 1, "w");
    unsigned targets = 0;

    if (!out)
        return;
    put_entrances(out, "listening on", ENTRANCE_LINKS, entrances, count);
    put_entrances(out, is_server(settings) ? "publishing" : "listening on", ENTRANCE_USERS,
                  entrances, count);
    put_entrances(out, "SOCKS on", ENTRANCE_SOCKS, entrances, count);
    for (size_t i = 0; i < settings->target_count; i++)
        put_address(out, &targets, is_server(settings) ? "target" : "exposing",
                    settings->targets[i].service, settings->targets[i].address.text);
    if (settings->key_feed.path)
        put_address(out, &(unsigned){0}, "keys to", NH_DEFAULT_SERVICE, settings->key_feed.path);
    if (!is_server(settings))
        put_address(out, &(unsigned){0}, "server", NH_DEFAULT_SERVICE, settings->server.text);
    fclose(out);
    router_notice(router, "ready: %s; %zu key%s, %u worker%s, up to %u streams, %s kernels", routes,
                  keys, keys == 1 ? "" : "s", router->loop_count,
                  router->loop_count == 1 ? "" : "s", router->room.most_slots, nhkex_backend());
}
