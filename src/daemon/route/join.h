/* A stream that a server carries on to another peer's service. The caller's link has one end of a
 * pipe in memory as its application, and the other end is a user of that peer. */
#ifndef NHKEX_DAEMON_JOIN_H
#define NHKEX_DAEMON_JOIN_H

#include "daemon/route/link_state.h"

/* Queues the user, and gives the caller's application. False, with the cause logged, if there is no
 * slot or no memory for it. */
bool join_start(struct link *caller, struct peer *exposer, const char *service,
                const struct nh_origin *origin, struct application *app);

#endif
