#include "daemon/net/listener.h"

#include "os/input.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static int option_of(int fd, int name)
{
    int value = 0;

    getsockopt(fd, SOL_SOCKET, name, &value, &(socklen_t){sizeof value});
    return value;
}

bool listener_inspect(int fd, union sockaddr_any *at, struct error *error)
{
    if (!option_of(fd, SO_ACCEPTCONN) || option_of(fd, SO_TYPE) != SOCK_STREAM)
        return error_set(error,
                         "LISTEN_FDS: descriptor %d is not a listening stream socket; "
                         "use ListenStream= and Accept=no",
                         fd);
    getsockname(fd, &at->any, &(socklen_t){sizeof *at});
    return true;
}

/* Only this machine's own addresses can be bound. */
static bool is_local(union sockaddr_any address)
{
    const int fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

    *(address.any.sa_family == AF_INET ? &address.v4.sin_port : &address.v6.sin6_port) = 0;

    const bool bound = fd >= 0 && bind(fd, &address.any, sockaddr_size(&address)) == 0;

    if (fd >= 0)
        close(fd);
    return bound;
}

/* The file need not exist yet, and its folder may have several names, as /run and /var/run do. */
static bool is_same_path(struct sockaddr_un a, struct sockaddr_un b)
{
    struct stat first, second;

    return a.sun_path[0] && strcmp(basename(a.sun_path), basename(b.sun_path)) == 0 &&
           stat(dirname(a.sun_path), &first) == 0 && stat(dirname(b.sun_path), &second) == 0 &&
           same_file(&first, &second);
}

bool listener_is_at(const union sockaddr_any *at, const union sockaddr_any *address)
{
    if (sockaddr_equals(at, address))
        return true;
    if (at->any.sa_family == AF_UNIX)
        return address->any.sa_family == AF_UNIX && is_same_path(at->local, address->local);
    if (sockaddr_is_loopback(at)) /* to dial the wildcard address is to dial loopback */
        return at->any.sa_family == address->any.sa_family && sockaddr_covers(address, at);
    return sockaddr_covers(at, address) && is_local(*address);
}

/* A socket file that nothing listens on is what a killed daemon leaves behind. */
static void remove_if_stale(const union sockaddr_any *at)
{
    const int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct stat status;

    if (probe < 0)
        return;
    if (lstat(at->local.sun_path, &status) == 0 && S_ISSOCK(status.st_mode) &&
        connect(probe, &at->any, sockaddr_size(at)) != 0 && errno == ECONNREFUSED)
        unlink(at->local.sun_path);
    close(probe);
}

/* A Unix socket's file takes its mode from the socket, less the umask. */
static bool bind_and_listen(const struct listener *listener, int fd)
{
    if (listener->at.any.sa_family == AF_UNIX)
        remove_if_stale(&listener->at);
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    return (!listener->mode || fchmod(fd, listener->mode) == 0) &&
           bind(fd, &listener->at.any, sockaddr_size(&listener->at)) == 0 &&
           listen(fd, LONGEST_BACKLOG) == 0;
}

int listener_open(struct listener *listener)
{
    const int family = listener->at.any.sa_family;
    const int fd = listener->inherited ? listener->inherited : socket(family, SOCK_STREAM, 0);

    if (fd < 0)
        return -errno;
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    fcntl(fd, F_SETFL, O_NONBLOCK);
    socket_prepare(fd, &listener->at, listener->kind);
    if (!listener->inherited && !bind_and_listen(listener, fd)) {
        const int error = -errno;

        close(fd);
        return error;
    }
    if (listener->kind == SOCKET_LINK)
        socket_delay_acks(fd);
    listener->watch.fd = fd;
    return 0;
}

int listener_accept(const struct listener *listener, union sockaddr_any *from)
{
    const int fd = accept4(listener->watch.fd, &from->any, &(socklen_t){sizeof *from},
                           SOCK_CLOEXEC | SOCK_NONBLOCK);

    if (fd < 0)
        return -errno;
    /* It may have been queued before this process could set the listener's options. */
    if (listener->inherited)
        socket_prepare(fd, &listener->at, listener->kind);
    else if (listener->kind == SOCKET_APPLICATION)
        socket_reset_on_close(fd, true);
    if (listener->at.any.sa_family == AF_UNIX)
        *from = listener->at;
    sockaddr_unmap(from);
    return fd;
}

void listener_close(struct listener *listener)
{
    const int fd = listener->watch.fd;

    if (!listener->inherited && listener->at.any.sa_family == AF_UNIX)
        unlink(listener->at.local.sun_path);
    if (listener->watch.task)
        watch_stop(&listener->watch);
    close(fd);
}
