#include "daemon/route/link_events.h"

#include "daemon/route/key_feed.h"
#include "daemon/route/origin.h"

#include <stdio.h>
#include <string.h>

void link_on_answered(void *owner)
{
    struct link *link = owner;

    if (!link->user)
        return;
    list_remove(&link->pool_node);
    pool_note_service(&link->peer->pool, link->user->request.service, true);
}

static void set_meters(struct application *app, struct link *link)
{
    app->meters[0] = &link->service->meter;
    app->meters[1] = &link->peer->meter;
}

void link_on_take_user(void *owner, const struct nh_link *state, struct application *app)
{
    struct link *link = owner;
    struct user *user = link->user;

    if (!user) {
        if (!key_feed_attach(link, state, app))
            link_close(link, STREAM_BROKEN, "out of memory");
        return;
    }
    if (!link->service->name[0])
        link->service = services_learn(link->router->settings->services, user->request.service);
    user_reply(user, SOCKS_SUCCEEDED);
    app->holds_byte = user->holds_byte;
    app->is_user = true;
    app->fd = link->user_fd = user->fd;
    app->family = user->address.any.sa_family;
    user->fd = -1;
    set_meters(app, link);
}

void link_on_started(void *owner, const struct nh_link *state, unsigned port)
{
    const struct link *link = owner;
    char text[256], seen[48] = "";

    if (link->router->settings->verbosity != LOG_VERBOSE)
        return;
    if (port)
        snprintf(seen, sizeof seen, ", the target sees port %u", port);
    snprintf(text, sizeof text, "stream open: %s + X25519, %s, keepalive %u s, service %s%s",
             nhkex_scheme_name(state->header.scheme),
             nh_cipher_fastest(state->agreed.ciphers)->name, state->agreed.keepalive,
             link->user ? link->user->request.service : link->service->name, seen);
    link_log(link, true, text);
}

enum nh_abort_reason link_serve(struct link *link, const char *name, const struct nh_origin *origin,
                                struct application *app)
{
    struct router *router = link->router;
    struct service *service = services_find(router->settings->services, name);
    const bool is_server = !router->settings->server;

    if (!service || !service->target) {
        link_report(link, NULL, STREAM_UNKNOWN, 0, "refused: there is no such service as %s", name);
        return NH_ABORT_NO_SERVICE;
    }
    if (!service_allows(service, link->peer->name)) {
        link_report(link, service, STREAM_DENIED, 0, "refused: %s is not allowed the service %s",
                    link->peer->name, name);
        return NH_ABORT_NO_SERVICE;
    }
    if (!slot_take(router, link->peer)) {
        link_report(link, service, STREAM_BUSY, 0,
                    "refused: the limit of %u connections is reached", router->room.limits.slots);
        return NH_ABORT_BUSY;
    }
    link->has_slot = true;
    link_become_stream(link, service);
    app->target = service->target;
    set_meters(app, link);
    if (service->proxy_protocol)
        app->preamble_len =
            proxy_header_write(app->preamble, origin, is_server ? link->peer->name : NULL);
    return 0;
}

static enum outcome outcome_of_fault(const struct link *link, const struct nh_link *state)
{
    static const enum outcome outcomes[] = {
        [NH_FAULT_EMPTY] = HANDSHAKE_EMPTY,       [NH_FAULT_JUNK] = HANDSHAKE_JUNK,
        [NH_FAULT_MISMATCH] = HANDSHAKE_MISMATCH, [NH_FAULT_KEY] = HANDSHAKE_KEY,
        [NH_FAULT_BUSY] = HANDSHAKE_BUSY,         [NH_FAULT_TIMEOUT] = HANDSHAKE_TIMEOUT,
        [NH_FAULT_SILENT] = STREAM_SILENT,        [NH_FAULT_ABORTED] = STREAM_ABORTED,
        [NH_FAULT_BROKEN] = STREAM_BROKEN,
    };

    if (state->fault == NH_FAULT_BROKEN && !link->confirmed)
        return HANDSHAKE_BROKEN;
    if (state->abort_reason == NH_ABORT_RESET && link->has_slot && !state->has_received)
        return STREAM_EMPTY;
    return outcomes[state->fault];
}

enum outcome link_describe_end(char *text, size_t size, const struct link *link,
                               const struct nh_link *state, const struct stream_end *end)
{
    const struct route_settings *settings = link->router->settings;
    const char *app = link->user ? "the user's connection" : "the target's connection";

    switch (end->result) {
    case STREAM_LINK_FAULT:
        if (state->fault == NH_FAULT_BUSY && !settings->server)
            snprintf(text, size, "refused: busy, the limit of %u connections is reached",
                     link->router->room.limits.slots);
        else if (state->abort_reason == NH_ABORT_NO_SERVICE && link->user)
            snprintf(text, size, "%s: %s", end->why, link->user->request.service);
        else
            snprintf(text, size, "%s", end->why);
        return outcome_of_fault(link, state);
    case STREAM_NO_SERVER:
        snprintf(text, size, "cannot reach the server: %s", end->why);
        return HANDSHAKE_UNREACHABLE;
    case STREAM_NO_TARGET:
        snprintf(text, size, "cannot reach the target %s: %s", link->service->target->address.text,
                 end->why);
        return STREAM_UNREACHABLE;
    case STREAM_APP_FAILED:
        snprintf(text, size, "%s failed: %s", settings->is_pipe ? "standard input or output" : app,
                 end->why);
        return link->user && !state->has_sent && !settings->is_pipe ? STREAM_EMPTY : STREAM_RESET;
    default:
        if (!link->why && link->user && end->result == STREAM_CANCELLED) {
            snprintf(text, size, "a spare link timed out: it gave no answer");
            return STREAM_SILENT;
        }
        snprintf(text, size, "%s", link->why ? link->why : "");
        return link->why && end->result == STREAM_CANCELLED ? link->outcome : STREAM_OK;
    }
}

