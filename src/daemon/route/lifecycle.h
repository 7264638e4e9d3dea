/* What affects all of a router's links at once. */
#ifndef NHKEX_DAEMON_LIFECYCLE_H
#define NHKEX_DAEMON_LIFECYCLE_H

#include "daemon/route/router.h"

/* Puts the settings in force, which may be the same, and the keys as peers_set_keys does. It then
 * closes the links that have lost their key or their right; each worker does so in its next turns.
 * Links and applications may use that many descriptors. A client starts to dial. */
bool router_reload(struct router *router, const struct settings *settings, unsigned descriptors,
                   struct key_set *keys, struct notes *changes);

/* The first takes no new work. The second resets all streams and closes all links. */
void router_drain(struct router *router);
void router_stop(struct router *router);

/* Whether it has no stream, user or key left to finish. Links that have failed may still linger. */
bool router_is_idle(const struct router *router);

#endif
