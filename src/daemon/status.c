#include "daemon/status.h"

#include "daemon/capacity.h"
#include "daemon/config.h"
#include "daemon/keyring.h"
#include "daemon/listener.h"
#include "daemon/log.h"
#include "daemon/systemd.h"
#include "daemon/worker.h"

#include <stdio.h>
#include <string.h>

enum { UPDATE_MS = 1000, PINGS_PER_WATCHDOG = 4, LINE_BYTES = 256 };

static uv_timer_t update, watchdog;
static char last_line[LINE_BYTES];

/* A failure is logged once, until a write works again. */
static void write_stats(void)
{
    static bool failing;
    struct error error;
    const bool failed = config->stats_path && !stats_write(config->stats_path, &error);

    if (failed && !failing)
        report("%s", error.text);
    failing = failed;
}

static void on_update(uv_timer_t *timer)
{
    char line[LINE_BYTES];

    (void)timer;
    log_summarize(false);
    write_stats();
    stats_describe(line, sizeof line);
    if (strcmp(line, last_line) != 0)
        systemd_notify("STATUS=%s", line);
    memcpy(last_line, line, sizeof line);
}

/* One stuck worker is enough to let the watchdog bite. */
static void on_watchdog(uv_timer_t *timer)
{
    (void)timer;
    if (!workers_answered_ping())
        return;
    systemd_notify("WATCHDOG=1");
    workers_order(ORDER_PING);
}

bool status_start(uv_loop_t *loop, struct error *error)
{
    const uint64_t watchdog_ms = systemd_watchdog_ms();

    uv_timer_init(loop, &update);
    uv_timer_start(&update, on_update, UPDATE_MS, UPDATE_MS);
    uv_timer_init(loop, &watchdog);
    if (watchdog_ms > 0)
        uv_timer_start(&watchdog, on_watchdog, 0, 1 + watchdog_ms / PINGS_PER_WATCHDOG);
    return !config->stats_path || stats_write(config->stats_path, error);
}

static void describe_route(char *text, size_t size)
{
    const bool forward = config->use == NH_USE_FORWARD;
    char links[LINE_BYTES];
    char users[LINE_BYTES];

    listeners_describe(links, sizeof links, SOCKET_LINK);
    listeners_describe(users, sizeof users, SOCKET_APPLICATION);
    if (config->role == ROLE_SERVER)
        snprintf(text, size, "listening on %s, %s %s", links, forward ? "target" : "publishing",
                 forward ? config->target.text : users);
    else
        snprintf(text, size, "%s %s, server %s", forward ? "listening on" : "exposing",
                 forward ? users : config->target.text, config->server.text);
}

void status_log_ready(void)
{
    const size_t keys = keyring_count();
    char route[3 * LINE_BYTES];

    describe_route(route, sizeof route);
    log_notice("ready: %s; %zu key%s, %u worker%s, up to %u streams, %s kernels", route, keys,
               keys == 1 ? "" : "s", capacity->workers, capacity->workers == 1 ? "" : "s",
               capacity->streams, nhkex_backend());
}

void status_announce_ready(void)
{
    stats_describe(last_line, sizeof last_line);
    systemd_notify("READY=1\nSTATUS=%s", last_line);
}

void status_finish(void)
{
    log_summarize(true);
    write_stats();
}
