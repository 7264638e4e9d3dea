/* Whatever happens to a stream, it takes a turn: see take_turn. Each direction reads at most once
 * in a turn, and reads again only when its last write is done. */
#include "daemon/stream/stream.h"

#include "daemon/net/dial.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

enum {
    BULK_BYTES = 32768,       /* in one turn */
    FLUSH_PATIENCE_MS = 2000, /* for an application to take the bytes that came before a failure */
    FLUSH_POLL_MS = 5,
    SHORT_LIVED_MS = 500,
};

enum phase {
    STARTING,
    RUNNING,
    AWAITING_TARGET, /* this side has sent OPEN, and has no application yet */
    ENDED,           /* the owner has been told */
};

struct stream {
    struct task task;
    enum phase phase;
    const struct stream_events *events;
    void *owner;
    struct stream_commands commands; /* under the lock */
    atomic_bool has_commands;

    const struct nh_link_settings *settings;
    struct link_source source;

    struct nh_link link;
    struct endpoint wire, app;
    struct dial *dial; /* for whichever of the two is being connected */
    struct meter *meters[STREAM_METERS];
    uint64_t started_at, due, give_up_at;
};

struct scratch {
    uint8_t input[1 + LARGE_READ_BYTES];
    uint8_t plain[1 + NH_MAX_RECORD_LENGTH + LARGE_READ_BYTES];
    uint8_t wire[NH_LINK_CONTROL_BYTES + 2 * LARGE_READ_BYTES];
};

const size_t stream_scratch_bytes = sizeof(struct scratch);

struct turn {
    struct nh_link_io io;
    uint8_t *input; /* has a byte of headroom */
    size_t moved;
    uint64_t due;
};

#define TELL_OWNER(stream, event, ...)                                                             \
    (loop_lock((stream)->task.loop), (stream)->events->event((stream)->owner, __VA_ARGS__),        \
     loop_unlock((stream)->task.loop))

/* Ending. */

static void stop_dialling(struct stream *stream)
{
    dial_free(stream->dial);
    stream->dial = NULL;
}

static void close_app(struct stream *stream, bool clean)
{
    stop_dialling(stream);
    endpoint_close(&stream->app, clean);
}

/* The owner hears of it before the peer or the application can. */
static void end(struct stream *stream, enum stream_result result, const char *why)
{
    if (stream->phase == ENDED)
        return;
    stream->phase = ENDED;
    TELL_OWNER(stream, ended, &stream->link, (&(struct stream_end){result, why}));
}

static void end_with_abort(struct stream *stream, struct turn *turn, enum stream_result result,
                           const char *why, enum nh_abort_reason reason)
{
    end(stream, result, why);
    close_app(stream, false);
    nh_link_abort(&stream->link, &turn->io, reason);
}

static void end_at_once(struct stream *stream, enum stream_result result, const char *why)
{
    end(stream, result, why);
    close_app(stream, false);
    nh_link_close(&stream->link);
}

static void end_for_failed_app(struct stream *stream, struct turn *turn)
{
    end_with_abort(stream, turn, STREAM_APP_FAILED, strerror(-stream->app.error), NH_ABORT_RESET);
}

/* Getting the two ends: the link with its key, and the application. */

static void advance_dial(struct stream *stream, struct turn *turn)
{
    const bool is_link = !stream->link.confirmed;
    const int error = stream->dial ? dial_advance(stream->dial, turn->io.now) : UV_ENOMEM;

    if (error == UV_EAGAIN)
        return;
    if (error && is_link) {
        end_at_once(stream, STREAM_NO_SERVER, uv_strerror(error));
    } else if (error) {
        end_with_abort(stream, turn, STREAM_NO_TARGET, uv_strerror(error), NH_ABORT_UNREACHABLE);
    } else if (!is_link) {
        if (stream->dial->local.any.sa_family != AF_UNIX)
            TELL_OWNER(stream, started, &stream->link, sockaddr_port(&stream->dial->local));
        nh_link_connected(&stream->link, &turn->io);
        turn->moved += endpoint_flush(&stream->app);
    }
    stop_dialling(stream);
}

