#include "daemon/route/link_state.h"

#include "daemon/route/router.h"
#include "daemon/route/user.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FRESH_MS = 2000 };

static const unsigned may_follow[LINK_STATES] = {
    [LINK_NEW] = ONLY(LINK_DIALLING) | ONLY(LINK_STRANGER),
    [LINK_DIALLING] = ONLY(LINK_OFFERED) | ONLY(LINK_POOLED) | ONLY(LINK_KEY) | ONLY(LINK_LEAVING),
    [LINK_STRANGER] = ONLY(LINK_EVICTED) | ONLY(LINK_UNCONFIRMED) | ONLY(LINK_LEAVING),
    [LINK_EVICTED] = ONLY(LINK_UNCONFIRMED) | ONLY(LINK_LEAVING),
    [LINK_UNCONFIRMED] = ONLY(LINK_OFFERED) | FROM_TO(LINK_LINE, LINK_KEY) | ONLY(LINK_LEAVING),
    [LINK_OFFERED] = ONLY(LINK_RETIRED) | ONLY(LINK_STREAM) | ONLY(LINK_LEAVING),
    [LINK_RETIRED] = ONLY(LINK_STREAM) | ONLY(LINK_LEAVING),
    [LINK_POOLED] = ONLY(LINK_LINE) | ONLY(LINK_STREAM) | ONLY(LINK_LEAVING),
    [LINK_LINE] = ONLY(LINK_POOLED) | ONLY(LINK_STANDBY) | ONLY(LINK_LEAVING),
    [LINK_STANDBY] = ONLY(LINK_LINE) | ONLY(LINK_LEAVING),
    [LINK_KEY] = ONLY(LINK_LEAVING),
    [LINK_STREAM] = ONLY(LINK_COMPLETE) | ONLY(LINK_FAILED),
    [LINK_COMPLETE] = ONLY(LINK_GONE),
    [LINK_FAILED] = ONLY(LINK_GONE),
    [LINK_LEAVING] = ONLY(LINK_CLOSING) | ONLY(LINK_GONE),
    [LINK_CLOSING] = ONLY(LINK_GONE),
};

void peer_links_init(struct peer_links *links)
{
    list_init(&links->offered);
    list_init(&links->pooled);
    list_init(&links->standby);
    share_init(&links->spares, ROOM_SPARES);
    share_init(&links->handshakes, ROOM_HANDSHAKES);
}

bool peer_is_online(const struct peer *peer)
{
    const struct settings *settings = peer->router->settings;
    const struct peer_links *links = &peer->links;

    if (!is_server(settings) && settings->target_count > 0)
        return links->in_state[LINK_OFFERED] > 0;
    if (links->line || links->lacks_line)
        return links->line != NULL;
    if (!links->has_had_tunnel)
        return peer->feed.has_agreed;
    return count_links(links->in_state, CONFIRMED_STATES) > 0;
}

void peer_note_error(struct peer *peer, const char *text)
{
    free(peer->last_error);
    peer->last_error = text ? strdup(text) : NULL;
}

static void note_confirmation(struct link *link)
{
    struct peer *peer = link->peer;

    if (link->use != FOR_KEY && !peer_is_online(peer))
        peer_note_error(peer, NULL);
    link->ready_at = clock_now();
    link_refresh(link);
    peer->links.address = link->address;
    peer->links.lacks_line &= link->use != FOR_FORWARD;
    peer->links.has_had_tunnel |= link->use != FOR_KEY;
    router_count(link->router, NULL, HANDSHAKE_OK, 0);
}

/* Where the link can be evicted from, or NULL. A client dials only while it has room. */
static struct share *share_of(const struct link *link)
{
    if (link_is(link, ONLY(LINK_STRANGER) | ONLY(LINK_LEAVING)))
        return &link->router->room.strangers;
    if (!is_server(link->router->settings))
        return NULL;
    if (link_is(link, ONLY(LINK_UNCONFIRMED) | ONLY(LINK_RETIRED) | ONLY(LINK_KEY)))
        return &link->peer->links.handshakes;
    return link_is(link, SPARE_STATES & ~ONLY(LINK_LINE)) ? &link->peer->links.spares : NULL;
}

static struct list *spare_list_of(const struct link *link)
{
    struct peer_links *links = &link->peer->links;

    if (link->state == LINK_OFFERED)
        return &links->offered;
    if (link->state == LINK_POOLED)
        return &links->pooled;
    return link->state == LINK_STANDBY ? &links->standby : NULL;
}

/* Enters the link in the counts and lists of its state, or takes it out of them. */
static void register_link(struct link *link, bool enters)
{
    struct links *all = &link->router->links;
    const unsigned change = enters ? 1 : (unsigned)-1;

    if (!link_is(link, ALL_STATES))
        return;
    all->in_state[link->state] += change;
    all->dialling[link->use] += link->state == LINK_DIALLING ? change : 0;
    room_move(&link->router->room, &link->place, enters ? share_of(link) : NULL);
    if (!link->peer)
        return;

    struct peer_links *own = &link->peer->links;

    own->in_state[link->state] += change;
    if (link_is(link, CONFIRMED_STATES))
        own->last_seen = clock_now();
    list_remove(&link->spare_node);
    if (enters && spare_list_of(link))
        list_append(spare_list_of(link), &link->spare_node);
    if (link->state == LINK_LINE) {
        assert(own->line == (enters ? NULL : link));
        own->line = enters ? link : NULL;
        own->lacks_line = !enters;
    }
}

