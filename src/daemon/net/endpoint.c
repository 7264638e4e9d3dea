#include "daemon/net/endpoint.h"

#include <stdlib.h>
#include <string.h>

void endpoint_init(struct endpoint *endpoint, struct task *task)
{
    *endpoint = (struct endpoint){.watch = {.fd = -1, .task = task}};
}

void endpoint_adopt(struct endpoint *endpoint, const struct endpoint_ops *ops, void *context)
{
    endpoint->ops = ops;
    endpoint->context = context;
    endpoint->watch.readable = endpoint->watch.writable = true;
}

static void drop_queue(struct endpoint *endpoint)
{
    endpoint->watch.task->loop->queued_bytes -= endpoint->queue_len;
    free(endpoint->queue);
    endpoint->queue = NULL;
    endpoint->queue_sent = endpoint->queue_len = 0;
}

void endpoint_fail(struct endpoint *endpoint, int error)
{
    if (!endpoint->error)
        endpoint->error = error;
    endpoint->watch.readable = true;
    drop_queue(endpoint);
}

/* The kernel reports a reset once. If a write has taken that report, a read shows a clean end. */
ssize_t endpoint_read(struct endpoint *endpoint, uint8_t *bytes, const struct endpoint *sink)
{
    const struct loop *loop = endpoint->watch.task->loop;

    if (!endpoint->ops || !(endpoint->watch.readable || endpoint->error))
        return UV_EAGAIN;

    const bool is_large = endpoint_is_wide(sink) && loop->queued_bytes < loop->queue_budget;
    const ssize_t len =
        endpoint->ops->receive(endpoint, bytes, is_large ? LARGE_READ_BYTES : SMALL_READ_BYTES);

    if (len == UV_EAGAIN)
        endpoint->watch.readable = false;
    else if (len < 0)
        endpoint_fail(endpoint, (int)len);
    return len <= 0 && endpoint->error ? endpoint->error : len;
}

static size_t send_some(struct endpoint *endpoint, const uint8_t *bytes, size_t len, bool last)
{
    if (!endpoint->ops || !endpoint->watch.writable)
        return 0;

    const ssize_t sent = endpoint->ops->send(endpoint, bytes, len, last);

    endpoint->watch.writable = sent == (ssize_t)len;
    if (sent > 0 && !endpoint_is_wide(endpoint))
        endpoint->sent += (size_t)sent;
    if (sent < 0 && sent != UV_EAGAIN)
        endpoint_fail(endpoint, (int)sent);
    return sent < 0 ? 0 : (size_t)sent;
}

void endpoint_write(struct endpoint *endpoint, const uint8_t *bytes, size_t len, bool last)
{
    if (len == 0 || endpoint->error)
        return;

    const size_t sent = endpoint->queue ? 0 : send_some(endpoint, bytes, len, last);

    if (sent == len || endpoint->error)
        return;

    uint8_t *queue = realloc(endpoint->queue, endpoint->queue_len + len - sent);

    if (!queue) {
        endpoint_fail(endpoint, UV_ENOMEM);
        return;
    }
    memcpy(queue + endpoint->queue_len, bytes + sent, len - sent);
    endpoint->queue = queue;
    endpoint->queue_len += len - sent;
    endpoint->watch.task->loop->queued_bytes += len - sent;
}

size_t endpoint_flush(struct endpoint *endpoint)
{
    if (!endpoint->queue)
        return 0;

    const size_t sent = send_some(endpoint, endpoint->queue + endpoint->queue_sent,
                                  endpoint->queue_len - endpoint->queue_sent, false);

    endpoint->queue_sent += sent;
    if (endpoint->queue_sent == endpoint->queue_len)
        drop_queue(endpoint);
    return sent;
}

void endpoint_shutdown(struct endpoint *endpoint)
{
    if (!endpoint->ops || endpoint->is_shut || endpoint->queue || endpoint->error)
        return;

    const int error = endpoint->ops->shutdown(endpoint);

    endpoint->is_shut = !error;
    if (error && error != UV_EAGAIN)
        endpoint_fail(endpoint, error);
}

void endpoint_close(struct endpoint *endpoint, bool clean)
{
    if (endpoint->ops)
        endpoint->ops->close(endpoint, clean);
    drop_queue(endpoint);
    endpoint_init(endpoint, endpoint->watch.task);
}
