#include "daemon/workers.h"

#include "daemon/stream/stream.h"

#include <stdlib.h>

/* Bytes that wait for slow readers, shared among the workers. Beyond them, reads are small. */
enum { QUEUE_BUDGET = 16 << 20, LEAST_QUEUE_BUDGET = 2 << 20 };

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

    int status = workers->loops && workers->threads ? 0 : UV_ENOMEM;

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

void workers_await_turns(const struct workers *workers)
{
    for (unsigned i = 0; i < workers->count; i++)
        loop_call(&workers->loops[i], NULL, NULL);
}

static void stop(void *loop)
{
    loop_stop(loop);
}

void workers_stop(const struct workers *workers)
{
    for (unsigned i = 0; i < workers->count; i++) {
        loop_call(&workers->loops[i], stop, &workers->loops[i]);
        uv_thread_join(&workers->threads[i]);
    }
}
