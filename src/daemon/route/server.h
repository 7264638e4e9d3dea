/* The end that clients connect to. */
#ifndef NHKEX_DAEMON_SERVER_H
#define NHKEX_DAEMON_SERVER_H

#include "daemon/route/router.h"

extern const struct role server_role;

/* Takes the socket of a new link. */
void server_accept(struct router *router, int fd, const union sockaddr_any *from);

#endif