static void start_dial(struct stream *stream, struct turn *turn, struct remote *remote,
                       struct endpoint *endpoint, enum socket_kind kind)
{
    stream->dial = dial_new(remote, endpoint, kind, turn->io.now + stream->settings->handshake_ms);
    advance_dial(stream, turn);
}

static enum nh_refusal find_key(struct stream *stream, struct nh_header *header,
                                struct nh_credential *credential)
{
    loop_lock(stream->task.loop);
    const enum nh_refusal refusal = stream->events->find_key(stream->owner, header, credential);

    loop_unlock(stream->task.loop);
    return refusal;
}

/* Message 1 is made while the connection is on its way. */
static void connect_to_server(struct stream *stream, struct turn *turn)
{
    struct nh_credential credential;
    struct nh_header header;

    if (find_key(stream, &header, &credential) != NH_ACCEPTED) {
        end_at_once(stream, STREAM_CANCELLED, NULL);
        return;
    }
    start_dial(stream, turn, stream->source.server, &stream->wire, SOCKET_LINK);
    if (stream->phase != ENDED)
        nh_link_connect(&stream->link, &turn->io, stream->settings, &header, &credential);
    sodium_memzero(&credential, sizeof credential);
}

static void admit(struct stream *stream, struct turn *turn)
{
    struct nh_credential credential;
    const enum nh_refusal refusal = find_key(stream, &stream->link.header, &credential);

    nh_link_admit(&stream->link, &turn->io, refusal == NH_REFUSE_KEY ? NULL : &credential,
                  refusal == NH_REFUSE_BUSY);
    sodium_memzero(&credential, sizeof credential);
}

static void start(struct stream *stream, struct turn *turn)
{
    stream->phase = RUNNING;
    stream->started_at = turn->io.now;
    if (stream->source.server) {
        connect_to_server(stream, turn);
        return;
    }
    nh_link_accept(&stream->link, stream->settings, turn->io.now);
    socket_adopt(&stream->wire, stream->source.fd, stream->source.family, SOCKET_LINK);
}

/* A target on TCP is reported only once it is connected, with the port that it sees. */
static bool has_port(const struct application *app)
{
    return app->kind == APP_TARGET && app->target->address->literal.at->any.sa_family != AF_UNIX;
}

static void attach(struct stream *stream, struct turn *turn, const struct nh_open_request *request)
{
    struct attachment attachment = {0};
    const struct application *app = &attachment.app;

    loop_lock(stream->task.loop);
    const enum nh_abort_reason refusal =
        stream->events->attach(stream->owner, &stream->link, request, &attachment);

    if (!refusal && !has_port(app))
        stream->events->started(stream->owner, &stream->link, 0);
    loop_unlock(stream->task.loop);
    if (refusal) {
        end_with_abort(stream, turn, STREAM_CANCELLED, NULL, refusal);
        return;
    }
    memcpy(stream->meters, attachment.meters, sizeof stream->meters);
    if (app->kind == APP_SOCKET) {
        socket_adopt(&stream->app, app->socket.fd, app->socket.family, SOCKET_APPLICATION);
        stream->app.socket.holds_byte = app->socket.holds_byte;
    } else if (app->kind == APP_OTHER) {
        endpoint_adopt(&stream->app, app->other.ops, app->other.context);
    }
    endpoint_write(&stream->app, attachment.preamble, attachment.preamble_len, false);
    if (app->kind == APP_TARGET)
        start_dial(stream, turn, app->target, &stream->app, SOCKET_APPLICATION);
}

/* A user is taken even if the link has just failed, when bytes for it came first. */
static void attach_if_answered(struct stream *stream, struct turn *turn)
{
    const struct nh_link *link = &stream->link;
    const bool is_live = link->state == NH_LINK_OPEN && !link->unanswered;

    if (stream->phase != AWAITING_TARGET || !(is_live || link->has_received))
        return;
    stream->phase = RUNNING;
    attach(stream, turn, NULL);
}

/* From the link to the application. */

