#include "daemon/admin/monitor.h"

#include "daemon/admin/systemd.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { MOST_NAMED = 6 }; /* addresses of each kind in the ready line */

void monitor_tick(struct monitor *monitor)
{
    struct router *router = monitor->router;
    const uint64_t *results = router->services.unnamed.results;
    char line[sizeof monitor->status];
    uint64_t failed = 0;

    router_lock(router);
    router_summarize_log(router, clock_now());
    for (enum outcome outcome = HANDSHAKE_JUNK; outcome < STREAM_OK; outcome++)
        failed += results[outcome];
    snprintf(line, sizeof line,
             "%u streams open, %u peers online; %" PRIu64 " handshakes done, %" PRIu64 " failed",
             room_slots_in_use(router), peers_count_online(&router->peers), results[HANDSHAKE_OK],
             failed);
    router_unlock(router);

    const bool is_ready = atomic_exchange(&monitor->ready_is_due, false);

    if (!is_ready && strcmp(line, monitor->status) == 0)
        return;
    if (systemd_notify("%sSTATUS=%s", is_ready ? "READY=1\n" : "", line))
        memcpy(monitor->status, line, sizeof line);
    else if (is_ready)
        monitor->ready_is_due = true;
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
                          const struct router *router)
{
    char text[ADDRESS_TEXT_BYTES];
    unsigned named = 0;

    router_lock(router);
    EACH_ENTRANCE (entrance, router) {
        if (entrance->state != ENTRANCE_WATCHED || entrance->setting->kind != kind)
            continue;
        for (unsigned i = 0; i < entrance->listener_count; i++)
            put_address(out, &named, part, entrance->setting->service,
                        sockaddr_format(text, &entrance->listeners[i].at));
    }
    router_unlock(router);
}

void monitor_log_ready(const struct monitor *monitor)
{
    const struct router *router = monitor->router;
    const struct settings *settings = router->settings;
    const size_t keys = router->peers.keys.count;
    char routes[800] = "";
    FILE *out = fmemopen(routes, sizeof routes - 1, "w");
    unsigned targets = 0;

    if (!out)
        return;
    put_entrances(out, "listening on", ENTRANCE_LINKS, router);
    put_entrances(out, is_server(settings) ? "publishing" : "listening on", ENTRANCE_USERS, router);
    put_entrances(out, "SOCKS on", ENTRANCE_SOCKS, router);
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
