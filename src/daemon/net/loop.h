/* One thread's libuv loop, and the tasks that take turns on it.
 *
 * Sockets are watched through an edge-triggered epoll set, which libuv watches in turn. Its own
 * streams would not do: they read up to 32 buffers in a row from one socket, can turn data and a
 * reset into a clean end, and would spin on the byte that unix_anchor.c leaves unread.
 *
 * One lock guards all that the threads share. No byte of a stream is moved under it. */
#ifndef NHKEX_DAEMON_LOOP_H
#define NHKEX_DAEMON_LOOP_H

#include "daemon/net/list.h"

#include <stdint.h>
#include <uv.h>

#define NEVER UINT64_MAX

struct loop {
    uv_loop_t uv;
    size_t queued_bytes; /* read, and not yet taken by the kernel */
    size_t queue_budget; /* beyond it, reads are small */
    void *scratch;       /* for one task's turn */

    /* Private. */
    uv_async_t wake;
    uv_poll_t poll;
    uv_prepare_t turn;
    uv_idle_t busy;
    int epoll;
    struct list prompt, bulk; /* the tasks that are due */
    struct list mail;         /* those that other threads have woken; under the lock */
};

struct task {
    struct loop *loop;
    void (*run)(struct task *task);
    bool bulk; /* its turns are long, so other tasks go first */
    struct list node, mail;
};

/* The flags stay set until the task clears them. */
struct watch {
    int fd;
    bool readable, writable;
    bool ended, failed, urgent; /* the peer's end of file, an error, or urgent data has come */
    struct task *task;
};

/* A task of the main loop that any thread can set to run later. */
struct alarm {
    struct task task;
    uv_timer_t timer;
    uint64_t due;
    void (*ring)(struct alarm *alarm); /* called with the lock held */
};

/* Work that may block, on a thread of its own, so that one that is stuck holds up no other. */
struct job {
    struct task task;
    void (*work)(struct job *job);
};

/* Milliseconds, with suspended time counted. */
uint64_t clock_now(void);

static inline uint64_t earlier(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

void shared_lock(void);
void shared_unlock(void);

/* Errors are libuv's. loop_run returns after uv_stop. */
int loop_init(struct loop *loop, size_t scratch_bytes, size_t queue_budget);
void loop_run(struct loop *loop);

void task_init(struct task *task, struct loop *loop, void (*run)(struct task *));
void task_schedule(struct task *task); /* from its own thread */
void task_wake(struct task *task);     /* from any thread, with the lock held; ignores `bulk` */
void task_cancel(struct task *task);   /* from its own thread, with the lock held */

/* From any thread. `done` then runs as the job's task on that loop. False if no thread starts. */
bool job_start(struct job *job, struct loop *loop, void (*work)(struct job *),
               void (*done)(struct task *));

int watch_start(struct watch *watch, int fd, struct task *task);
void watch_stop(struct watch *watch);

/* With the lock held. Of several times, the earliest counts, so `ring` must look again. */
void alarm_init(struct alarm *alarm, struct loop *loop, void (*ring)(struct alarm *));
void alarm_set(struct alarm *alarm, uint64_t due);

#endif
