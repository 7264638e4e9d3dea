/* Stream sockets as endpoints. Errors are libuv's. */
#ifndef NHKEX_DAEMON_SOCKET_H
#define NHKEX_DAEMON_SOCKET_H

#include "daemon/net/address.h"
#include "daemon/net/endpoint.h"

/* An application's socket is reset when it closes, even if the process is killed, unless it is
 * closed cleanly. */
enum socket_kind { SOCKET_LINK, SOCKET_APPLICATION };

/* Sets the options for a socket that listens at that address, or dials it. Accepted sockets
 * inherit them, but for the one that makes a close a reset, which gVisor does not pass on. */
void socket_prepare(int fd, const union sockaddr_any *address, enum socket_kind kind);
void socket_reset_on_close(int fd, bool reset);

/* Each step of a link's handshake is answered at once, so the answer can carry the ACK. Call it
 * before connect, or after listen. An application must get its ACKs at once: Nagle's algorithm
 * holds its second write until then, and a reset would discard that. */
void socket_delay_acks(int fd);
void socket_ack_now(const struct endpoint *endpoint);

/* The connection fails once bytes stay unacknowledged for that long; 0 leaves it to the kernel. */
void socket_limit_unacked(struct endpoint *endpoint, uint64_t ms);

/* Takes a prepared, connected socket. A failure shows in `endpoint->error`. */
void socket_adopt(struct endpoint *endpoint, int fd, int family, enum socket_kind kind);

/* Returns 0 if the attempt has started, and then gives the local address. UV_EAGAIN means that a
 * Unix socket's backlog is full. */
int socket_connect(struct endpoint *endpoint, const union sockaddr_any *to, enum socket_kind kind,
                   union sockaddr_any *local);

/* Returns UV_EAGAIN while the attempt goes on. After any other error, call socket_abandon. */
int socket_connect_result(struct endpoint *endpoint);
void socket_abandon(struct endpoint *endpoint);

/* These are for a socket that no endpoint holds. */
int socket_error(int fd);
void socket_close_cleanly(int fd);

#endif
