/* What the files of this folder share. Calls point downward in this order: stream.c, relay.c,
 * connect.c, end.c. */
#ifndef NHKEX_DAEMON_STREAM_PRIVATE_H
#define NHKEX_DAEMON_STREAM_PRIVATE_H

#include "daemon/net/dial.h"
#include "daemon/stream/stream.h"

enum { BULK_BYTES = 32768 }; /* in one turn */

struct scratch {
    uint8_t input[1 + LARGE_READ_BYTES];
    uint8_t plain[1 + NH_MAX_RECORD_LENGTH + LARGE_READ_BYTES];
    uint8_t wire[NH_LINK_CONTROL_BYTES + 2 * LARGE_READ_BYTES];
};

struct stream {
    struct task task;
    const struct stream_events *events;
    void *owner;
    struct stream_commands commands; /* under the lock */
    atomic_bool has_commands;

    const struct nh_link_settings *settings;
    struct remote *server; /* a client's */
    int accepted_fd, family;

    struct nh_link link;
    struct endpoint wire, app;
    struct dial *dial; /* for whichever of the two is being connected */
    struct meter *meters[STREAM_METERS];
    uv_timer_t timer;
    uint64_t timer_due, give_up_at;

    bool started, ended;
    bool wants_user, awaits_answer, has_user, answered;
    bool app_is_stdio;
};

struct turn {
    struct nh_link_io io;
    struct scratch *scratch;
    size_t moved;
    uint64_t due;
};

#define REPORT(stream, event, ...)                                                                 \
    (shared_lock(), (stream)->events->event((stream)->owner, __VA_ARGS__), shared_unlock())

/* relay.c. Each of the first two reads at most once, or twice if that is little. */
void relay_receive(struct stream *stream, struct turn *turn);
void relay_send(struct stream *stream, struct turn *turn);
bool relay_reads_link(const struct stream *stream);
bool relay_reads_app(const struct stream *stream);
bool relay_expects_app_bytes(const struct stream *stream);
void relay_fail_app(struct stream *stream, struct turn *turn);

/* connect.c */
void connect_to_server(struct stream *stream, struct turn *turn);
void connect_admit(struct stream *stream, struct turn *turn);
void connect_target(struct stream *stream, struct turn *turn);
void connect_user(struct stream *stream, struct turn *turn);
void connect_advance(struct stream *stream, struct turn *turn);

/* end.c. stream_end tells the owner. The next two also reset the application, and end the link. */
void stream_end(struct stream *stream, enum stream_result result, const char *why);
void stream_abort(struct stream *stream, struct turn *turn, enum stream_result result,
                  const char *why, enum nh_abort_reason reason);
void stream_close(struct stream *stream, enum stream_result result, const char *why);
void stream_close_app(struct stream *stream, bool clean);
void stream_stop_dialling(struct stream *stream);
bool stream_user_is_intact(const struct stream *stream);

#endif