void link_set_state(struct link *link, enum link_state next)
{
    ASSERT_LOCKED(link->router);
    assert(may_follow[link->state] & ONLY(next));
    if (!link_is(link, CONFIRMED_STATES) && (ONLY(next) & CONFIRMED_STATES))
        note_confirmation(link);
    if (next == LINK_STREAM)
        link->opened_at = clock_now();
    register_link(link, false);
    link->state = next;
    register_link(link, true);
}

void link_assign(struct link *link, struct peer *peer, enum link_use use)
{
    ASSERT_LOCKED(link->router);
    register_link(link, false);
    link->peer = peer;
    link->use = use;
    register_link(link, true);
}

struct link *link_new(struct router *router, struct link_source source,
                      const struct stream_events *events)
{
    struct links *all = &router->links;
    struct link *link = calloc(1, sizeof *link);

    if (!link)
        return NULL;
    for (unsigned i = 1; i < router->loop_count; i++)
        if (all->on_worker[i] < all->on_worker[link->worker])
            link->worker = i;
    link->stream =
        stream_new(&router->loops[link->worker], &router->link_settings, source, events, link);
    if (!link->stream) {
        free(link);
        return NULL;
    }
    link->router = router;
    link->serial = ++all->serial;
    all->on_worker[link->worker]++;
    list_init(&link->node);
    list_init(&link->spare_node);
    list_append(&all->all, &link->node);
    return link;
}

void link_free(struct link *link)
{
    link_set_state(link, LINK_GONE);
    if (link->user)
        user_free(link->user);
    link->router->links.on_worker[link->worker]--;
    list_remove(&link->node);
    free(link);
}

/* Ending. */

bool link_end(struct link *link, enum outcome outcome, bool by_this_side)
{
    const bool is_whole = outcome == STREAM_OK && !by_this_side;

    if (link_is(link, ENDED_STATES))
        return false;
    link->end = (struct link_end){link->state, outcome, by_this_side};
    if (link->state == LINK_STREAM)
        link_set_state(link, is_whole ? LINK_COMPLETE : LINK_FAILED);
    else
        link_set_state(link, LINK_LEAVING);
    return true;
}

void link_abort(struct link *link, enum nh_abort_reason reason, enum outcome outcome,
                const char *why)
{
    if (!link_end(link, outcome, true))
        return;
    stream_command(link->stream)->abort = reason;
    if (why)
        link_report(link, outcome, 0, "%s", why);
}

void link_close(struct link *link, enum outcome outcome, const char *why)
{
    if (link_end(link, outcome, true) && why)
        link_report(link, outcome, 0, "%s", why);
    if (link->state == LINK_LEAVING)
        link_set_state(link, LINK_CLOSING);
    stream_command(link->stream)->close = true;
}

void link_drop(struct link *link)
{
    link_close(link, STREAM_OK, NULL);
}

/* Spares. */

void link_retire(struct link *link)
{
    link_set_state(link, LINK_RETIRED);
    stream_command(link->stream)->retire = true;
}

void link_ping(struct link *link, uint16_t count)
{
    struct stream_commands *commands = stream_command(link->stream);

    commands->ping = true;
    if (count > 0)
        commands->count = count;
    link->pinged_at = clock_now();
}

void link_refresh(struct link *link)
{
    link->fresh_until = clock_now() + FRESH_MS;
    link->pinged_at = 0;
}

/* Logging. */

void link_log(const struct link *link, bool with_name, const char *text)
{
    const struct settings *settings = link->router->settings;
    const bool named = with_name && link->peer && is_server(settings);
    const bool has_user = link->user && settings->mode != MODE_PIPE;
    char address[ADDRESS_TEXT_BYTES], user[ADDRESS_TEXT_BYTES];

    report("%s%s%s%s%s%s: %s",
           is_server(settings) ? sockaddr_format(address, &link->address) : settings->server.text,
           named ? " (" : "", named ? link->peer->name : "", named ? ")" : "",
           has_user ? " for user " : "",
           has_user ? sockaddr_format(user, &link->user->address) : "", text);
}

void link_report(const struct link *link, enum outcome outcome, unsigned abort_reason,
                 const char *format, ...)
{
    char text[768];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    if (link->ready_at && outcome != STREAM_EMPTY) /* a stranger can claim any peer's key id */
        peer_note_error(link->peer, outcome == STREAM_OK ? NULL : text);
    if (router_count(link->router, link->service, outcome, abort_reason))
        link_log(link, !link->router->settings->has_one_peer, text);
}
