#include "daemon/route/link_events.h"

#include "daemon/route/join.h"
#include "daemon/route/origin.h"
#include "daemon/route/user.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define NAME_TEXT_BYTES (NH_MAX_SERVICE_BYTES + NH_MAX_NAME_BYTES + 2)
#define EVICTED "dropped: too many handshakes are unfinished"

static void set_meters(struct attachment *attachment, struct link *link)
{
    attachment->meters[0] = &link->service->meter;
    attachment->meters[1] = &link->peer->meter;
    attachment->meters[2] = &link->meter;
}

static enum nh_abort_reason refuse(struct link *link, enum nh_abort_reason reason,
                                   enum outcome outcome)
{
    link_abort(link, reason, outcome, NULL);
    return reason;
}

/* A joined stream needs room for its user too. */
static bool take_slot(struct link *link, unsigned needed)
{
    if (!room_has_slots(link->router, link->peer, needed)) {
        link_report(link, STREAM_BUSY, 0, "refused: the limit of %u connections is reached",
                    link->router->room.most_slots);
        return false;
    }
    link_set_state(link, LINK_STREAM);
    return true;
}

/* Without a rule, the caller does not learn whether the peer exists. */
enum nh_abort_reason link_attach_peer(struct link *link, const struct nh_open_request *request,
                                      const struct nh_origin *origin, struct attachment *attachment)
{
    struct router *router = link->router;
    struct peer *exposer = peer_find(&router->peers, request->peer);

    if (!exposer ||
        !settings_allow_join(router->settings, request->service, exposer->name, link->peer->name)) {
        link_report(link, STREAM_DENIED, 0, "refused: %s is not allowed the service %s.%s",
                    link->peer->name, request->service, request->peer);
        return refuse(link, NH_ABORT_NO_SERVICE, STREAM_DENIED);
    }
    if (!exposer->links.line) {
        link_report(link, STREAM_OFFLINE, 0, "refused %s.%s: %s is offline", request->service,
                    request->peer, exposer->name);
        return refuse(link, NH_ABORT_UNREACHABLE, STREAM_OFFLINE);
    }
    if (!take_slot(link, 2))
        return refuse(link, NH_ABORT_BUSY, STREAM_BUSY);
    link->service = services_find(&router->services, request->service);
    link->joined_to = exposer;
    memcpy(link->joined_service, request->service, sizeof link->joined_service);
    set_meters(attachment, link);
    return join_start(link, exposer, request->service, origin, &attachment->app)
               ? 0
               : refuse(link, NH_ABORT_BUSY, STREAM_BUSY);
}

enum nh_abort_reason link_attach_target(struct link *link, const char *service,
                                        const struct nh_origin *origin,
                                        struct attachment *attachment)
{
    struct router *router = link->router;
    const struct target_setting *target = settings_target(router->settings, service);
    const char *peer = link->peer->name;

    if (!target) {
        link_report(link, STREAM_UNKNOWN, 0, "refused: there is no such service as %s", service);
        return refuse(link, NH_ABORT_NO_SERVICE, STREAM_UNKNOWN);
    }
    link->service = services_find(&router->services, service);
    if (!settings_allow(router->settings, service, peer)) {
        link_report(link, STREAM_DENIED, 0, "refused: %s is not allowed the service %s", peer,
                    service);
        return refuse(link, NH_ABORT_NO_SERVICE, STREAM_DENIED);
    }
    if (!take_slot(link, 1))
        return refuse(link, NH_ABORT_BUSY, STREAM_BUSY);
    attachment->app = (struct application){.kind = APP_TARGET, .target = link->service->target};
    set_meters(attachment, link);
    if (target->proxy_protocol)
        attachment->preamble_len = proxy_header_write(attachment->preamble, origin,
                                                      is_server(router->settings) ? peer : NULL);
    return 0;
}

/* A SOCKS user's service gets its own counters only once the peer has taken it. */
enum nh_abort_reason link_attach_user(struct link *link, struct attachment *attachment)
{
    link->service = services_learn(&link->router->services, link->user->request.service);
    user_attach(link->user, attachment);
    set_meters(attachment, link);
    return 0;
}

/* As SERVICE, or as SERVICE.PEER. */
static const char *name_service(char text[NAME_TEXT_BYTES], const struct link *link)
{
    const struct nh_open_request *request = link->user ? &link->user->request : NULL;

    if (link->joined_to)
        snprintf(text, NAME_TEXT_BYTES, "%s.%s", link->joined_service, link->joined_to->name);
    else if (request && request->peer)
        snprintf(text, NAME_TEXT_BYTES, "%s.%s", request->service, request->peer);
    else
        snprintf(text, NAME_TEXT_BYTES, "%s", request ? request->service : link->service->name);
    return text;
}

static void log_stream_end(const struct link *link)
{
    char service[NAME_TEXT_BYTES], text[512];

    snprintf(text, sizeof text,
             "stream ended: service %s, %" PRIu64 " bytes sent, %" PRIu64 " received, %.1f s",
             name_service(service, link), link->meter.sent, link->meter.received,
             (double)(clock_now() - link->opened_at) / 1000);
    link_log(link, true, text);
}

