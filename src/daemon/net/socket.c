#include "daemon/net/socket.h"

#include "daemon/net/unix_anchor.h"

#include <errno.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* Without a limit, the kernel takes megabytes for a reader that has stalled. */
enum { NARROW_UNSENT_BYTES = 16 * 1024, WIDE_UNSENT_BYTES = 512 * 1024 };

/* Handshake messages fill packets, and some paths drop large ones without a word. This fits IPv6's
 * smallest, and binds both directions. */
enum { LINK_SEGMENT_BYTES = 1200 };

static void set_option(int fd, int level, int name, int value)
{
    setsockopt(fd, level, name, &value, sizeof value);
}

void socket_reset_on_close(int fd, bool reset)
{
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = reset},
               sizeof(struct linger));
}

void socket_prepare(int fd, const union sockaddr_any *address, enum socket_kind kind)
{
    static const char plainest[] = "reno";

    if (address->any.sa_family == AF_UNIX)
        return;
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, NARROW_UNSENT_BYTES);
    if (kind == SOCKET_LINK)
        return;
    socket_reset_on_close(fd, true);
    /* Loopback has no congestion, and pacing it, as BBR would, costs a timer for each packet. A
     * remote application can vanish, and the link's keepalives would keep its stream for ever. */
    if (sockaddr_is_loopback(address))
        setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, plainest, sizeof plainest - 1);
    else
        set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
}

void socket_delay_acks(int fd)
{
    set_option(fd, IPPROTO_TCP, TCP_QUICKACK, 0);
}

void socket_ack_now(const struct endpoint *endpoint)
{
    if (!endpoint->socket.is_unix)
        set_option(endpoint->watch.fd, IPPROTO_TCP, TCP_QUICKACK, 1);
}

void socket_limit_unacked(struct endpoint *endpoint, uint64_t ms)
{
    if (!endpoint->ops || endpoint->socket.is_unix || endpoint->socket.limits_unacked == (ms > 0))
        return;
    set_option(endpoint->watch.fd, IPPROTO_TCP, TCP_USER_TIMEOUT, (int)ms);
    endpoint->socket.limits_unacked = ms > 0;
}

int socket_error(int fd)
{
    int error = 0;

    getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    return -error;
}

void socket_close_cleanly(int fd)
{
    socket_reset_on_close(fd, false);
    close(fd);
}

static bool is_anchored(const struct endpoint *endpoint)
{
    return endpoint->socket.is_unix && endpoint->socket.is_application;
}

/* A short read from TCP has emptied the socket, unless it stopped before an end or urgent data. */
static ssize_t receive(struct endpoint *endpoint, uint8_t *bytes, size_t size)
{
    struct watch *watch = &endpoint->watch;

    if (is_anchored(endpoint))
        return unix_anchor_receive(endpoint, bytes, size);

    const ssize_t len = recv(watch->fd, bytes, size, 0);

    watch->readable = len > 0 && ((size_t)len == size || watch->ended || watch->urgent ||
                                  endpoint->socket.is_unix);
    return len < 0 ? -errno : len;
}

static ssize_t send_bytes(struct endpoint *endpoint, const uint8_t *bytes, size_t len, bool last)
{
    if (endpoint_is_wide(endpoint) && !endpoint->socket.is_wide && !endpoint->socket.is_unix)
        set_option(endpoint->watch.fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, WIDE_UNSENT_BYTES);
    endpoint->socket.is_wide = endpoint_is_wide(endpoint);

    const ssize_t sent = send(endpoint->watch.fd, bytes, len, last ? MSG_MORE : 0);

    return sent < 0 ? -errno : sent;
}

/* After a reset this fails with ENOTCONN, which says less than the socket's own error. */
static int shut_down(struct endpoint *endpoint)
{
    return shutdown(endpoint->watch.fd, SHUT_WR) == 0 ? 0 : socket_error(endpoint->watch.fd);
}