/* Any number of spares may have died unseen, but only a few new links may fail under one user. */
static bool may_retry(struct link *link)
{
    struct user *user = link->user;

    if (clock_now() >= user->deadline || (!link->pinged && user->retries == 0))
        return false;
    user->retries -= !link->pinged;
    return true;
}

void link_note_end(struct link *link, const struct nh_link *state, const struct stream_end *end)
{
    struct router *router = link->router;
    struct user *user = link->user;
    char text[512];
    const enum outcome outcome = link_describe_end(text, sizeof text, link, state, end);
    const bool retries = user && link->service && end->user_is_intact && may_retry(link);

    link_set_ended(link, end->result != STREAM_COMPLETE);
    if (user && user->fd == -1 && end->user_is_intact)
        user->fd = link->user_fd;
    if (retries) { /* the user's stream has yet to happen, so this one counts as a spare */
        router->room.stream_links--;
        link->service = NULL;
    }
    if (!link->is_silent && (outcome != STREAM_OK || (link->service && !link->failed)))
        link_report(link, link->service, outcome, state->abort_reason, "%s", text);
    if (!link->service)
        room_move(&router->room, &link->place, &router->room.strangers);
    if (user && state->abort_reason == NH_ABORT_NO_SERVICE) {
        pool_note_service(&link->peer->pool, user->request.service, false);
        user->refusal = SOCKS_REFUSED;
    }
    if (retries) {
        link->user = NULL;
        pool_add_user(user);
    } else if (user) {
        user_disconnect(user);
    }
}

static void evict(struct link *link)
{
    static const char why[] = "dropped: too many handshakes are unfinished";
    const enum room_class class = link->place.share->class;

    if (class == ROOM_STRANGERS) {
        room_move(&link->router->room, &link->place, NULL);
        link->outcome = HANDSHAKE_EVICTED;
        link->why = why;
        stream_command(link->stream)->evict = true;
    } else if (class == ROOM_HANDSHAKES) {
        link_close(link, HANDSHAKE_EVICTED, link->confirmed ? NULL : why);
    } else if (link->purpose == FOR_REVERSE) {
        link_close(link, STREAM_BUSY, "dropped: there is no room for so many spare links");
        pool_note_crowding(link->peer);
    } else {
        link_report(link, NULL, STREAM_BUSY, 0,
                    "retired: there is no room for so many spare links");
        link_retire(link);
    }
}

void links_make_room(struct router *router)
{
    for (struct place *place; (place = room_excess(&router->room));)
        evict(CONTAINER_OF(place, struct link, place));
}

static void settle_pools(struct router *router)
{
    LIST_EACH (node, &router->peers)
        pool_settle(CONTAINER_OF(node, struct peer, node));
}

/* It does not wait for the peer to read the ABORT, since the link and its slot must go at once. */
static void revoke_link(struct link *link, const char *why)
{
    link_abort(link, NH_ABORT_REVOKED, link->confirmed ? STREAM_REVOKED : HANDSHAKE_KEY, why);
    link_drop(link);
}

/* A key that has a new name keeps the streams that this name may have. Its spares must not serve
 * the old name's users, nor may it agree on a key for that name. */
void links_check_keys(struct router *router)
{
    LIST_EACH (node, &router->links) {
        struct link *link = CONTAINER_OF(node, struct link, node);
        const struct peer_key *key = peer_key_find(router, link->key_id);

        if (!link->peer || (key && key->peer == link->peer))
            continue;
        if (!key)
            revoke_link(link, "aborted: its key was revoked");
        else if (link->has_slot && !service_allows(link->service, key->peer->name))
            revoke_link(link, "aborted: its key's new name is not allowed the service");
        else if (!link->service && link->confirmed && link->purpose != FOR_FORWARD)
            link_drop(link);
    }
    router->role->keys_changed(router);
    settle_pools(router);
}

void links_drain(struct router *router)
{
    router->draining = true;
    router->role->drain(router);
    settle_pools(router);
}

void links_stop(struct router *router)
{
    router->stopping = true;
    LIST_EACH (node, &router->links) {
        struct link *link = CONTAINER_OF(node, struct link, node);

        link_abort(link, NH_ABORT_SHUTDOWN, STREAM_SHUTDOWN,
                   link->service ? "aborted: shutting down" : NULL);
        link_drop(link);
    }
    settle_pools(router);
}
