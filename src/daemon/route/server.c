#include "daemon/route/server.h"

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
    const struct peer_key *key = peer_key_find(&router->peers, header->key_id);

    if (!key)
        return NH_REFUSE_KEY;
    *credential = key->credential;
    memcpy(link->key_id, header->key_id, sizeof link->key_id);
    link_assign(link, key->peer, header->use == NH_USE_FORWARD ? FOR_FORWARD : FOR_REVERSE);
    if (link->use == FOR_REVERSE)
        return link->peer->links.line || room_has_line(router) ? NH_ACCEPTED : NH_REFUSE_BUSY;
    return router->settings->key_feed.path || room_has_slots(router, link->peer, 1)
               ? NH_ACCEPTED
               : NH_REFUSE_BUSY;
}

static void take_confirmed_link(struct link *link)
{
    if (link->use == FOR_REVERSE) {
        exposer_add_link(link);
        return;
    }
    link_set_state(link, LINK_OFFERED);
    if (link->router->phase != ROUTER_RUNNING)
        link_retire(link);
}

static void on_heard(void *owner, const struct nh_link *state, enum nh_link_event event,
                     unsigned count)
{
    struct link *link = owner;

    (void)count;
    if (link_is(link, ONLY(LINK_STREAM) | ENDED_STATES)) /* its stream has yet to hear of that */
        return;
    if (event == NH_EVENT_KEY_PROVED) {
        memcpy(&link->instance, state->agreed.instance, sizeof link->instance);
        link_set_state(link, LINK_UNCONFIRMED);
    } else if (event == NH_EVENT_READY) {
        take_confirmed_link(link);
    } else if (event == NH_EVENT_RETIRE) {
        link_drop(link);
    } else if (event == NH_EVENT_ALIVE) {
        link_refresh(link);
        exposer_heard(link);
    }
    if (link->use == FOR_REVERSE && event != NH_EVENT_KEY_PROVED)
        exposer_settle(link->peer);
    links_make_room(link->router,
                    link_is(link, ONLY(LINK_OFFERED) | ONLY(LINK_STANDBY)) ? link : NULL);
}

static enum nh_abort_reason on_attach(void *owner, const struct nh_link *state,
                                      const struct nh_open_request *request,
                                      struct attachment *attachment)
{
    struct link *link = owner;
    const struct settings *settings = link->router->settings;
    struct nh_origin origin = {0};

    if (link_is(link, ENDED_STATES))
        return peer_key_find(&link->router->peers, link->key_id) ? NH_ABORT_SHUTDOWN
                                                                 : NH_ABORT_REVOKED;
    if (!request)
        return link_attach_user(link, attachment);
    if (settings->key_feed.path && link->state == LINK_UNCONFIRMED &&
        strcmp(request->service, NH_KEY_SERVICE) == 0) {
        link_assign(link, link->peer, FOR_KEY);
        link_set_state(link, LINK_KEY);
        return key_feed_attach(link, state, attachment);
    }

    const struct target_setting *target = settings_target(settings, request->service);

    if (link->state == LINK_UNCONFIRMED) /* the OPEN confirms it, even if it is refused */
        link_set_state(link, LINK_OFFERED);
    if (request->peer || (target && target->proxy_protocol))
        origin_of_socket(&origin, stream_link_fd(link->stream), &link->address);

    const enum nh_abort_reason refusal =
        request->peer ? link_attach_peer(link, request, &origin, attachment)
                      : link_attach_target(link, request->service, &origin, attachment);

    links_make_room(link->router, NULL);
    return refusal;
}

static void on_ended(void *owner, const struct nh_link *state, const struct stream_end *end)
{
    struct link *link = owner;

    link_on_ended(link, state, end);
    if (link->peer && link->use == FOR_REVERSE)
        exposer_settle(link->peer);
    links_make_room(link->router, NULL);
}

static void on_closed(void *owner)
{
    link_free(owner);
}

void server_accept(struct router *router, int fd, const union sockaddr_any *from)
{
    static const struct stream_events events = {find_key,        on_heard, on_attach,
                                                link_on_started, on_ended, on_closed};
    struct link *link =
        link_new(router, (struct link_source){NULL, fd, from->any.sa_family}, &events);

    if (!link) {
        close(fd);
        return;
    }
    link->address = *from;
    link_set_state(link, LINK_STRANGER);
    links_make_room(router, NULL);
}

const struct role server_role = {.settle = exposer_settle};
