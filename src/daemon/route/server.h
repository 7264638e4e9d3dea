/* The end that clients connect to. */
#ifndef NHKEX_DAEMON_SERVER_H
#define NHKEX_DAEMON_SERVER_H

#include "daemon/route/router.h"

/* As router_init. */
bool server_init(struct router *router, const struct settings *settings, struct loop *loops,
                 unsigned loop_count, unsigned descriptors);

/* Takes the socket of a new link. */
void server_accept(struct router *router, int fd, const union sockaddr_any *from);

#endif
