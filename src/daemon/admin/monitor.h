/* Tells the operator how the daemon is doing: in the log, the statistics file and systemd's status
 * line. Only the main thread calls these, without the lock. */
#ifndef NHKEX_DAEMON_MONITOR_H
#define NHKEX_DAEMON_MONITOR_H

#include "daemon/route/entrance.h"

struct monitor {
    struct router *router;
    struct task tick;

    struct job write;
    char *stats; /* as last written, or as the job is writing it */
    enum { WRITE_DONE, WRITE_RUNNING, WRITE_FAILED } write_state;
    bool failure_is_logged;

    char status[160]; /* as last sent */
    char state[64];   /* that systemd has yet to be told, or empty */
};

void monitor_start(struct monitor *monitor, struct loop *loop, struct router *router);

/* Call it before the workers start. */
void monitor_log_ready(struct monitor *monitor, const struct entrance *entrances);

/* Tells systemd, now or as soon as its socket has room. */
void monitor_announce_ready(struct monitor *monitor);
void monitor_announce_reloading(struct monitor *monitor);
void monitor_announce_stopping(struct monitor *monitor);

void monitor_finish(struct monitor *monitor);

#endif
