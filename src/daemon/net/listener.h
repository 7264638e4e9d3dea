/* A listening socket. */
#ifndef NHKEX_DAEMON_LISTENER_H
#define NHKEX_DAEMON_LISTENER_H

#include "daemon/net/socket.h"
#include "os/message.h"

enum { LONGEST_BACKLOG = 65536 };

struct listener {
    union sockaddr_any at;
    enum socket_kind kind;
    int inherited; /* the descriptor that a service manager passed, or 0 */
    mode_t mode;   /* of a Unix socket, or 0 to follow the umask */
    struct watch watch;
};

/* Checks an inherited descriptor, and gives its address. */
bool listener_inspect(int fd, union sockaddr_any *at, struct error *error);

/* Errors are libuv's. The second returns a socket, and for a Unix socket gives its own address. */
int listener_open(struct listener *listener);
int listener_accept(const struct listener *listener, union sockaddr_any *from);
void listener_close(struct listener *listener);

/* Whether dialling that address would reach a listener `at` there. */
bool listener_is_at(const union sockaddr_any *at, const union sockaddr_any *address);

#endif
