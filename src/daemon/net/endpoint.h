/* One end of a relay: a socket, or whatever else has the ops. No call blocks; the watch's task runs
 * when it is worth trying again. Errors are libuv's, which are negative errno values. */
#ifndef NHKEX_DAEMON_ENDPOINT_H
#define NHKEX_DAEMON_ENDPOINT_H

#include "daemon/net/loop.h"

/* Eight full records of any cipher. Four are slower, and sixteen no faster. */
#define LARGE_READ_BYTES ((size_t)8 * 65502)
#define SMALL_READ_BYTES ((size_t)32768)
#define WIDENING_BYTES ((size_t)2 << 20)

struct endpoint;

struct endpoint_ops {
    /* `bytes` has a byte of headroom. Clears `watch.readable` when nothing more is there. */
    ssize_t (*receive)(struct endpoint *, uint8_t *bytes, size_t size);
    /* With `last`, the bytes may be held back to travel with the shutdown that must follow. */
    ssize_t (*send)(struct endpoint *, const uint8_t *bytes, size_t len, bool last);
    int (*shutdown)(struct endpoint *);
    /* Whether all that `send` took has gone out, so that a reset would not discard it. */
    bool (*is_flushed)(struct endpoint *);
    /* Looks for errors and does what is due. Returns when to call it again at the latest. */
    uint64_t (*tend)(struct endpoint *, uint64_t now);
    /* Unless `clean`, an application sees a reset. */
    void (*close)(struct endpoint *, bool clean);
    /* After a failure, it waits however long its reader takes over the bytes that came first. */
    bool is_patient;
};

struct endpoint {
    const struct endpoint_ops *ops; /* NULL until it is connected, and once it is closed */
    void *context;                  /* for the ops of anything but a socket */
    struct watch watch;
    int error;      /* the first one; writes are then dropped, but what had arrived is still read */
    size_t sent;    /* counted only until the endpoint is wide */
    bool is_shut;   /* its output has ended */
    uint8_t *queue; /* what could not be sent yet; allocated only while there is some */
    size_t queue_sent, queue_len;

    struct {
        bool is_application, is_unix, is_wide, limits_unacked;
        bool holds_byte, never_holds; /* see unix_anchor.h */
        uint64_t check_at;
    } socket;
};

void endpoint_init(struct endpoint *endpoint, struct task *task);

/* Connects it. Its other end has usually spoken already, so the first read does not wait. */
void endpoint_adopt(struct endpoint *endpoint, const struct endpoint_ops *ops, void *context);

/* An endpoint gets large buffers, here and in the kernel, only once its reader has shown that it
 * reads. Otherwise each download that nobody reads would hold megabytes at every hop. */
static inline bool endpoint_is_wide(const struct endpoint *endpoint)
{
    return endpoint->sent >= WIDENING_BYTES;
}

/* Reads as much as suits `sink`, where the bytes will go. Returns the length, 0 at a clean end, or
 * an error. UV_EAGAIN is no failure. */
ssize_t endpoint_read(struct endpoint *endpoint, uint8_t *bytes, const struct endpoint *sink);

/* Queues what cannot go at once, also before the endpoint is connected. */
void endpoint_write(struct endpoint *endpoint, const uint8_t *bytes, size_t len, bool last);

/* Sends what it can of the queue, and returns how much that was. */
size_t endpoint_flush(struct endpoint *endpoint);

/* Ends the output if the queue is empty. Call it again until `is_shut`. */
void endpoint_shutdown(struct endpoint *endpoint);

void endpoint_fail(struct endpoint *endpoint, int error);
void endpoint_close(struct endpoint *endpoint, bool clean);

#endif
