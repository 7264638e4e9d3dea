#include "daemon/capacity.h"

#include "daemon/admin/control.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

enum {
    LOOP_FDS = 7, /* two epoll sets, libuv's four, and one in passing */
    OWN_FDS = 8,  /* libuv's two, and a reload, a lookup and the statistics file */
    LOOKUP_FDS = 2,
    KEY_FEED_FDS = 2 * MOST_INSTALLS, /* a file and its folder, or the two ends of a pipe */
    FDS_PER_DEFAULT_WORKER = 64,
    MOST_FDS = 1 << 20,
};

static long clamp(long value, long low, long high)
{
    const long capped = value > high ? high : value;

    return capped < low ? low : capped;
}

static long raise_limit(void)
{
    struct rlimit limit = {0};

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    getrlimit(RLIMIT_NOFILE, &limit);
    return (long)earlier(limit.rlim_cur, MOST_FDS);
}

/* Inherited descriptors have low numbers. */
static long count_open_descriptors(void)
{
    long count = 0;

    for (int fd = 0, gap = 0; gap < 256; fd++) {
        const bool is_open = fcntl(fd, F_GETFD) >= 0;

        count += is_open;
        gap = is_open ? 0 : gap + 1;
    }
    return count;
}

/* The word of that index in a file of /sys/fs/cgroup, as a number; 0 for "max" or if there is none.
 */
static long read_cgroup(const char *tree, const char *group, const char *name, int word)
{
    char text[2 * PATH_MAX];

    snprintf(text, sizeof text, "/sys/fs/cgroup%s%s/%s", tree, group, name);

    FILE *file = fopen(text, "re");
    const char *line = file ? fgets(text, sizeof text, file) : NULL;

    if (file)
        fclose(file);
    return line ? strtol(line + (word ? strcspn(line, " ") : 0), NULL, 10) : 0;
}

/* The tightest quota of a group and its parents, in whole CPUs. */
static long limit_by_quota(long cpus, char *group, bool is_v2)
{
    for (char *end = group + strcspn(group, "\n"); end; end = strrchr(group, '/')) {
        *end = '\0';

        const long quota = is_v2 ? read_cgroup("", group, "cpu.max", 0)
                                 : read_cgroup("/cpu", group, "cpu.cfs_quota_us", 0);
        const long period = is_v2 ? read_cgroup("", group, "cpu.max", 1)
                                  : read_cgroup("/cpu", group, "cpu.cfs_period_us", 0);

        if (quota > 0 && period > 0)
            cpus = clamp((quota + period - 1) / period, 1, cpus);
    }
    return cpus;
}

/* Each line of /proc/self/cgroup is ID:CONTROLLERS:GROUP, with no controllers in version 2. */
static long available_cpus(void)
{
    cpu_set_t set;
    long cpus = sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set) : MAX_WORKERS;
    FILE *file = fopen("/proc/self/cgroup", "re");
    char line[PATH_MAX];

    while (file && fgets(line, sizeof line, file)) {
        const bool is_v2 = strncmp(line, "0::", 3) == 0;
        char *group = strchr(line, '/');

        if (group && (is_v2 || strstr(line, ":cpu:") || strstr(line, ":cpu,")))
            cpus = limit_by_quota(cpus, group, is_v2);
    }
    if (file)
        fclose(file);
    return cpus;
}

unsigned capacity_needed_by(const struct settings *settings)
{
    unsigned count = 0;

    for (size_t i = 0; i < settings->target_count; i++)
        count += settings->targets[i].address.host[0] ? LOOKUP_FDS : 0;
    for (size_t i = 0; i < settings->entrance_count; i++) {
        const struct address *address = &settings->entrances[i].address;

        count += address->host[0] ? MAX_SOCKADDRS : address->literal.count;
    }
    return count;
}

bool capacity_plan(struct capacity *capacity, const struct settings *settings, struct error *error)
{
    const long limit = raise_limit();
    const long workers = settings->workers ? (long)settings->workers
                                           : clamp(limit / FDS_PER_DEFAULT_WORKER, 1,
                                                   clamp(available_cpus(), 1, MAX_WORKERS));
    const long unused = limit - count_open_descriptors() - OWN_FDS - workers * LOOP_FDS -
                        (settings->control_path ? 1 + CONTROL_SESSIONS : 0) -
                        (settings->key_feed.path ? KEY_FEED_FDS : 0);

    if (unused < (long)capacity_needed_by(settings) + ROOM_FEWEST_DESCRIPTORS)
        return error_set(error,
                         "a limit of %ld descriptors is too low for --workers %ld; "
                         "raise `ulimit -n`",
                         limit, workers);
    *capacity = (struct capacity){(unsigned)workers, (unsigned)limit, (unsigned)unused};
    return true;
}