void link_on_started(void *owner, const struct nh_link *state, unsigned port)
{
    const struct link *link = owner;
    char text[512], service[NAME_TEXT_BYTES], seen[48] = "";

    if (link->router->settings->verbosity != LOG_VERBOSE || link->use == FOR_KEY)
        return;
    if (port)
        snprintf(seen, sizeof seen, ", the target sees port %u", port);
    snprintf(text, sizeof text, "stream open: %s + X25519, %s, keepalive %u s, service %s%s",
             nhkex_scheme_name(state->header.scheme),
             nh_cipher_fastest(state->agreed.ciphers)->name, state->agreed.keepalive,
             name_service(service, link), seen);
    link_log(link, true, text);
}

/* The end. */

static enum outcome outcome_of_fault(const struct link *link, const struct nh_link *state)
{
    static const enum outcome outcomes[] = {
        [NH_FAULT_EMPTY] = HANDSHAKE_EMPTY,       [NH_FAULT_JUNK] = HANDSHAKE_JUNK,
        [NH_FAULT_MISMATCH] = HANDSHAKE_MISMATCH, [NH_FAULT_KEY] = HANDSHAKE_KEY,
        [NH_FAULT_BUSY] = HANDSHAKE_BUSY,         [NH_FAULT_TIMEOUT] = HANDSHAKE_TIMEOUT,
        [NH_FAULT_SILENT] = STREAM_SILENT,        [NH_FAULT_ABORTED] = STREAM_ABORTED,
        [NH_FAULT_BROKEN] = STREAM_BROKEN,
    };
    const bool has_target = link->state == LINK_STREAM && !link->user;

    if (state->fault == NH_FAULT_BROKEN && !link_is(link, CONFIRMED_STATES))
        return HANDSHAKE_BROKEN;
    if (state->abort_reason == NH_ABORT_RESET && has_target && !state->has_received)
        return STREAM_EMPTY;
    return outcomes[state->fault];
}

enum outcome link_describe_end(char *text, size_t size, const struct link *link,
                               const struct nh_link *state, const struct stream_end *end)
{
    const struct settings *settings = link->router->settings;
    const bool is_pipe = settings->mode == MODE_PIPE;
    const char *app = link->user ? "the user's connection" : "the target's connection";
    char service[NAME_TEXT_BYTES];

    switch (end->result) {
    case STREAM_LINK_FAULT:
        if (state->fault == NH_FAULT_BUSY && is_server(settings) && link->use == FOR_REVERSE)
            snprintf(text, size, NO_ROOM_FOR_LINE);
        else if (state->fault == NH_FAULT_BUSY && is_server(settings))
            snprintf(text, size, "refused: busy, the limit of %u connections is reached",
                     link->router->room.most_slots);
        else if (state->abort_reason == NH_ABORT_NO_SERVICE && link->user)
            snprintf(text, size, "%s: %s", end->why, name_service(service, link));
        else
            snprintf(text, size, "%s", end->why);
        return outcome_of_fault(link, state);
    case STREAM_NO_SERVER:
        snprintf(text, size, "cannot reach the server: %s", end->why);
        return HANDSHAKE_UNREACHABLE;
    case STREAM_NO_TARGET:
        snprintf(text, size, "cannot reach the target %s: %s", link->service->target->address->text,
                 end->why);
        return STREAM_UNREACHABLE;
    case STREAM_APP_FAILED:
        snprintf(text, size, "%s failed: %s", is_pipe ? "standard input or output" : app, end->why);
        return link->user && !state->has_sent && !is_pipe ? STREAM_EMPTY : STREAM_RESET;
    case STREAM_CANCELLED: /* any other link has ended before its stream is told to */
        snprintf(text, size, EVICTED);
        return HANDSHAKE_EVICTED;
    default:
        text[0] = '\0';
        return STREAM_OK;
    }
}

void link_on_ended(struct link *link, const struct nh_link *state, const struct stream_end *end)
{
    char text[512];

    if (!link_is(link, ENDED_STATES)) {
        const enum outcome outcome = link_describe_end(text, sizeof text, link, state, end);

        link_end(link, outcome, false);
        if (outcome != STREAM_OK || link->state == LINK_COMPLETE)
            link_report(link, outcome, state->abort_reason, "%s", text);
    }
    if (link->end.state == LINK_STREAM && link->router->settings->verbosity == LOG_VERBOSE)
        log_stream_end(link);
    if (link->use == FOR_KEY && end->result != STREAM_COMPLETE)
        link->peer->feed.has_agreed = false;
    if (link->user)
        user_disconnect(link->user, state->abort_reason);
}

/* Eviction. */

static void evict(struct link *link)
{
    switch (link->state) {
    case LINK_STRANGER:
        link_set_state(link, LINK_EVICTED);
        stream_command(link->stream)->evict = true;
        break;
    case LINK_UNCONFIRMED:
        link_close(link, HANDSHAKE_EVICTED, EVICTED);
        break;
    case LINK_OFFERED:
        link_report(link, STREAM_BUSY, 0, "retired: " NO_ROOM_FOR_SPARES);
        link_retire(link);
        break;
    case LINK_STANDBY:
        link_abort(link, NH_ABORT_BUSY, STREAM_BUSY, "aborted: " NO_ROOM_FOR_SPARES);
        break;
    case LINK_POOLED:
        link_close(link, STREAM_BUSY, "dropped: " NO_ROOM_FOR_SPARES);
        break;
    default:
        link_drop(link);
    }
}

void links_make_room(struct router *router, const struct link *newcomer)
{
    const struct share *share = newcomer ? &newcomer->peer->links.spares : NULL;

    for (struct place *place; (place = room_excess(router, share));)
        evict(CONTAINER_OF(place, struct link, place));
}