static void count_bytes(struct stream *stream, size_t len, bool sent)
{
    for (size_t i = 0; i < STREAM_METERS && stream->meters[i] && len > 0; i++)
        atomic_fetch_add_explicit(sent ? &stream->meters[i]->sent : &stream->meters[i]->received,
                                  len, memory_order_relaxed);
}

static void take_event(struct stream *stream, struct turn *turn, enum nh_link_event event)
{
    if (event == NH_EVENT_HEADER)
        admit(stream, turn);
    else if (event == NH_EVENT_OPEN)
        attach(stream, turn, &turn->io.request);
    else if (event != NH_EVENT_PING || turn->io.count > 0)
        TELL_OWNER(stream, heard, &stream->link, event, turn->io.count);
}

static bool reads_link(const struct stream *stream)
{
    return stream->link.state != NH_LINK_CLOSED &&
           (stream->link.state != NH_LINK_OPEN || !stream->app.queue);
}

/* All the stream bytes of one read go out in one write, ahead of any failure among them. */
static void relay_from_link(struct stream *stream, struct turn *turn)
{
    struct nh_link *link = &stream->link;
    struct nh_link_io *io = &turn->io;
    const bool awaited_answer = link->state == NH_LINK_OPEN && link->unanswered;
    const ssize_t len =
        reads_link(stream) ? endpoint_read(&stream->wire, turn->input, &stream->app) : UV_EAGAIN;

    if (len == UV_EAGAIN)
        return;
    if (len <= 0) {
        nh_link_lost(link, io, len < 0 ? strerror((int)-len) : "closed by the peer");
        return;
    }
    turn->moved += (size_t)len;
    io->input = turn->input;
    io->input_len = (size_t)len;
    for (enum nh_link_event event; (event = nh_link_receive(link, io));)
        take_event(stream, turn, event);
    /* The target's first bytes follow a PING's answer closely. A relay on the way that uses Nagle's
     * algorithm would hold them until that answer is acknowledged. */
    if (awaited_answer && io->plain.len == 0)
        socket_ack_now(&stream->wire);
    attach_if_answered(stream, turn);
    count_bytes(stream, io->plain.len, false);
    endpoint_write(&stream->app, io->plain.data, io->plain.len, link->end_received && !link->fault);
}

/* From the application to the link. */

static bool expects_app_bytes(const struct stream *stream)
{
    return stream->link.state == NH_LINK_OPEN && !stream->link.end_sent;
}

static bool reads_app(const struct stream *stream)
{
    return expects_app_bytes(stream) && !stream->wire.queue && !stream->wire.error;
}

/* After a failed write the application is still read, since its last words may say why it left. */
static void send_once(struct stream *stream, struct turn *turn)
{
    const ssize_t len =
        reads_app(stream) ? endpoint_read(&stream->app, turn->input, &stream->wire) : UV_EAGAIN;

    if (len > 0) {
        turn->moved += (size_t)len;
        count_bytes(stream, (size_t)len, true);
        nh_link_send(&stream->link, &turn->io, turn->input, (size_t)len);
    } else if (len == 0) {
        nh_link_end(&stream->link, &turn->io);
    } else if (len != UV_EAGAIN) {
        end_for_failed_app(stream, turn);
    }
}

/* A short answer and its end share a packet. */
static void relay_from_app(struct stream *stream, struct turn *turn)
{
    send_once(stream, turn);
    if (stream->app.watch.ended && turn->moved < BULK_BYTES)
        send_once(stream, turn);
}

/* The owner's commands. They come after the read, so that none is carried out on stale news. */

