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

/* A stream outlasts its target's option, but not the rule that let it in. */
static bool has_lost_right(const struct link *link, const struct settings *old)
{
    const struct settings *settings = link->router->settings;
    const struct peer *exposer = link->joined_to;

    if (!link_is(link, SLOT_STATES) || link->user)
        return false;
    if (exposer)
        return exposer->key_count == 0 || !settings_allow_join(settings, link->joined_service,
                                                               exposer->name, link->peer->name);
    if (!settings_target(settings, link->service->name))
        return settings_have_rule(old, link->service->name);
    return !settings_allow(settings, link->service->name, link->peer->name);
}

/* A client that no longer exposes renews its own spares too, which tells the server so. */
static bool has_lost_use(const struct link *link, const struct settings *old)
{
    const struct settings *settings = link->router->settings;
    const enum nh_use use =
        link->use == FOR_REVERSE || !is_server(settings) ? NH_USE_REVERSE : NH_USE_FORWARD;

    return old->link.takes_use[use] && !settings->link.takes_use[use];
}

/* A key that has a new name keeps the streams that this name may have. Its spares must not serve
 * the old name's users, nor may it agree on a key for that name. */
static void review_link(struct link *link, const struct settings *old)
{
    const struct peer_key *key = peer_key_find(&link->router->peers, link->key_id);

    if (!key) {
        revoke_link(link, "aborted: its key was revoked");
        return;
    }
    if ((key->peer != link->peer && link_is(link, FROM_TO(LINK_POOLED, LINK_KEY))) ||
        (link_is(link, SPARE_STATES) && has_lost_use(link, old)))
        link_drop(link);
    if (key->peer != link->peer)
        link_assign(link, key->peer, link->use);
    if (has_lost_right(link, old))
        revoke_link(link, "aborted: its peer is no longer allowed the service");
}

bool router_reload(struct router *router, const struct settings *settings, unsigned descriptors,
                   struct key_set *keys, struct notes *changes)
{
    const struct settings *old = router->settings;

    if (!services_prepare(&router->services, settings) || !peers_set_keys(router, keys, changes))
        return false;
    services_commit(&router->services, settings);
    router->settings = settings;
    for (enum nh_use use = NH_USE_FORWARD; use <= NH_USE_REVERSE; use++)
        router->link_settings.takes_use[use] = settings->link.takes_use[use];
    LIST_EACH (node, &router->links.all)
        if (CONTAINER_OF(node, struct link, node)->peer)
            review_link(CONTAINER_OF(node, struct link, node), old);
    room_plan(router, descriptors);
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
