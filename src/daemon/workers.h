/* The threads that carry streams, each with its own loop. The main thread's loop carries none. */
#ifndef NHKEX_DAEMON_WORKERS_H
#define NHKEX_DAEMON_WORKERS_H

#include "daemon/net/loop.h"
#include "os/message.h"

struct workers {
    struct lock lock;
    struct loop main;
    struct loop *loops;
    unsigned count;
    uv_thread_t *threads;
};

/* Waits until every worker has taken the turns that were due, and so carried out the commands that
 * its streams had been given. */
struct barrier {
    void (*passed)(struct barrier *barrier); /* on the main thread, without the lock */

    /* Private. */
    struct barrier_task *tasks;
    struct task finish;
    unsigned count, waiting;
};

/* Between these two, the main thread may set up the workers' loops. */
bool workers_init(struct workers *workers, unsigned count, struct error *error);
bool workers_start(struct workers *workers, struct error *error);

/* Call it once the main loop has returned. */
void workers_join(const struct workers *workers);

/* With NULL for `passed`, each loop stops when it has passed, the main one last. */
bool barrier_init(struct barrier *barrier, struct workers *workers,
                  void (*passed)(struct barrier *));

/* Needs the lock. It does nothing while the barrier has yet to be passed. */
void barrier_raise(struct barrier *barrier);

#endif
