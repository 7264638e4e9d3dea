#include "daemon/route/lifecycle.h"

#include "daemon/route/link_events.h"

static void settle_all(struct router *router)
{
    LIST_EACH (node, &router->peers.all)
        router->role->settle(CONTAINER_OF(node, struct peer, node));
}

/* It does not wait for the peer to read the ABORT, since the link and its slot must go at once. */
static void revoke_link(struct link *link, const char *why)
{
    const bool is_confirmed = link_is(link, CONFIRMED_STATES);

    link_abort(link, NH_ABORT_REVOKED, is_confirmed ? STREAM_REVOKED : HANDSHAKE_KEY, why);
    link_drop(link);
}

/* A key that has a new name keeps the streams that this name may have. Its spares must not serve
 * the old name's users, nor may it agree on a key for that name. */
static void rename_link(struct link *link, struct peer *peer)
{
    const bool has_target = link->state == LINK_STREAM && !link->user;

    if (has_target && !settings_allow(link->router->settings, link->service->name, peer->name))
        revoke_link(link, "aborted: its key's new name is not allowed the service");
    else if (link_is(link, FROM_TO(LINK_POOLED, LINK_KEY)))
        link_drop(link);
    link_assign(link, peer, link->use);
}

bool router_set_keys(struct router *router, struct key_set *keys, struct notes *changes)
{
    if (!peers_set_keys(router, keys, changes))
        return false;
    LIST_EACH (node, &router->links.all) {
        struct link *link = CONTAINER_OF(node, struct link, node);
        const struct peer_key *key = peer_key_find(&router->peers, link->key_id);

        if (link->peer && !key)
            revoke_link(link, "aborted: its key was revoked");
        else if (link->peer && key->peer != link->peer)
            rename_link(link, key->peer);
    }
    room_plan(router);
    if (router->role->keys_changed)
        router->role->keys_changed(router);
    settle_all(router);
    links_make_room(router, NULL);
    return true;
}

void router_drain(struct router *router)
{
    router->phase = ROUTER_DRAINING;
    if (router->role->drain)
        router->role->drain(router);
    LIST_EACH (node, &router->links.all) {
        struct link *link = CONTAINER_OF(node, struct link, node);

        if (link->state == LINK_OFFERED)
            link_retire(link);
    }
    settle_all(router);
}

void router_stop(struct router *router)
{
    router->phase = ROUTER_STOPPING;
    LIST_EACH (node, &router->links.all) {
        struct link *link = CONTAINER_OF(node, struct link, node);

        link_abort(link, NH_ABORT_SHUTDOWN, STREAM_SHUTDOWN,
                   link->state == LINK_STREAM ? "aborted: shutting down" : NULL);
        link_drop(link);
    }
    settle_all(router);
}

bool router_is_idle(const struct router *router)
{
    return router->users == 0 && router->feed.installs == 0 &&
           count_links(router->links.in_state, FROM_TO(LINK_DIALLING, LINK_COMPLETE)) == 0;
}
