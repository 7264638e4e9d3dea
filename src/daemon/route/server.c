#include "daemon/route/server.h"

#include "daemon/route/exposer.h"
#include "daemon/route/key_feed.h"
#include "daemon/route/link_events.h"
#include "daemon/route/origin.h"

#include <string.h>
#include <unistd.h>

/* No slot is taken yet, since anyone can replay message 1. The key feed needs none at all. */
static enum nh_refusal find_key(void *owner, struct nh_header *header,
                                struct nh_credential *credential)
{
    struct link *link = owner;
    struct router *router = link->router;
    const struct peer_key *key = peer_key_find(router, header->key_id);

    if (!key)
        return NH_REFUSE_KEY;
    *credential = key->credential;
    memcpy(link->key_id, header->key_id, sizeof link->key_id);
    link->peer = key->peer;
    link->purpose = header->use == NH_USE_FORWARD ? FOR_FORWARD : FOR_REVERSE;
    if (link->purpose == FOR_FORWARD && !router->settings->key_feed.path &&
        !slot_is_free(router, link->peer))
        return NH_REFUSE_BUSY;
    return NH_ACCEPTED;
}

static void on_key_proved(void *owner, const struct nh_link *state)
{
    struct link *link = owner;

    if (link->is_ending)
        return;
    link->why = NULL; /* the eviction of a stranger comes too late */
    memcpy(link->instance, state->agreed.instance, sizeof link->instance);
    room_move(&link->router->room, &link->place, &link->peer->handshakes);
    links_make_room(link->router);
}

/* A reload may have revoked or renamed the key since the header came. */
static bool confirm(struct link *link)
{
    const struct peer_key *key = peer_key_find(link->router, link->key_id);

    if (!key || link->is_ending)
        return false;
    link_confirm(link, key->peer);
    return true;
}

static void on_ready(void *owner, const struct nh_link *state)
{
    struct link *link = owner;
    struct router *router = link->router;

    (void)state;
    if (!confirm(link))
        return;
    room_move(&router->room, &link->place, &link->peer->spares);
    if (link->purpose == FOR_REVERSE)
        exposer_add_link(link);
    else if (router->draining)
        link_retire(link);
    links_make_room(router);
}

static enum nh_abort_reason on_serve(void *owner, const struct nh_link *state,
                                     const struct nh_open_request *request, struct application *app)
{
    struct link *link = owner;
    const struct route_settings *settings = link->router->settings;
    const struct service *service = services_find(settings->services, request->service);
    struct nh_origin origin = {0};

    if (settings->key_feed.path && state->opened_first &&
        strcmp(request->service, NH_KEY_SERVICE) == 0)
        link->purpose = FOR_KEY;
    if (!confirm(link))
        return peer_key_find(link->router, link->key_id) ? NH_ABORT_SHUTDOWN : NH_ABORT_REVOKED;
    if (link->purpose == FOR_KEY)
        return key_feed_attach(link, state, app) ? 0 : NH_ABORT_UNREACHABLE;
    if (service && service->proxy_protocol)
        origin_of_socket(&origin, stream_link_fd(link->stream), &link->address);

    const enum nh_abort_reason refusal = link_serve(link, request->service, &origin, app);

    if (!refusal)
        links_make_room(link->router);
    return refusal;
}

static void on_answered(void *owner)
{
    link_on_answered(owner);
    exposer_answered(owner);
}

static void on_ended(void *owner, const struct nh_link *state, const struct stream_end *end)
{
    struct link *link = owner;

    link_note_end(link, state, end);
    if (link->purpose == FOR_REVERSE && link->confirmed)
        pool_settle(link->peer);
    links_make_room(link->router);
}

static void on_closed(void *owner)
{
    link_free(owner);
}

static const struct stream_events events = {
    .find_key = find_key,
    .key_proved = on_key_proved,
    .ready = on_ready,
    .answered = on_answered,
    .serve = on_serve,
    .take_user = link_on_take_user,
    .started = link_on_started,
    .ended = on_ended,
    .closed = on_closed,
};

bool server_has_room(struct router *router, struct task *listener)
{
    shared_lock();
    const bool has_room = router->room.links < router->room.limits.links;

    if (!has_room)
        room_wait(&router->room, listener);
    shared_unlock();
    return has_room;
}

void server_accept(struct router *router, int fd, const union sockaddr_any *from)
{
    shared_lock();
    struct link *link = link_new(router);

    if (link)
        link->stream = stream_accept(link_loop(link), &router->settings->link, fd,
                                     from->any.sa_family, &events, link);
    if (link && link->stream) {
        link->address = *from;
        room_move(&router->room, &link->place, &router->room.strangers);
        links_make_room(router);
    } else {
        close(fd);
        if (link)
            link_free(link);
    }
    shared_unlock();
}

static void on_keys_changed(struct router *router)
{
    (void)router;
}

/* The pools drop the spares of reverse tunnels. */
static void drain(struct router *router)
{
    LIST_EACH (node, &router->links) {
        struct link *link = CONTAINER_OF(node, struct link, node);

        if (link->purpose == FOR_FORWARD && link->confirmed &&
            link->place.share == &link->peer->spares)
            link_retire(link);
    }
}

const struct role server_role = {exposer_get_links, on_keys_changed, drain, NULL};
