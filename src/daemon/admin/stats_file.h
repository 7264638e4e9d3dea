/* Keeps the counters in --stats-file, in the text format of Prometheus, on a thread of its own. */
#ifndef NHKEX_DAEMON_STATS_FILE_H
#define NHKEX_DAEMON_STATS_FILE_H

#include "daemon/route/router.h"

struct stats_file {
    const struct router *router;
    pthread_mutex_t writing; /* guards the rest */
    char *text;              /* as last written */
    bool has_failed;
};

/* Each writes the file once, unless there is none. Call them without the lock. The first is false
 * if no thread starts. The second waits a moment for a write that is under way, but not for a disk
 * that is stuck. */
bool stats_file_start(struct stats_file *file, const struct router *router);
void stats_file_finish(struct stats_file *file);

#endif
