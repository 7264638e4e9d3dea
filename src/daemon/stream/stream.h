/* One link and its application, on one worker. It takes commands from any thread, and reports to
 * its owner through callbacks. It knows nothing of keys, services or other links. */
#ifndef NHKEX_DAEMON_STREAM_H
#define NHKEX_DAEMON_STREAM_H

#include "channel/link.h"
#include "daemon/net/endpoint.h"
#include "daemon/net/resolver.h"

#define STREAM_METERS 3
#define MAX_PREAMBLE_BYTES 320

struct stream;

/* Stream bytes, counted without the lock. */
struct meter {
    _Atomic uint64_t sent, received;
};

/* What a link's bytes go to and come from. */
struct application {
    enum { APP_SOCKET, APP_TARGET, APP_OTHER } kind;
    union {
        struct {
            int fd, family;
            bool holds_byte; /* see net/unix_anchor.h */
        } socket;            /* which has been accepted */
        struct remote *target;
        struct {
            const struct endpoint_ops *ops;
            void *context;
        } other;
    };
};

/* The owner's answer when a link has been opened. */
struct attachment {
    struct application app;
    uint8_t preamble[MAX_PREAMBLE_BYTES]; /* goes to the application ahead of the stream */
    size_t preamble_len;
    struct meter *meters[STREAM_METERS];
};

enum stream_result {
    STREAM_COMPLETE,
    STREAM_DROPPED,    /* the peer closed a spare, which is no failure */
    STREAM_CANCELLED,  /* by the owner */
    STREAM_LINK_FAULT, /* see the link's `fault` */
    STREAM_NO_SERVER,  /* the dial failed */
    STREAM_NO_TARGET,
    STREAM_APP_FAILED,
};

struct stream_end {
    enum stream_result result;
    const char *why;
};

/* All are called on the stream's own thread, with the lock held. */
struct stream_events {
    /* Gives the credential for the header. A client fills in the header, too. */
    enum nh_refusal (*find_key)(void *owner, struct nh_header *, struct nh_credential *);
    /* Something has come from the peer before any OPEN. `count` is that of a PING. */
    void (*heard)(void *owner, const struct nh_link *, enum nh_link_event, unsigned count);
    /* The link is open, by the peer's request or, with NULL, by the owner's. Returns 0, or a
     * reason to abort. */
    enum nh_abort_reason (*attach)(void *owner, const struct nh_link *,
                                   const struct nh_open_request *, struct attachment *);
    /* The application is connected. `port` is the one that a target sees, or 0. */
    void (*started)(void *owner, const struct nh_link *, unsigned port);
    /* Each comes once, and the last bytes go out in between. Then the stream is gone. */
    void (*ended)(void *owner, const struct nh_link *, const struct stream_end *);
    void (*closed)(void *owner);
};

/* A command that does not fit the stream's state by then is ignored. */
struct stream_commands {
    const struct nh_open_request *open; /* must last until `ended` */
    bool awaits_target; /* the owner attaches only once the peer's target has accepted */
    bool ping;
    uint16_t count;
    bool retire;
    enum nh_abort_reason abort;
    bool close; /* with no ABORT, or no wait after it */
    bool evict; /* close, unless what has arrived by then proves a key */
};

/* The size of a loop's scratch area. */
extern const size_t stream_scratch_bytes;

/* Where a stream gets its link: it dials the server, or else takes the accepted socket. */
struct link_source {
    struct remote *server;
    int fd, family;
};

/* These need the lock. The first returns NULL if memory is short. */
struct stream *stream_new(struct loop *loop, const struct nh_link_settings *settings,
                          struct link_source source, const struct stream_events *events,
                          void *owner);
void stream_wake(struct stream *stream);

/* Wakes the stream. Fill in the commands before releasing the lock. */
struct stream_commands *stream_command(struct stream *stream);

/* The link's socket. Only for use in a callback. */
int stream_link_fd(const struct stream *stream);

#endif
