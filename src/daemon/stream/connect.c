/* Gives a stream its two ends: the link with its key, and a user or a target. */
#include "daemon/stream/private.h"

#include "daemon/net/stdio.h"

#include <sodium.h>
#include <string.h>

void connect_advance(struct stream *stream, struct turn *turn)
{
    const bool is_link = !stream->link.confirmed;
    const int error = stream->dial ? dial_advance(stream->dial, turn->io.now) : UV_ENOMEM;

    if (error == UV_EAGAIN)
        return;
    if (error && is_link)
        stream_close(stream, STREAM_NO_SERVER, uv_strerror(error));
    else if (error)
        stream_abort(stream, turn, STREAM_NO_TARGET, uv_strerror(error), NH_ABORT_UNREACHABLE);
    else if (!is_link && stream->dial->local.any.sa_family != AF_UNIX)
        REPORT(stream, started, &stream->link, sockaddr_port(&stream->dial->local));
    stream_stop_dialling(stream);
}

static void start_dial(struct stream *stream, struct turn *turn, struct remote *remote,
                       struct endpoint *endpoint, enum socket_kind kind)
{
    stream->dial = dial_new(remote, endpoint, kind, turn->io.now + stream->settings->handshake_ms);
    /* A target is dialled once the bytes that came with the OPEN are queued for it. */
    if (!stream->dial || kind == SOCKET_LINK)
        connect_advance(stream, turn);
}

static enum nh_refusal find_key(struct stream *stream, struct nh_header *header,
                                struct nh_credential *credential)
{
    shared_lock();
    const enum nh_refusal refusal = stream->events->find_key(stream->owner, header, credential);

    shared_unlock();
    return refusal;
}

/* Message 1 is made while the connection is on its way. */
void connect_to_server(struct stream *stream, struct turn *turn)
{
    struct nh_credential credential;
    struct nh_header header;

    if (find_key(stream, &header, &credential) != NH_ACCEPTED) {
        stream_close(stream, STREAM_CANCELLED, NULL);
        return;
    }
    start_dial(stream, turn, stream->server, &stream->wire, SOCKET_LINK);
    if (!stream->ended)
        nh_link_connect(&stream->link, &turn->io, stream->settings, &header, &credential);
    sodium_memzero(&credential, sizeof credential);
}

void connect_admit(struct stream *stream, struct turn *turn)
{
    struct nh_credential credential;
    const enum nh_refusal refusal = find_key(stream, &stream->link.header, &credential);

    nh_link_admit(&stream->link, &turn->io, refusal == NH_REFUSE_KEY ? NULL : &credential,
                  refusal == NH_REFUSE_BUSY);
    sodium_memzero(&credential, sizeof credential);
}

static void attach(struct stream *stream, struct turn *turn, const struct application *app)
{
    memcpy(stream->meters, app->meters, sizeof stream->meters);
    stream->has_user = app->is_user;
    stream->app_is_stdio = app->is_user && app->fd == STDIO_FD;
    if (!app->is_user && !app->target) {
        stream->app.ops = app->ops;
        stream->app.context = app->context;
        return;
    }
    if (app->is_user || app->target->address.literal.at[0].any.sa_family == AF_UNIX)
        REPORT(stream, started, &stream->link, 0);
    if (stream->app_is_stdio) {
        stdio_adopt(&stream->app);
    } else if (app->is_user) {
        socket_adopt(&stream->app, app->fd, app->family, SOCKET_APPLICATION);
        stream->app.socket.holds_byte = app->holds_byte;
    } else {
        endpoint_write(&stream->app, app->preamble, app->preamble_len, false);
        start_dial(stream, turn, app->target, &stream->app, SOCKET_APPLICATION);
    }
}

void connect_target(struct stream *stream, struct turn *turn)
{
    struct application app = {0};

    shared_lock();
    const enum nh_abort_reason refusal =
        stream->events->serve(stream->owner, &stream->link, &turn->io.request, &app);

    shared_unlock();
    if (refusal)
        stream_abort(stream, turn, STREAM_CANCELLED, NULL, refusal);
    else
        attach(stream, turn, &app);
}

/* A user is taken even if the link has just failed, when bytes for it came first. */
void connect_user(struct stream *stream, struct turn *turn)
{
    const struct nh_link *link = &stream->link;
    const bool is_live = link->state == NH_LINK_OPEN && link->may_send &&
                         !(stream->awaits_answer && link->unanswered);
    struct application app = {0};

    if (!stream->wants_user || !(is_live || link->has_received))
        return;
    stream->wants_user = false;
    REPORT(stream, take_user, link, &app);
    attach(stream, turn, &app);
}
