/* Tells the operator how the daemon is doing: in the log, the statistics file and systemd's status
 * line. Only the main thread calls these, without the lock. */
#ifndef NHKEX_DAEMON_MONITOR_H
#define NHKEX_DAEMON_MONITOR_H

#include "daemon/route/entrance.h"

struct monitor {
    struct router *router;
    const char *stats_path; /* or NULL */
    uv_timer_t timer;
    char *stats; /* as last written */
    bool failing;
    char status[160]; /* as last sent */
    char state[64];   /* that systemd has yet to be told, or empty */
    struct name_check *checks;
};

void monitor_start(struct monitor *monitor, struct router *router, const char *stats_path);

/* Also looks up the names that the daemon will dial, so that a mistyped one shows at once. */
void monitor_log_ready(struct monitor *monitor, const struct entrance *entrances, size_t count);

/* Tells systemd, now or as soon as its socket has room. */
void monitor_announce_ready(struct monitor *monitor);
void monitor_announce_reloading(struct monitor *monitor);
void monitor_announce_stopping(struct monitor *monitor);

void monitor_finish(struct monitor *monitor);

#endif
