/* Reads a SOCKS5 request for the host SERVICE.PEER, and queues its user for that peer. */
#ifndef NHKEX_DAEMON_SOCKS_H
#define NHKEX_DAEMON_SOCKS_H

#include "daemon/route/router.h"

/* Call it on the router's first loop. */
void socks_accept(struct router *router, const struct application *app,
                  const union sockaddr_any *from);

#endif
