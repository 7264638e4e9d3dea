#include "cli/bench.h"

#include <linux/perf_event.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#ifdef __x86_64__
#define CPU_FIELD "model name"
#define CPU_PREFIX ""
#define TICKS() __builtin_ia32_rdtsc()
#else
#define CPU_FIELD "CPU part"
#define CPU_PREFIX "CPU part "
#define TICKS() 0 /* ARM's own timer runs at a rate unrelated to the core's */
#endif

void bench_name_cpu(struct bench *bench)
{
    struct utsname system = {0};
    char line[256], model[80] = "";
    FILE *info = fopen("/proc/cpuinfo", "re");

    while (info && !model[0] && fgets(line, sizeof line, info))
        sscanf(line, CPU_FIELD " : %79[^\n]", model);
    if (info)
        fclose(info);
    uname(&system);
    snprintf(bench->cpu, sizeof bench->cpu, "%s%s (%.16s)", model[0] ? CPU_PREFIX : "unknown",
             model, system.machine);
}

int64_t bench_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

void bench_counter_start(struct cycle_counter *counter)
{
    struct perf_event_attr cycles = {.type = PERF_TYPE_HARDWARE,
                                     .size = sizeof cycles,
                                     .config = PERF_COUNT_HW_CPU_CYCLES,
                                     .read_format = PERF_FORMAT_TOTAL_TIME_RUNNING,
                                     .exclude_kernel = 1,
                                     .exclude_hv = 1};

    counter->fd = (int)syscall(SYS_perf_event_open, &cycles, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    counter->start = bench_now();
    counter->start_ticks = TICKS();
}

void bench_counter_stop(struct cycle_counter *counter, struct bench *bench)
{
    uint64_t ticks = TICKS() - counter->start_ticks, event[2] = {0}; /* cycles, nanoseconds */
    int64_t elapsed = bench_now() - counter->start;

    if (counter->fd >= 0 && read(counter->fd, event, sizeof event) == sizeof event && event[0]) {
        bench->counter = "core cycles (perf)";
        bench->cycles_per_ns = (double)event[0] / (double)event[1];
    } else if (ticks) {
        bench->counter = "time-stamp counter (rdtsc)";
        bench->cycles_per_ns = (double)ticks / (double)elapsed;
    }
    if (counter->fd >= 0)
        close(counter->fd);
}
