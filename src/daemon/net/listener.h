/* A listening socket. */
#ifndef NHKEX_DAEMON_LISTENER_H
#define NHKEX_DAEMON_LISTENER_H

#include "daemon/net/socket.h"
#include "os/message.h"

/* The callbacks run without the lock. */
struct listener_events {
    /* After a false, the listener asks again in a moment. */
    bool (*has_room)(void *owner);
    /* For a Unix socket, `from` is the listener's own address. */
    void (*accepted)(void *owner, int fd, const union sockaddr_any *from);
    /* The listener pauses, and tries again by itself. */
    void (*failed)(void *owner, const union sockaddr_any *at, int error);
};

struct listener {
    union sockaddr_any at;
    enum socket_kind kind;
    const struct listener_events *events;
    void *owner;
    int inherited; /* the descriptor that a service manager passed, or 0 */
    mode_t mode;   /* of a Unix socket, or 0 to follow the umask */

    /* The listener's own. */
    bool is_open;
    struct watch watch;
    struct task task;
};

/* Checks an inherited descriptor, and gives its address. */
bool listener_inspect(int fd, union sockaddr_any *at, struct error *error);

/* Returns 0 or a libuv error. */
int listener_open(struct listener *listener);
int listener_start(struct listener *listener, struct loop *loop);

/* With `drains`, it first hands over the connections that the kernel has already answered. */
void listener_close(struct listener *listener, bool drains);

/* Whether dialling that address would reach a listener `at` there. */
bool listener_is_at(const union sockaddr_any *at, const union sockaddr_any *address);

#endif
