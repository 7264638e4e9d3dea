#include "daemon/workers.h"

#include "daemon/stream/stream.h"

#include <stdlib.h>

/* Bytes that wait for slow readers, shared among the workers. Beyond them, reads are small. */
enum { QUEUE_BUDGET = 16 << 20, LEAST_QUEUE_BUDGET = 2 << 20 };

struct barrier_task {
    struct task task;
    struct barrier *barrier;
};

static void run_thread(void *loop)
{
    loop_run(loop);
    nh_aead_forget();
}

bool workers_init(struct workers *workers, unsigned count, struct error *error)
{
    const size_t share = QUEUE_BUDGET / count;

    *workers = (struct workers){.lock.mutex = PTHREAD_MUTEX_INITIALIZER,
                                .loops = calloc(count, sizeof *workers->loops),
                                .count = count,
                                .threads = calloc(count, sizeof *workers->threads)};

    int status = workers->loops && workers->threads
                     ? loop_init(&workers->main, &workers->lock, 1, LEAST_QUEUE_BUDGET)
                     : UV_ENOMEM;

    for (unsigned i = 0; i < count && status == 0; i++)
        status = loop_init(&workers->loops[i], &workers->lock, stream_scratch_bytes,
                           share > LEAST_QUEUE_BUDGET ? share : LEAST_QUEUE_BUDGET);
    return status == 0 || error_set(error, "cannot start a worker: %s", uv_strerror(status));
}

bool workers_start(struct workers *workers, struct error *error)
{
    int status = 0;

    for (unsigned i = 0; i < workers->count && status == 0; i++)
        status = uv_thread_create(&workers->threads[i], run_thread, &workers->loops[i]);
    return status == 0 || error_set(error, "cannot start a worker: %s", uv_strerror(status));
}

void workers_join(const struct workers *workers)
{
    for (unsigned i = 0; i < workers->count; i++)
        uv_thread_join(&workers->threads[i]);
}

static void pass(struct task *task)
{
    struct barrier *barrier = CONTAINER_OF(task, struct barrier_task, task)->barrier;

    loop_lock(task->loop);
    if (--barrier->waiting == 1)
        task_wake(&barrier->finish);
    loop_unlock(task->loop);
    if (!barrier->passed)
        loop_stop(task->loop);
}

static void finish(struct task *task)
{
    struct barrier *barrier = CONTAINER_OF(task, struct barrier, finish);

    loop_lock(task->loop);
    barrier->waiting = 0;
    loop_unlock(task->loop);
    if (barrier->passed)
        barrier->passed(barrier);
    else
        loop_stop(task->loop);
}

bool barrier_init(struct barrier *barrier, struct workers *workers,
                  void (*passed)(struct barrier *))
{
    *barrier = (struct barrier){.passed = passed,
                                .tasks = calloc(workers->count, sizeof *barrier->tasks),
                                .count = workers->count};
    task_init(&barrier->finish, &workers->main, finish);
    for (unsigned i = 0; barrier->tasks && i < workers->count; i++) {
        task_init(&barrier->tasks[i].task, &workers->loops[i], pass);
        barrier->tasks[i].barrier = barrier;
    }
    return barrier->tasks != NULL;
}

void barrier_raise(struct barrier *barrier)
{
    if (barrier->waiting > 0)
        return;
    barrier->waiting = barrier->count + 1;
    for (unsigned i = 0; i < barrier->count; i++)
        task_wake(&barrier->tasks[i].task);
}