static void run_commands(struct stream *stream, struct turn *turn)
{
    struct nh_link *link = &stream->link;

    if (!atomic_load_explicit(&stream->has_commands, memory_order_relaxed))
        return;
    loop_lock(stream->task.loop);
    const struct stream_commands commands = stream->commands;

    stream->commands = (struct stream_commands){0};
    stream->has_commands = false;
    loop_unlock(stream->task.loop);

    if (commands.abort && stream->phase != ENDED && !link->fault)
        end_with_abort(stream, turn, STREAM_CANCELLED, NULL, commands.abort);
    if (commands.close && link->state == NH_LINK_SPARE)
        nh_link_tick(link, &turn->io, true); /* a client confirms even a link that it drops */
    if (commands.close || (commands.evict && (link->fault || link->state == NH_LINK_HANDSHAKE)))
        end_at_once(stream, link->fault ? STREAM_LINK_FAULT : STREAM_CANCELLED, turn->io.why);
    if (commands.ping)
        nh_link_ping(link, &turn->io, commands.count);
    if (commands.retire)
        nh_link_retire(link, &turn->io);
    if (commands.open && link->state == NH_LINK_SPARE) {
        nh_link_open(link, &turn->io, commands.open, commands.awaits_target);
        if (commands.awaits_target)
            stream->phase = AWAITING_TARGET;
        else
            attach(stream, turn, NULL);
    }
}

/* What follows from the state that the turn has led to. */

/* An endpoint has failed, but what it still holds cannot be read while the other one is stalled. */
static void limit_stall(struct stream *stream, struct turn *turn)
{
    if (!stream->app.error && !stream->wire.error)
        return;
    if (stream->give_up_at == NEVER)
        stream->give_up_at = turn->io.now + 1000 * (uint64_t)stream->link.agreed.keepalive;
    else if (turn->io.now >= stream->give_up_at && stream->wire.error)
        nh_link_lost(&stream->link, &turn->io, strerror(-stream->wire.error));
    else if (turn->io.now >= stream->give_up_at)
        end_for_failed_app(stream, turn);
    turn->due = earlier(turn->due, stream->give_up_at);
}

static void settle_live(struct stream *stream, struct turn *turn)
{
    const struct nh_link *link = &stream->link;
    const bool is_complete =
        link->end_sent && link->end_received && link->state >= NH_LINK_CLOSING && !link->fault;

    if (link->state == NH_LINK_OPEN)
        limit_stall(stream, turn);
    if (link->end_received && !link->fault)
        endpoint_shutdown(&stream->app);
    if (stream->phase == ENDED)
        return;
    if (link->fault) {
        end(stream, STREAM_LINK_FAULT, turn->io.why);
        stream->give_up_at = NEVER;
    } else if (stream->app.error && !expects_app_bytes(stream)) {
        end_for_failed_app(stream, turn);
    } else if (is_complete && stream->app.is_shut) {
        end(stream, STREAM_COMPLETE, NULL);
        close_app(stream, true);
    } else if (!is_complete && link->state == NH_LINK_CLOSED) {
        end(stream, STREAM_DROPPED, NULL);
    }
}

/* After the link has failed, the bytes that came first go out, and then comes the reset. */
static void settle_failed(struct stream *stream, struct turn *turn)
{
    struct endpoint *app = &stream->app;
    const uint64_t now = turn->io.now;

    if (!app->ops && !stream->dial) {
        close_app(stream, false);
        return;
    }
    if (stream->give_up_at == NEVER || turn->moved > 0 || (app->ops && app->ops->is_patient))
        stream->give_up_at = now + FLUSH_PATIENCE_MS;
    if (!stream->link.has_received || app->error || now >= stream->give_up_at ||
        (!app->queue && app->ops && app->ops->is_flushed(app)))
        close_app(stream, false);
    else
        turn->due = earlier(turn->due, now + FLUSH_POLL_MS);
}

/* A spare is dead once its bytes stay unacknowledged for the handshake timeout. A stream's may have
 * to wait for its reader. Most links are opened at once, and save the two system calls. */
static void watch_spare(struct stream *stream, struct turn *turn)
{
    const uint64_t due = stream->started_at + SHORT_LIVED_MS;
    const bool is_spare = stream->link.state == NH_LINK_SPARE;

    socket_limit_unacked(&stream->wire,
                         is_spare && turn->io.now >= due ? stream->settings->handshake_ms : 0);
    if (is_spare && turn->io.now < due)
        turn->due = earlier(turn->due, due);
}

/* The turn. */

static void release(struct task *task)
{
    struct stream *stream = CONTAINER_OF(task, struct stream, task);

    sodium_memzero(stream, sizeof *stream);
    free(stream);
}

