/* Chooses the number of workers, and shares out the descriptor limit, so that no peer can use up
 * what the daemon itself needs. */
#ifndef NHKEX_DAEMON_CAPACITY_H
#define NHKEX_DAEMON_CAPACITY_H

#include "daemon/route/entrance.h"

struct capacity {
    unsigned workers;
    unsigned limit;       /* on descriptors */
    unsigned descriptors; /* that are left for links and applications */
};

/* Returns the limit on descriptors. */
unsigned capacity_raise_limit(void);

/* Call it with `limit` set, the listening sockets open, and no loop yet. */
bool capacity_plan(struct capacity *capacity, const struct settings *settings,
                   const struct entrance *entrances, struct error *error);

#endif
