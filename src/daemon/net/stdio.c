/* These descriptors can be files, devices, terminals, pipes or sockets, and other processes share
 * their flags. Blocking calls on libuv's threads treat them all alike, and change nothing. */
#include "daemon/net/stdio.h"

#include "os/io.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* While a transfer is busy, all but that flag belongs to its thread. */
struct transfer {
    uv_work_t work;
    bool busy;
    ssize_t result; /* a length or an error */
    size_t taken, moved;
    uint8_t bytes[2 * LARGE_READ_BYTES];
};

struct stdio {
    struct transfer input, output;
    struct endpoint *endpoint; /* from its first transfer until it is closed */
    bool input_ended, closed_cleanly;
    atomic_bool output_ended;
};

/* A pipe of the default 64 KiB costs a switch of threads for every record. But Linux allows a user
 * only so many large pipes, so one that carries little is left as it is. */
static void widen_if_busy(struct transfer *transfer, int fd)
{
    if (transfer->result <= 0 || transfer->moved >= WIDENING_BYTES)
        return;
    transfer->moved += (size_t)transfer->result;
    if (transfer->moved >= WIDENING_BYTES && fcntl(fd, F_GETPIPE_SZ) < (int)LARGE_READ_BYTES)
        fcntl(fd, F_SETPIPE_SZ, (int)LARGE_READ_BYTES);
}

static void read_input(uv_work_t *work)
{
    struct transfer *input = CONTAINER_OF(work, struct transfer, work);
    ssize_t len;

    /* Whoever started this process may have set O_NONBLOCK. */
    while ((len = read(STDIN_FILENO, input->bytes, LARGE_READ_BYTES)) < 0 &&
           (errno == EINTR || errno == EAGAIN))
        poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, -1);
    input->result = len < 0 ? -errno : len;
    widen_if_busy(input, STDIN_FILENO);
}

static void write_output(uv_work_t *work)
{
    struct transfer *output = CONTAINER_OF(work, struct transfer, work);

    widen_if_busy(output, STDOUT_FILENO);
    output->result = write_all(STDOUT_FILENO, output->bytes, (size_t)output->result) ? 0 : -errno;
}

static void on_done(uv_work_t *work, int status)
{
    struct stdio *stdio = work->data;
    struct transfer *transfer = CONTAINER_OF(work, struct transfer, work);
    const bool is_input = transfer == &stdio->input;

    (void)status;
    transfer->busy = false;
    stdio->input_ended |= is_input && transfer->result <= 0;
    if (!stdio->endpoint)
        return;
    *(is_input ? &stdio->endpoint->watch.readable : &stdio->endpoint->watch.writable) = true;
    task_schedule(stdio->endpoint->watch.task);
}

static void start(struct endpoint *endpoint, struct transfer *transfer, uv_work_cb work)
{
    struct stdio *stdio = transfer->work.data = endpoint->context;

    stdio->endpoint = endpoint;
    transfer->busy = true;
    transfer->taken = 0;
    uv_queue_work(&endpoint->watch.task->loop->uv, &transfer->work, work, on_done);
}

/* The next read starts as soon as the buffer is free, and so overlaps the sealing of this one. */
static ssize_t receive(struct endpoint *endpoint, uint8_t *bytes, size_t size)
{
    struct stdio *stdio = endpoint->context;
    struct transfer *input = &stdio->input;

    if (stdio->input_ended)
        return input->result;

    const size_t len = input->busy ? 0 : earlier(size, (size_t)input->result - input->taken);

    if (!input->busy) {
        memcpy(bytes, input->bytes + input->taken, len);
        input->taken += len;
        if (input->taken == (size_t)input->result)
            start(endpoint, input, read_input);
    }
    endpoint->watch.readable = !input->busy;
    return len > 0 ? (ssize_t)len : UV_EAGAIN;
}

static int output_status(const struct stdio *stdio)
{
    return stdio->output.busy ? UV_EAGAIN : (int)stdio->output.result;
}

static ssize_t send_bytes(struct endpoint *endpoint, const uint8_t *bytes, size_t len, bool last)
{
    struct stdio *stdio = endpoint->context;
    const size_t count = earlier(len, sizeof stdio->output.bytes);

    (void)last;
    if (output_status(stdio) != 0)
        return output_status(stdio);
    memcpy(stdio->output.bytes, bytes, count);
    stdio->output.result = (ssize_t)count;
    start(endpoint, &stdio->output, write_output);
    return (ssize_t)count;
}

/* A socket may be standard input too, so closing is not enough. Closing a duplicate brings out a
 * file system's late errors, and /dev/null keeps the number from being reused. */
static int shut_down(struct endpoint *endpoint)
{
    struct stdio *stdio = endpoint->context;

    if (output_status(stdio) != 0)
        return output_status(stdio);

    const int copy = dup(STDOUT_FILENO);
    const int null = open("/dev/null", O_WRONLY | O_CLOEXEC);

    if (copy < 0 || null < 0)
        return -errno;
    stdio->output_ended = true;
    shutdown(copy, SHUT_WR);
    if (close(copy) != 0 || dup2(null, STDOUT_FILENO) < 0)
        return -errno;
    close(null);
    return 0;
}

static bool is_flushed(struct endpoint *endpoint)
{
    return output_status(endpoint->context) != UV_EAGAIN;
}

static uint64_t tend(struct endpoint *endpoint, uint64_t now)
{
    const int status = output_status(endpoint->context);

    (void)now;
    if (status < 0 && status != UV_EAGAIN)
        endpoint_fail(endpoint, status);
    return NEVER;
}

static void close_stdio(struct endpoint *endpoint, bool clean)
{
    struct stdio *stdio = endpoint->context;

    stdio->endpoint = NULL;
    stdio->closed_cleanly = clean;
}

const struct endpoint_ops stdio_ops = {receive, send_bytes,  shut_down, is_flushed,
                                       tend,    close_stdio, true};

struct stdio *stdio_new(void)
{
    /* A read and a write may block at once, whatever the environment asked for. */
    setenv("UV_THREADPOOL_SIZE", "2", 1);
    return calloc(1, sizeof(struct stdio));
}

bool stdio_output_has_ended(const struct stdio *stdio)
{
    return stdio->output_ended;
}

bool stdio_closed_cleanly(const struct stdio *stdio)
{
    return stdio->closed_cleanly;
}
