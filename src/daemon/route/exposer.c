#include "daemon/route/exposer.h"

#include "daemon/route/router.h"

enum { VERDICT_MS = 3000, ASK_AGAIN_MS = 1000, MOST_DOUBLINGS = 5 };

/* Who holds the name. */

static void make_line(struct link *link)
{
    struct peer *peer = link->peer;

    if (peer->links.line)
        link_set_state(peer->links.line, LINK_POOLED);
    link_set_state(link, LINK_LINE);
    peer->exposer.holder = link->instance;
    peer->exposer.address = link->address;
    peer->exposer.verdict_due = 0;
}

static void drop_all(struct list *spares)
{
    LIST_EACH (node, spares)
        link_drop(spare_at(node));
}

static void log_new_holder(struct link *link, const char *how)
{
    struct peer *peer = link->peer;
    char old[ADDRESS_TEXT_BYTES], new[ADDRESS_TEXT_BYTES];

    if (log_window_allows(&peer->exposer.window, clock_now()))
        router_notice(link->router, "%s: the client at %s %s from the one at %s", peer->name,
                      sockaddr_format(new, &link->address), how,
                      sockaddr_format(old, &peer->exposer.address));
    peer->exposer.asked = 0;
}

/* Gives the peer a line if it can have one, and passes the verdict on a silent holder. */
static void keep_line(struct peer *peer, uint64_t now)
{
    struct peer_links *links = &peer->links;
    struct exposer *exposer = &peer->exposer;

    if (list_is_empty(&links->standby))
        exposer->verdict_due = 0;
    if (exposer->verdict_due && now >= exposer->verdict_due) {
        drop_all(&links->pooled);
        if (links->line)
            link_drop(links->line);
    }
    if (!links->line && !list_is_empty(&links->pooled)) {
        link_set_state(spare_at(links->pooled.prev), LINK_LINE);
    } else if (!links->line && !list_is_empty(&links->standby)) {
        exposer->ousted = exposer->holder;
        exposer->has_ousted = true;
        log_new_holder(spare_at(links->standby.prev), "takes over the name");
        make_line(spare_at(links->standby.prev));
    }
    if (exposer->verdict_due)
        peer_settle_at(peer, exposer->verdict_due);
}

static void make_stale(struct link *link)
{
    link->fresh_until = 0;
    link_ping(link, 0);
}

/* The newcomer may be the holder after a reboot, whose old links are dead and yet look fresh. */
static void stand_by(struct link *link)
{
    struct peer *peer = link->peer;
    char holder[ADDRESS_TEXT_BYTES];

    LIST_EACH (node, &peer->links.standby)
        if (spare_at(node)->instance == link->instance)
            link_drop(spare_at(node));
    link_set_state(link, LINK_STANDBY);
    link_report(link, STREAM_DUPLICATE, 0, "stands by: another client holds this key, at %s",
                sockaddr_format(holder, &peer->exposer.address));
    if (peer->exposer.verdict_due)
        return;
    peer->exposer.verdict_due = clock_now() + VERDICT_MS;
    make_stale(peer->links.line);
    LIST_EACH (node, &peer->links.pooled)
        make_stale(spare_at(node));
}

void exposer_add_link(struct link *link)
{
    struct peer *peer = link->peer;
    struct exposer *exposer = &peer->exposer;
    const bool has_returned = exposer->has_ousted && exposer->ousted == link->instance;

    keep_line(peer, clock_now());
    if (!peer->links.line && !room_has_line(link->router)) {
        link_abort(link, NH_ABORT_BUSY, HANDSHAKE_BUSY, NO_ROOM_FOR_LINE);
        return;
    }
    if (peer->links.line && exposer->holder != link->instance && !has_returned) {
        stand_by(link);
        return;
    }
    if (peer->links.line && exposer->holder != link->instance) {
        log_new_holder(link, "takes back the name");
        drop_all(&peer->links.pooled);
        link_set_state(peer->links.line, LINK_STANDBY);
    }
    exposer->has_ousted &= !has_returned;
    make_line(link);
}

void exposer_heard(struct link *link)
{
    if (link->state != LINK_STANDBY)
        link->peer->exposer.verdict_due = 0;
}

/* If a change could not be logged, the present state is once that is allowed again. */
static void log_presence(struct peer *peer, uint64_t now)
{
    struct exposer *exposer = &peer->exposer;
    const bool is_online = peer->links.line != NULL;
    char address[ADDRESS_TEXT_BYTES];

    if (peer->router->settings->verbosity == LOG_QUIET)
        return;
    if (is_online != exposer->is_online || (exposer->log_is_behind && now >= exposer->window.end)) {
        log_window_summarize(&exposer->window, now, peer->name);
        exposer->is_online = is_online;
        exposer->log_is_behind = !log_window_allows(&exposer->window, now);
        if (!exposer->log_is_behind)
            report("%s %s, from %s", peer->name, is_online ? "is online" : "went offline",
                   sockaddr_format(address, &exposer->address));
    }
    if (exposer->log_is_behind)
        peer_settle_at(peer, exposer->window.end);
}

/* It asks whenever the number grows. It repeats itself, in case the client's dials have failed, but
 * only once the last request has been answered. With no user waiting it does so ever more rarely,
 * or after a restart a large fleet's requests would leave the server no time to accept their links.
 */
static void ask_for_links(struct peer *peer, unsigned lacking, uint64_t now)
{
    struct exposer *exposer = &peer->exposer;
    struct link *line = peer->links.line;
    const bool may_repeat = line && lacking > 0 && !line->pinged_at;

    if (lacking != exposer->asked || peer->pool.user_count > 0)
        exposer->doublings = 0;

    const uint64_t due = exposer->asked_at + ((uint64_t)ASK_AGAIN_MS << exposer->doublings);

    if (line && (lacking > exposer->asked || (may_repeat && now >= due))) {
        link_ping(line, (uint16_t)earlier(lacking, UINT16_MAX));
        exposer->doublings += lacking == exposer->asked && exposer->doublings < MOST_DOUBLINGS;
        exposer->asked_at = now;
    } else if (may_repeat) {
        peer_settle_at(peer, due);
    }
    exposer->asked = line ? lacking : 0;
}

void exposer_settle(struct peer *peer)
{
    struct router *router = peer->router;
    const uint64_t now = clock_now();

    if (router->phase != ROUTER_RUNNING) { /* no new link can come, so a user may have the line */
        if (peer->links.line)
            link_set_state(peer->links.line, LINK_POOLED);
        drop_all(&peer->links.standby);
        pool_settle(peer);
        return;
    }
    keep_line(peer, now);
    log_presence(peer, now);

    const struct shortfall lacking = pool_settle(peer);
    const unsigned wanted = peer->links.line ? lacking.for_reserve : 0;
    const unsigned for_reserve = (unsigned)earlier(wanted, room_for_spares(router));

    if (for_reserve < wanted && !router->room.shortage_is_logged)
        router_notice(router, NO_ROOM_FOR_SPARES ", so some users will wait for theirs");
    router->room.shortage_is_logged |= for_reserve < wanted;
    ask_for_links(peer, lacking.for_users + for_reserve, now);
}