static bool is_flushed(struct endpoint *endpoint)
{
    int unsent = 0;

    if (!endpoint->socket.is_unix)
        ioctl(endpoint->watch.fd, SIOCOUTQNSD, &unsent);
    return unsent == 0;
}

static uint64_t tend(struct endpoint *endpoint, uint64_t now)
{
    const int error = endpoint->watch.failed ? socket_error(endpoint->watch.fd) : 0;

    endpoint->watch.failed = false;
    if (error)
        endpoint_fail(endpoint, error);
    return is_anchored(endpoint) ? unix_anchor_tend(endpoint, now) : NEVER;
}

static void close_socket(struct endpoint *endpoint, bool clean)
{
    const int fd = endpoint->watch.fd;

    if (clean && is_anchored(endpoint))
        unix_anchor_lift(endpoint);
    watch_stop(&endpoint->watch);
    if (clean && endpoint->socket.is_application)
        socket_close_cleanly(fd);
    else
        close(fd);
}

static const struct endpoint_ops socket_ops = {receive, send_bytes,   shut_down, is_flushed,
                                               tend,    close_socket, false};

static int watch_socket(struct endpoint *endpoint, int fd, int family, enum socket_kind kind)
{
    endpoint->socket.is_application = kind == SOCKET_APPLICATION;
    endpoint->socket.is_unix = family == AF_UNIX;
    return watch_start(&endpoint->watch, fd, endpoint->watch.task);
}

void socket_adopt(struct endpoint *endpoint, int fd, int family, enum socket_kind kind)
{
    const int error = watch_socket(endpoint, fd, family, kind);

    endpoint_adopt(endpoint, &socket_ops, NULL);
    if (error)
        endpoint_fail(endpoint, error);
}

/* With nobody listening on a local port, TCP connects a socket to itself if it drew that port. */
static int start_connecting(int fd, const union sockaddr_any *to, union sockaddr_any *local)
{
    if (connect(fd, &to->any, sockaddr_size(to)) != 0 && errno != EINPROGRESS)
        return -errno;
    getsockname(fd, &local->any, &(socklen_t){sizeof *local});
    return to->any.sa_family != AF_UNIX && sockaddr_covers(to, local) ? UV_ECONNREFUSED : 0;
}

int socket_connect(struct endpoint *endpoint, const union sockaddr_any *to, enum socket_kind kind,
                   union sockaddr_any *local)
{
    const int family = to->any.sa_family;
    const int fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (fd < 0)
        return -errno;
    socket_prepare(fd, to, kind);
    if (kind == SOCKET_LINK)
        socket_delay_acks(fd);
    if (kind == SOCKET_LINK && !sockaddr_is_loopback(to))
        set_option(fd, IPPROTO_TCP, TCP_MAXSEG, LINK_SEGMENT_BYTES);

    int error = start_connecting(fd, to, local);

    error = error ? error : watch_socket(endpoint, fd, family, kind);
    if (error) {
        socket_reset_on_close(fd, true); /* so that no TIME_WAIT keeps the port from its owner */
        close(fd);
        endpoint->watch.fd = -1;
    } else if (kind == SOCKET_APPLICATION && sockaddr_is_loopback(to)) {
        /* It has usually accepted by now, so that news can share a packet with a PING's answer. */
        endpoint->watch.writable =
            getpeername(fd, &(union sockaddr_any){0}.any, &(socklen_t){sizeof *to}) == 0;
    }
    return error;
}

/* A peer that answers and resets at once was connected, and its answer can still be read. */
int socket_connect_result(struct endpoint *endpoint)
{
    if (!endpoint->watch.writable)
        return UV_EAGAIN;

    const int error = endpoint->watch.failed ? socket_error(endpoint->watch.fd) : 0;

    if (error && error != UV_ECONNRESET && error != UV_EPIPE)
        return error;
    endpoint->ops = &socket_ops;
    if (error)
        endpoint_fail(endpoint, error);
    return 0;
}

void socket_abandon(struct endpoint *endpoint)
{
    if (!endpoint->ops && endpoint->watch.fd >= 0)
        close_socket(endpoint, false);
}
