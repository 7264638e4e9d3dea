/* One thread's libuv loop, and the tasks that take turns on it.
 *
 * Sockets are watched through an edge-triggered epoll set, which libuv watches in turn. Its own
 * streams would not do: they read up to 32 buffers in a row from one socket, can turn data and a
 * reset into a clean end, and would spin on the byte that unix_anchor.c leaves unread.
 *
 * The loops of a daemon share one lock, which guards all that their threads share. No byte of a
 * stream is moved under it. */
#ifndef NHKEX_DAEMON_LOOP_H
#define NHKEX_DAEMON_LOOP_H

#include "daemon/net/list.h"

#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <uv.h>

#define NEVER UINT64_MAX

struct lock {
    pthread_mutex_t mutex;
    atomic_uintptr_t holder;
};

struct loop {
    struct lock *lock;
    size_t queued_bytes; /* read, and not yet taken by the kernel */
    size_t queue_budget; /* beyond it, reads are small */
    void *scratch;       /* for one task's turn */
    uv_loop_t uv;

    /* Private. */
    atomic_uintptr_t thread; /* 0 until it runs */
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

    /* Private. */
    struct list node, mail;
    uint64_t due;
    uv_timer_t timer;
};

/* The flags stay set until the task clears them. */
struct watch {
    int fd;
    bool readable, writable;
    bool ended, failed, urgent; /* the peer's end of file, an error, or urgent data has come */
    struct task *task;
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

static inline bool loop_is_locked(const struct loop *loop)
{
    return atomic_load_explicit(&loop->lock->holder, memory_order_relaxed) ==
           (uintptr_t)pthread_self();
}

static inline void loop_lock(const struct loop *loop)
{
    assert(!loop_is_locked(loop));
    pthread_mutex_lock(&loop->lock->mutex);
    atomic_store_explicit(&loop->lock->holder, (uintptr_t)pthread_self(), memory_order_relaxed);
}

static inline void loop_unlock(const struct loop *loop)
{
    atomic_store_explicit(&loop->lock->holder, 0, memory_order_relaxed);
    pthread_mutex_unlock(&loop->lock->mutex);
}

/* Errors are libuv's. loop_run returns after loop_stop, which is for the loop's own thread. */
int loop_init(struct loop *loop, struct lock *lock, size_t scratch_bytes, size_t queue_budget);
void loop_run(struct loop *loop);
void loop_stop(struct loop *loop);

void task_init(struct task *task, struct loop *loop, void (*run)(struct task *));

/* From the task's own thread. Of several times the earliest counts, so the task must look again. */
void task_schedule(struct task *task);
void task_schedule_at(struct task *task, uint64_t due);

/* These need the lock. The first is for any thread, and ignores `bulk`. The second is for the
 * task's own, and ends it: `release` comes later, and may free it. */
void task_wake(struct task *task);
void task_finish(struct task *task, void (*release)(struct task *));

/* From any thread. `done` then runs as the job's task on that loop. False if no thread starts. */
bool job_start(struct job *job, struct loop *loop, void (*work)(struct job *),
               void (*done)(struct task *));

/* From another thread, without the lock: runs the function on the loop, after the tasks that have
 * been woken before, and waits for it. The function may be NULL. */
void loop_call(struct loop *loop, void (*function)(void *argument), void *argument);

/* Nobody waits for this thread, and it takes no signal. */
bool thread_start(void (*run)(void *argument), void *argument);
#define NO_THREAD "cannot start a thread"

int watch_start(struct watch *watch, int fd, struct task *task);
void watch_stop(struct watch *watch);

#endif