/* The owner frees the stream's place before the peer can see the close and come again. */
static void destroy(struct stream *stream)
{
    loop_lock(stream->task.loop);
    stream->events->closed(stream->owner);
    task_finish(&stream->task, release);
    loop_unlock(stream->task.loop);
    endpoint_close(&stream->wire, false);
    nh_link_wipe(&stream->link);
}

static void tend(struct endpoint *endpoint, struct turn *turn)
{
    if (endpoint->ops)
        turn->due = earlier(turn->due, endpoint->ops->tend(endpoint, turn->io.now));
}

static void plan_next_turn(struct stream *stream, const struct turn *turn)
{
    const struct endpoint *wire = &stream->wire, *app = &stream->app;

    if (turn->moved > 0)
        stream->task.bulk = turn->moved >= BULK_BYTES;
    if ((reads_link(stream) && wire->ops && (wire->watch.readable || wire->error)) ||
        (reads_app(stream) && app->ops && (app->watch.readable || app->error)))
        task_schedule(&stream->task);
    stream->due = earlier(earlier(turn->due, nh_link_due(&stream->link)),
                          stream->dial ? stream->dial->due : NEVER);
    task_schedule_at(&stream->task, stream->due);
}

static void take_turn(struct task *task)
{
    struct stream *stream = CONTAINER_OF(task, struct stream, task);
    struct nh_link *link = &stream->link;
    struct scratch *scratch = task->loop->scratch;
    struct turn turn = {
        .io = {.now = clock_now(), .wire.data = scratch->wire, .plain.data = scratch->plain + 1},
        .input = scratch->input + 1,
        .due = NEVER};

    /* After this process was stopped, timers fire before the loop has seen what arrived. */
    stream->wire.watch.readable |= turn.io.now >= stream->due;
    if (stream->phase == STARTING)
        start(stream, &turn);
    else if (stream->dial)
        advance_dial(stream, &turn);
    turn.moved = endpoint_flush(&stream->wire) + endpoint_flush(&stream->app);
    turn.io.write_pending = stream->wire.queue != NULL;
    tend(&stream->wire, &turn);

    relay_from_link(stream, &turn);
    run_commands(stream, &turn);
    relay_from_app(stream, &turn);
    tend(&stream->app, &turn);
    nh_link_tick(link, &turn.io, reads_link(stream));
    if (stream->phase != ENDED)
        settle_live(stream, &turn);
    if (stream->phase == ENDED)
        settle_failed(stream, &turn);
    watch_spare(stream, &turn);

    const bool is_last = link->state == NH_LINK_CLOSING || link->state == NH_LINK_LINGERING;

    endpoint_write(&stream->wire, turn.io.wire.data, turn.io.wire.len, is_last);
    if (is_last)
        endpoint_shutdown(&stream->wire);
    if (link->state == NH_LINK_CLOSED && stream->phase == ENDED && !stream->app.ops &&
        !stream->dial) {
        destroy(stream);
        return;
    }
    if (link->state == NH_LINK_CLOSED)
        endpoint_close(&stream->wire, false);
    plan_next_turn(stream, &turn);
}

struct stream *stream_new(struct loop *loop, const struct nh_link_settings *settings,
                          struct link_source source, const struct stream_events *events,
                          void *owner)
{
    struct stream *stream = malloc(sizeof *stream);

    if (!stream)
        return NULL;
    *stream = (struct stream){.events = events,
                              .owner = owner,
                              .settings = settings,
                              .source = source,
                              .due = NEVER,
                              .give_up_at = NEVER};
    task_init(&stream->task, loop, take_turn);
    endpoint_init(&stream->wire, &stream->task);
    endpoint_init(&stream->app, &stream->task);
    stream_wake(stream);
    return stream;
}

void stream_wake(struct stream *stream)
{
    task_wake(&stream->task);
}

struct stream_commands *stream_command(struct stream *stream)
{
    stream->has_commands = true;
    stream_wake(stream);
    return &stream->commands;
}

int stream_link_fd(const struct stream *stream)
{
    return stream->wire.watch.fd;
}
