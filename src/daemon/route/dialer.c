#include "daemon/route/dialer.h"

enum { MOST_EXPOSED = 1024 };

static bool dial(struct client *client, enum purpose purpose)
{
    struct router *router = &client->router;
    const bool may_dial = router->key_count > 0 && !router->stopping &&
                          router->room.links < router->room.limits.links;
    struct link *link = may_dial ? link_new(router) : NULL;

    if (!link)
        return false;
    link->stream = stream_dial(link_loop(link), &router->settings->link, router->settings->server,
                               client->events, link);
    if (!link->stream) {
        link_free(link);
        return false;
    }
    link->purpose = purpose;
    link->is_dialling = true;
    client->in_flight[purpose]++;
    if (purpose == FOR_REVERSE && client->requested > 0)
        client->requested--;
    if (purpose == FOR_KEY) {
        client->key_link = link;
        client->key_due = NEVER;
    }
    return true;
}

/* When a link for that purpose is next wanted: 0 for now. */
static uint64_t next_need(const struct client *client, enum purpose purpose, uint64_t now)
{
    const struct route_settings *settings = client->router.settings;
    const unsigned in_flight = client->in_flight[purpose];

    if (purpose == FOR_FORWARD)
        return settings->has_users && in_flight < client->lacking ? 0 : NEVER;
    if (client->router.draining)
        return NEVER;
    if (purpose == FOR_KEY) {
        if (!settings->key_feed.path || client->key_link || client->router.installs > 0)
            return NEVER;
        return now >= client->key_due ? 0 : client->key_due;
    }
    if (!settings->exposes || in_flight >= MOST_IN_FLIGHT || client->exposed >= MOST_EXPOSED)
        return NEVER;
    return client->requested > 0 || client->exposed + in_flight == 0 ? 0 : NEVER;
}

static uint64_t next_dial(struct client *client, enum purpose purpose, uint64_t now)
{
    const unsigned *in_flight = client->in_flight;
    const uint64_t times[] = {
        next_need(client, purpose, now),
        backoff_next_attempt(&client->backoffs[purpose], now, in_flight[purpose]),
        backoff_next_attempt(&client->backoff, now,
                             in_flight[FOR_REVERSE] + in_flight[FOR_KEY] + in_flight[FOR_FORWARD]),
    };
    const uint64_t later = times[0] > times[1] ? times[0] : times[1];

    return later > times[2] ? later : times[2];
}

void dialer_run(struct client *client)
{
    const uint64_t now = clock_now();

    while (client->user_dials > 0 && next_need(client, FOR_FORWARD, now) == 0 &&
           dial(client, FOR_FORWARD))
        client->user_dials--;
    for (enum purpose purpose = 0; purpose < PURPOSES; purpose++) {
        uint64_t due;

        while ((due = next_dial(client, purpose, now)) == 0 && dial(client, purpose))
            continue;
        if (due > 0)
            alarm_set(&client->alarm, due);
    }
}

/* Each user who joins the queue may dial once at once. */
void dialer_get_links(struct router *router, struct pool *pool, unsigned lacking)
{
    struct client *client = client_of(router);

    if (pool->user_count > client->users_seen)
        client->user_dials += pool->user_count - client->users_seen;
    client->user_dials = (unsigned)earlier(client->user_dials, pool->user_count);
    client->users_seen = pool->user_count;
    client->lacking = lacking;
    dialer_run(client);
}

void dialer_on_alarm(struct alarm *alarm)
{
    struct client *client = CONTAINER_OF(alarm, struct client, alarm);

    if (client->key_link && clock_now() >= client->key_due)
        link_close(client->key_link, STREAM_SILENT, "timed out: the server installed no key");
    else if (client->key_link)
        alarm_set(alarm, client->key_due);
    dialer_run(client);
}
