/* Shares out the descriptor limit, so that no peer can use up what the daemon itself needs. */
#ifndef NHKEX_DAEMON_CAPACITY_H
#define NHKEX_DAEMON_CAPACITY_H

#include "os/message.h"

struct capacity {
    unsigned workers;
    unsigned streams; /* in the whole process */
    unsigned waiting; /* per worker: unconfirmed links, and as many parked ones */
    unsigned batch;   /* connections accepted at a time, or queued for one worker */
};

extern const struct capacity *const capacity;

/* Call it once, with the listening sockets open and no loop yet. Raises the soft limit. */
bool capacity_plan(struct error *error);

/* One slot per stream. Any thread may call these. */
bool slot_take(void);
void slot_release(void);
unsigned slots_taken(void);

#endif
