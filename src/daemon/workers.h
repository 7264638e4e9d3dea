/* The threads that carry streams, each with its own loop. No other thread has one. */
#ifndef NHKEX_DAEMON_WORKERS_H
#define NHKEX_DAEMON_WORKERS_H

#include "daemon/net/loop.h"
#include "os/message.h"

struct workers {
    struct lock lock;
    struct loop *loops;
    unsigned count;
    uv_thread_t *threads;
};

/* Between these two, the caller may set up the workers' loops. */
bool workers_init(struct workers *workers, unsigned count, struct error *error);
bool workers_start(struct workers *workers, struct error *error);

/* Both wait until every worker has taken the turns that were due, and so has carried out the
 * commands that its streams had been given. Call them without the lock. */
void workers_await_turns(const struct workers *workers);
void workers_stop(const struct workers *workers);

#endif
