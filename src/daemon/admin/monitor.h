/* Tells the operator how the daemon is doing, in the log and in systemd's status line. Call these
 * without the lock. */
#ifndef NHKEX_DAEMON_MONITOR_H
#define NHKEX_DAEMON_MONITOR_H

#include "daemon/route/entrance.h"

struct monitor {
    struct router *router;
    atomic_bool ready_is_due; /* systemd has yet to be told READY=1 */
    char status[160];         /* as last sent */
};

/* Call it before the workers start. */
void monitor_log_ready(const struct monitor *monitor);

/* Only the main thread calls it, once a second. It sends what systemd has not yet taken. */
void monitor_tick(struct monitor *monitor);

#endif
