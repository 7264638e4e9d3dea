/* Moves the bytes. A direction reads again only when its last write is done. */
#include "daemon/stream/private.h"

#include <string.h>

static void count_bytes(struct stream *stream, size_t len, bool sent)
{
    for (size_t i = 0; i < STREAM_METERS && stream->meters[i] && len > 0; i++)
        atomic_fetch_add_explicit(sent ? &stream->meters[i]->sent : &stream->meters[i]->received,
                                  len, memory_order_relaxed);
}

/* From the link to the application. */

static void take_event(struct stream *stream, struct turn *turn, enum nh_link_event event)
{
    if (event == NH_EVENT_HEADER)
        connect_admit(stream, turn);
    else if (event == NH_EVENT_KEY_PROVED)
        REPORT(stream, key_proved, &stream->link);
    else if (event == NH_EVENT_READY)
        REPORT(stream, ready, &stream->link);
    else if (event == NH_EVENT_OPEN)
        connect_target(stream, turn);
    else if (turn->io.count > 0)
        REPORT(stream, pinged, turn->io.count);
}

bool relay_reads_link(const struct stream *stream)
{
    return stream->link.state != NH_LINK_CLOSED &&
           (stream->link.state != NH_LINK_OPEN || !stream->app.queue);
}

/* The target's first bytes follow a PING's answer closely. A relay on the way that uses Nagle's
 * algorithm would hold them until that answer is acknowledged. */
static void note_answer(struct stream *stream, const struct turn *turn)
{
    stream->answered = stream->link.state != NH_LINK_SPARE;
    if (stream->answered && turn->io.plain.len == 0)
        socket_ack_now(&stream->wire);
    shared_lock();
    stream->events->answered(stream->owner);
    shared_unlock();
}

/* All the stream bytes of one read go out in one write, ahead of any failure among them. */
void relay_receive(struct stream *stream, struct turn *turn)
{
    struct nh_link *link = &stream->link;
    struct nh_link_io *io = &turn->io;
    const bool was_unanswered = link->unanswered;
    const ssize_t len = relay_reads_link(stream)
                            ? endpoint_read(&stream->wire, turn->scratch->input + 1, &stream->app)
                            : UV_EAGAIN;

    if (len == UV_EAGAIN)
        return;
    if (len <= 0) {
        nh_link_lost(link, io, len < 0 ? strerror((int)-len) : "closed by the peer");
        return;
    }
    turn->moved += (size_t)len;
    io->input = turn->scratch->input + 1;
    io->input_len = (size_t)len;
    for (enum nh_link_event event; (event = nh_link_receive(link, io));)
        take_event(stream, turn, event);
    if (was_unanswered && !link->unanswered && link->state <= NH_LINK_CLOSING)
        note_answer(stream, turn);
    connect_user(stream, turn);
    count_bytes(stream, io->plain.len, false);
    endpoint_write(&stream->app, io->plain.data, io->plain.len, link->end_received && !link->fault);
    if (stream->dial)
        connect_advance(stream, turn);
}

/* From the application to the link. */

bool relay_expects_app_bytes(const struct stream *stream)
{
    return stream->link.state == NH_LINK_OPEN && !stream->link.end_sent;
}

bool relay_reads_app(const struct stream *stream)
{
    return relay_expects_app_bytes(stream) && !stream->wire.queue && !stream->wire.error;
}

void relay_fail_app(struct stream *stream, struct turn *turn)
{
    stream_abort(stream, turn, STREAM_APP_FAILED, strerror(-stream->app.error), NH_ABORT_RESET);
}

/* After a failed write the application is still read, since its last words may say why it left. */
static void send_once(struct stream *stream, struct turn *turn)
{
    uint8_t *bytes = turn->scratch->input + 1;
    const ssize_t len =
        relay_reads_app(stream) ? endpoint_read(&stream->app, bytes, &stream->wire) : UV_EAGAIN;

    if (len > 0) {
        turn->moved += (size_t)len;
        count_bytes(stream, (size_t)len, true);
        nh_link_send(&stream->link, &turn->io, bytes, (size_t)len);
    } else if (len == 0) {
        nh_link_end(&stream->link, &turn->io);
    } else if (len != UV_EAGAIN) {
        relay_fail_app(stream, turn);
    }
}

/* A short answer and its end share a packet. */
void relay_send(struct stream *stream, struct turn *turn)
{
    send_once(stream, turn);
    if (stream->app.watch.ended && turn->moved < BULK_BYTES)
        send_once(stream, turn);
}
