/* Whatever happens to a stream, it takes a turn, and take_turn is its one transition function. */
#include "daemon/stream/private.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

enum {
    FLUSH_PATIENCE_MS = 2000, /* for an application to take the bytes that came before a failure */
    FLUSH_POLL_MS = 5,
};

const size_t stream_scratch_bytes = sizeof(struct scratch);

static void start(struct stream *stream, struct turn *turn)
{
    stream->started = true;
    uv_timer_init(&stream->task.loop->uv, &stream->timer);
    if (stream->server) {
        connect_to_server(stream, turn);
        return;
    }
    nh_link_accept(&stream->link, stream->settings, turn->io.now);
    socket_adopt(&stream->wire, stream->accepted_fd, stream->family, SOCKET_LINK);
}

/* The owner's commands. They come after the read, so that none is carried out on stale news. */

static void run_commands(struct stream *stream, struct turn *turn)
{
    struct nh_link *link = &stream->link;

    if (!atomic_load_explicit(&stream->has_commands, memory_order_relaxed))
        return;
    shared_lock();
    const struct stream_commands commands = stream->commands;

    stream->commands = (struct stream_commands){0};
    stream->has_commands = false;
    shared_unlock();

    const bool is_over = stream->ended || link->state == NH_LINK_CLOSED;

    if (commands.abort && !stream->ended && !link->fault)
        stream_abort(stream, turn, STREAM_CANCELLED, NULL, commands.abort);
    if (commands.close && link->state == NH_LINK_SPARE)
        nh_link_tick(link, &turn->io, true); /* a client confirms even a link that it drops */
    if (commands.close || (commands.evict && (is_over || link->state == NH_LINK_HANDSHAKE)) ||
        (commands.withdraw && !is_over && stream_user_is_intact(stream)))
        stream_close(stream, link->fault ? STREAM_LINK_FAULT : STREAM_CANCELLED, turn->io.why);
    if (commands.ping)
        nh_link_ping(link, &turn->io, commands.count);
    if (commands.retire)
        nh_link_retire(link, &turn->io);
    if (commands.open && link->state == NH_LINK_SPARE) {
        nh_link_open(link, &turn->io, &commands.request);
        stream->wants_user = true;
        stream->awaits_answer = commands.awaits_answer;
        connect_user(stream, turn);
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
        relay_fail_app(stream, turn);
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
    if (stream->ended)
        return;
    if (link->fault) {
        stream_end(stream, STREAM_LINK_FAULT, turn->io.why);
        stream->give_up_at = NEVER;
    } else if (stream->app.error && !relay_expects_app_bytes(stream)) {
        relay_fail_app(stream, turn);
    } else if (is_complete && stream->app.is_shut) {
        stream_end(stream, STREAM_COMPLETE, NULL);
        stream_close_app(stream, true);
    } else if (!is_complete && link->state == NH_LINK_CLOSED) {
        stream_end(stream, STREAM_DROPPED, NULL);
    }
}

/* After the link has failed, the bytes that came first go out, and then comes the reset. */
static void settle_failed(struct stream *stream, struct turn *turn)
{
    struct endpoint *app = &stream->app;
    const uint64_t now = turn->io.now;

    if (!app->ops && !stream->dial) {
        stream_close_app(stream, false);
        return;
    }
    if (stream->give_up_at == NEVER || turn->moved > 0 || stream->app_is_stdio)
        stream->give_up_at = now + FLUSH_PATIENCE_MS;
    if (!stream->link.has_received || app->error || now >= stream->give_up_at ||
        (!app->queue && app->ops && app->ops->is_flushed(app)))
        stream_close_app(stream, false);
    else
        turn->due = earlier(turn->due, now + FLUSH_POLL_MS);
}

static void on_timer(uv_timer_t *timer)
{
    struct stream *stream = CONTAINER_OF(timer, struct stream, timer);

    /* After this process was stopped, timers fire before the loop has seen what arrived. */
    stream->wire.watch.readable = true;
    stream->timer_due = NEVER;
    task_schedule(&stream->task);
}

static void on_timer_closed(uv_handle_t *timer)
{
    struct stream *stream = CONTAINER_OF(timer, struct stream, timer);

    sodium_memzero(stream, sizeof *stream);
    free(stream);
}

/* The owner frees the stream's place before the peer can see the close and come again. */
static void destroy(struct stream *stream)
{
    shared_lock();
    stream->events->closed(stream->owner);
    task_cancel(&stream->task);
    shared_unlock();
    endpoint_close(&stream->wire, false);
    nh_link_wipe(&stream->link);
    uv_close((uv_handle_t *)&stream->timer, on_timer_closed);
}

static void tend(struct endpoint *endpoint, struct turn *turn)
{
    if (endpoint->ops)
        turn->due = earlier(turn->due, endpoint->ops->tend(endpoint, turn->io.now));
}

static void plan_next_turn(struct stream *stream, const struct turn *turn)
{
    const uint64_t now = turn->io.now;
    const uint64_t due = earlier(turn->due, stream->dial ? stream->dial->due : NEVER);
    const struct endpoint *wire = &stream->wire, *app = &stream->app;

    if (turn->moved > 0)
        stream->task.bulk = turn->moved >= BULK_BYTES;
    if ((relay_reads_link(stream) && wire->ops && (wire->watch.readable || wire->error)) ||
        (relay_reads_app(stream) && app->ops && (app->watch.readable || app->error)))
        task_schedule(&stream->task);
    if (due < stream->timer_due) {
        stream->timer_due = due;
        uv_timer_start(&stream->timer, on_timer, due > now ? due - now : 1, 0);
    }
}

static void take_turn(struct task *task)
{
    struct stream *stream = CONTAINER_OF(task, struct stream, task);
    struct nh_link *link = &stream->link;
    struct scratch *scratch = task->loop->scratch;
    struct turn turn = {
        .io = {.now = clock_now(), .wire.data = scratch->wire, .plain.data = scratch->plain + 1},
        .scratch = scratch,
        .due = NEVER};

    if (!stream->started)
        start(stream, &turn);
    else if (stream->dial)
        connect_advance(stream, &turn);
    turn.moved = endpoint_flush(&stream->wire) + endpoint_flush(&stream->app);
    turn.io.write_pending = stream->wire.queue != NULL;
    tend(&stream->wire, &turn);

    relay_receive(stream, &turn);
    run_commands(stream, &turn);
    relay_send(stream, &turn);
    tend(&stream->app, &turn);
    nh_link_tick(link, &turn.io, relay_reads_link(stream));
    if (!stream->ended)
        settle_live(stream, &turn);
    if (stream->ended)
        settle_failed(stream, &turn);

    const bool is_last = link->state == NH_LINK_CLOSING || link->state == NH_LINK_LINGERING;

    endpoint_write(&stream->wire, turn.io.wire.data, turn.io.wire.len, is_last);
    if (is_last)
        endpoint_shutdown(&stream->wire);
    if (link->state == NH_LINK_CLOSED && stream->ended && !stream->app.ops && !stream->dial) {
        destroy(stream);
        return;
    }
    if (link->state == NH_LINK_CLOSED)
        endpoint_close(&stream->wire, false);
    turn.due = earlier(turn.due, nh_link_due(link));
    plan_next_turn(stream, &turn);
}

static struct stream *stream_new(struct loop *loop, const struct nh_link_settings *settings,
                                 const struct stream_events *events, void *owner)
{
    struct stream *stream = malloc(sizeof *stream);

    if (!stream)
        return NULL;
    *stream = (struct stream){.events = events,
                              .owner = owner,
                              .settings = settings,
                              .timer_due = NEVER,
                              .give_up_at = NEVER};
    task_init(&stream->task, loop, take_turn);
    endpoint_init(&stream->wire, &stream->task);
    endpoint_init(&stream->app, &stream->task);
    task_wake(&stream->task);
    return stream;
}

struct stream *stream_accept(struct loop *loop, const struct nh_link_settings *settings, int fd,
                             int family, const struct stream_events *events, void *owner)
{
    struct stream *stream = stream_new(loop, settings, events, owner);

    if (stream) {
        stream->accepted_fd = fd;
        stream->family = family;
    }
    return stream;
}

struct stream *stream_dial(struct loop *loop, const struct nh_link_settings *settings,
                           struct remote *server, const struct stream_events *events, void *owner)
{
    struct stream *stream = stream_new(loop, settings, events, owner);

    if (stream)
        stream->server = server;
    return stream;
}

struct stream_commands *stream_command(struct stream *stream)
{
    stream->has_commands = true;
    task_wake(&stream->task);
    return &stream->commands;
}

int stream_link_fd(const struct stream *stream)
{
    return stream->wire.watch.fd;
}
