#include "cli/bench.h"

#include <limits.h>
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
#else
#define CPU_FIELD "CPU part"
#define CPU_PREFIX "CPU part "
#endif

#if defined(__x86_64__)
#define ADDITION "add %0, %0\n"
#elif defined(__aarch64__) || defined(__arm__)
#define ADDITION "add %0, %0, %0\n"
#endif

/* Not the assembler's .rept: the compiler must know how long the code is, to branch around it. */
#define TIMES_10(x) x x x x x x x x x x
#define TIMES_100(x) TIMES_10(TIMES_10(x))

static void name_cpu(struct bench *bench)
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

/* qemu's user mode and valgrind answer for /proc/self/exe with our name, but leave the thread's
 * link to the kernel, which gives theirs. An emulator of a whole machine goes unseen. */
static void name_emulator(struct bench *bench)
{
    char claimed[PATH_MAX] = "", real[PATH_MAX] = "";

    if (readlink("/proc/self/exe", claimed, sizeof claimed - 1) > 0 &&
        readlink("/proc/thread-self/exe", real, sizeof real - 1) > 0 && real[0] == '/' &&
        strcmp(claimed, real) != 0)
        snprintf(bench->emulator, sizeof bench->emulator, "%.31s", strrchr(real, '/') + 1);
}

void bench_describe_machine(struct bench *bench)
{
    const time_t now = time(NULL);
    struct tm utc;

    name_cpu(bench);
    name_emulator(bench);
    strftime(bench->date, sizeof bench->date, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&now, &utc));
}

int64_t bench_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

/* An addition that needs the result of the last one takes one cycle on every core of these
 * architectures. Some cores fold additions of a constant, so a register is added to itself. */
unsigned bench_spin(void)
{
#ifdef ADDITION
    enum { CHAINS = 500 };
    unsigned long sum = 1;

    for (unsigned i = 0; i < CHAINS; i++)
        __asm__ volatile(TIMES_100(ADDITION) TIMES_100(ADDITION) : "+r"(sum) : : "cc");
    return CHAINS * 200;
#else
    return 0;
#endif
}

int bench_counter_start(void)
{
    struct perf_event_attr cycles = {.type = PERF_TYPE_HARDWARE,
                                     .size = sizeof cycles,
                                     .config = PERF_COUNT_HW_CPU_CYCLES,
                                     .read_format = PERF_FORMAT_TOTAL_TIME_RUNNING,
                                     .exclude_kernel = 1,
                                     .exclude_hv = 1};

    return (int)syscall(SYS_perf_event_open, &cycles, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

/* Not the time-stamp counter of x86 or ARM's timer: they do not run at the core's rate. */
void bench_counter_stop(int counter, struct bench *bench)
{
    uint64_t event[2] = {0}; /* cycles, nanoseconds */
    const bool counted =
        counter >= 0 && read(counter, event, sizeof event) == sizeof event && event[0] && event[1];
    const double cycle_ns = job_ns(&bench->jobs[JOB_CYCLE]);

    if (counter >= 0)
        close(counter);
    if (bench->emulator[0])
        return;
    if (counted) {
        bench->counter = "core cycles (perf)";
        bench->cycles_per_ns = (double)event[0] / (double)event[1];
    } else if (cycle_ns > 0) {
        bench->counter = "measured clock (dependent additions)";
        bench->cycles_per_ns = 1 / cycle_ns;
    }
}
