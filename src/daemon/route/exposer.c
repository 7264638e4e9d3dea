#include "daemon/route/exposer.h"

#include "daemon/route/router.h"

enum { VERDICT_MS = 3000, ASK_AGAIN_MS = 1000 };

static void ping(struct link *link, unsigned count)
{
    struct stream_commands *commands = stream_command(link->stream);

    commands->ping = true;
    if (count > 0)
        commands->count = (uint16_t)earlier(count, UINT16_MAX);
}

static void log_presence(struct peer *peer, const char *what)
{
    char address[ADDRESS_TEXT_BYTES];
    const uint64_t now = clock_now();

    if (peer->router->settings->verbosity == LOG_QUIET || peer->router->phase != ROUTER_RUNNING)
        return;
    log_window_summarize(&peer->exposer.window, now, peer->name);
    if (log_window_allows(&peer->exposer.window, now))
        report("%s %s %s", peer->name, what, sockaddr_format(address, &peer->exposer.address));
}

static void make_line(struct link *link)
{
    struct peer *peer = link->peer;

    if (peer->links.line)
        link_set_state(peer->links.line, LINK_POOLED);
    link_set_state(link, LINK_LINE);
    pool_note_ready(link);
    peer->exposer.instance = link->instance;
    peer->exposer.address = link->address;
}

static void keep_line(struct peer *peer)
{
    if (!peer->links.line && !list_is_empty(&peer->links.pooled))
        link_set_state(spare_at(peer->links.pooled.prev), LINK_LINE);
}

/* Users wait for the verdict, since the old client's links may be dead and yet look fresh. */
static void challenge(struct peer *peer)
{
    peer->pool.paused = true;
    peer->exposer.verdict_due = clock_now() + VERDICT_MS;
    ping(peer->links.line, 0);
    LIST_EACH (node, &peer->links.pooled)
        ping(spare_at(node), 0);
}

void exposer_add_link(struct link *link)
{
    struct peer *peer = link->peer;

    keep_line(peer);
    if (!peer->links.line || peer->exposer.instance == link->instance) {
        make_line(link);
        return;
    }
    link_set_state(link, LINK_STANDBY);
    if (!peer->pool.paused)
        challenge(peer);
}

void exposer_heard(struct link *link)
{
    struct peer *peer = link->peer;
    char holder[ADDRESS_TEXT_BYTES];

    if (!peer->pool.paused || link->state == LINK_STANDBY)
        return;
    sockaddr_format(holder, &link->address);
    LIST_EACH (node, &peer->links.standby) {
        link_report(spare_at(node), STREAM_DUPLICATE, 0,
                    "refused: another client holds this key, at %s; give each its own", holder);
        link_abort(spare_at(node), NH_ABORT_KEY_IN_USE, STREAM_OK, NULL);
    }
    peer->pool.paused = false;
}

static void drop_spares(struct peer *peer)
{
    LIST_EACH (node, &peer->links.pooled)
        link_drop(spare_at(node));
    if (peer->links.line)
        link_drop(peer->links.line);
}

/* The old client is silent or gone, so the first rival takes the name. */
static void replace_client(struct peer *peer)
{
    peer->pool.paused = false;
    if (list_is_empty(&peer->links.standby))
        return;
    drop_spares(peer);
    LIST_EACH (node, &peer->pool.unanswered) {
        list_remove(node);
        stream_command(CONTAINER_OF(node, struct link, unanswered_node)->stream)->withdraw = true;
    }
    log_presence(peer, "went offline: a new client takes the place of the silent one at");
    peer->exposer.online = false;
    peer->exposer.asked = 0;
    LIST_EACH (node, &peer->links.standby)
        if (!peer->links.line || spare_at(node)->instance == peer->exposer.instance)
            make_line(spare_at(node));
    if (!list_is_empty(&peer->links.standby))
        challenge(peer);
}

static void ask_for_links(struct peer *peer, struct link *line, unsigned lacking, uint64_t now)
{
    struct exposer *exposer = &peer->exposer;

    if (lacking > exposer->asked || (lacking > 0 && now >= exposer->asked_at + ASK_AGAIN_MS)) {
        ping(line, lacking);
        exposer->asked_at = now;
    }
    if (lacking > 0)
        alarm_set(&peer->alarm, exposer->asked_at + ASK_AGAIN_MS);
}

void exposer_settle(struct peer *peer)
{
    struct exposer *exposer = &peer->exposer;
    const uint64_t now = clock_now();

    keep_line(peer);
    if (peer->pool.paused && (!peer->links.line || now >= exposer->verdict_due))
        replace_client(peer);
    if (peer->pool.paused)
        alarm_set(&peer->alarm, exposer->verdict_due);

    const unsigned lacking = pool_settle(peer);

    if (peer->router->phase != ROUTER_RUNNING)
        drop_spares(peer);

    struct link *line = peer->links.line;

    if (exposer->online != (line != NULL))
        log_presence(peer, line ? "is online, from" : "went offline, from");
    exposer->online = line != NULL;
    if (line)
        ask_for_links(peer, line, lacking, now);
    exposer->asked = line ? lacking : 0;
}
