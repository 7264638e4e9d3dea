/* Chooses the number of workers, and shares out the descriptor limit, so that no peer can use up
 * what the daemon itself needs. */
#ifndef NHKEX_DAEMON_CAPACITY_H
#define NHKEX_DAEMON_CAPACITY_H

#include "daemon/route/settings.h"
#include "os/message.h"

struct capacity {
    unsigned workers;
    unsigned limit;       /* on descriptors */
    unsigned descriptors; /* that are left for links, applications and capacity_needed_by */
};

/* Raises the limit first. Call it with no loop and no listening socket of its own yet. */
bool capacity_plan(struct capacity *capacity, const struct settings *settings, struct error *error);

/* The descriptors for the listening sockets and the lookups of those settings. */
unsigned capacity_needed_by(const struct settings *settings);

#endif
