#include "daemon/capacity.h"

#include "daemon/config.h"
#include "daemon/log.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <uv.h>

enum {
    LOOP_FDS = 5,  /* epoll, an eventfd, a signal pipe, and one that libuv sets aside */
    SPARE_FDS = 7, /* libuv's own, and a reload, a lookup or the statistics file */
    FDS_PER_DEFAULT_WORKER = 64,
    MOST_FDS = 1 << 20,
    FEWEST_WAITING = 4, /* one client parks four links */
    MOST_WAITING = 4096,
    MOST_BATCH = 16,
};

static struct capacity planned;
const struct capacity *const capacity = &planned;

static atomic_uint taken;

static long clamp(long value, long low, long high)
{
    const long capped = value > high ? high : value;

    return capped < low ? low : capped;
}

static long raise_descriptor_limit(void)
{
    struct rlimit limit = {0};

    getrlimit(RLIMIT_NOFILE, &limit);
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0)
        limit.rlim_cur = limit.rlim_max;
    return limit.rlim_cur < MOST_FDS ? (long)limit.rlim_cur : MOST_FDS;
}

/* Inherited descriptors have low numbers; a few missed ones come out of the spare. */
static long count_open_descriptors(void)
{
    long count = 0;

    for (int fd = 0, gap = 0; gap < 16; fd++) {
        const bool is_open = fcntl(fd, F_GETFD) >= 0;

        count += is_open;
        gap = is_open ? 0 : gap + 1;
    }
    return count;
}

static long choose_workers(long limit)
{
    if (config->workers)
        return config->workers;
    return clamp(limit / FDS_PER_DEFAULT_WORKER, 1, uv_available_parallelism());
}

/* All of a reverse client's links may land on one worker. */
static long choose_waiting(long unused, long workers)
{
    const long share = clamp(unused / 8, FEWEST_WAITING, MOST_WAITING) / workers;

    return clamp(share, config->use == NH_USE_REVERSE ? FEWEST_WAITING : 2, MOST_WAITING);
}

bool capacity_plan(struct error *error)
{
    const long limit = raise_descriptor_limit();
    const long workers = clamp(choose_workers(limit), 1, MAX_WORKERS);
    const long unused = limit - count_open_descriptors() - SPARE_FDS - workers * LOOP_FDS;
    const long waiting = choose_waiting(unused, workers);
    const long batch = clamp(waiting / 4, 1, MOST_BATCH);
    const long queues = (config->role == ROLE_SERVER) + (config->use == NH_USE_REVERSE);
    const long streams = (unused - workers * queues * waiting - (workers - 1) * batch) / 2;

    if (streams < 1)
        return error_set(error,
                         "a limit of %ld descriptors is too low for --workers %ld; "
                         "raise `ulimit -n`",
                         limit, workers);
    planned =
        (struct capacity){(unsigned)workers, (unsigned)streams, (unsigned)waiting, (unsigned)batch};
    if (config->max_connections > streams)
        log_notice("--max-connections is lowered to %ld to fit %ld descriptors; raise `ulimit -n`",
                   streams, limit);
    else if (config->max_connections)
        planned.streams = config->max_connections;
    return true;
}

bool slot_take(void)
{
    unsigned seen = atomic_load(&taken);

    while (seen < planned.streams)
        if (atomic_compare_exchange_weak(&taken, &seen, seen + 1))
            return true;
    return false;
}

void slot_release(void)
{
    atomic_fetch_sub(&taken, 1);
}

unsigned slots_taken(void)
{
    return atomic_load(&taken);
}
