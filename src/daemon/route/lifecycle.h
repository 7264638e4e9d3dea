/* What affects all of a router's links at once. */
#ifndef NHKEX_DAEMON_LIFECYCLE_H
#define NHKEX_DAEMON_LIFECYCLE_H

#include "daemon/route/router.h"

/* As peers_set_keys. It then closes the links whose key is gone, or has lost the right to their
 * service; each worker does so in its next turns. A client starts to dial. */
bool router_set_keys(struct router *router, struct key_set *keys, struct notes *changes);

/* The first takes no new work. The second resets all streams and closes all links. */
void router_drain(struct router *router);
void router_stop(struct router *router);

/* Whether it has no stream, user or key left to finish. Links that have failed may still linger. */
bool router_is_idle(const struct router *router);

#endif
