/* The parts of `nhkex bench`: bench.c chooses jobs, bench_run.c times them, bench_machine.c asks
 * the system, and bench_print.c shows the results. */
#ifndef NHKEX_CLI_BENCH_H
#define NHKEX_CLI_BENCH_H

#include "core/backend.h"
#include "core/nhkex.h"

#include <stdbool.h>

#define BENCH_CLOCK "CLOCK_MONOTONIC"

enum job_kind { JOB_X25519, JOB_EXCHANGE, JOB_KERNEL };

/* Every job has a TOTAL; only an exchange has the rest. */
enum step { STEP_OFFER, STEP_ACCEPT, STEP_FINALIZE, STEP_TOTAL, STEP_COUNT };

struct timing {
    double median, lower, upper; /* quartiles, in nanoseconds */
};

struct job {
    enum job_kind kind;
    const nhkex_scheme *scheme;
    const struct nh_backend *backend;
    size_t kernel;
    size_t sample_count;
    float *samples; /* while it runs */
    struct timing timings[STEP_COUNT];
};

struct bench {
    /* X25519; then each scheme on each backend; then each scheme's each kernel on each backend. */
    struct job *jobs;
    size_t job_count, backend_count;
    char cpu[128];
    const char *counter;  /* NULL if no cycle counter can be read */
    double cycles_per_ns; /* its mean rate during the run */
};

/* Reports a failure, and returns an exit status. */
int bench_run(struct bench *bench);

void bench_print_text(const struct bench *bench);
void bench_print_json(const struct bench *bench);

void bench_name_cpu(struct bench *bench);
int64_t bench_now(void); /* nanoseconds */

struct cycle_counter {
    int fd; /* of the perf event, or -1 */
    int64_t start;
    uint64_t start_ticks;
};

void bench_counter_start(struct cycle_counter *counter);
void bench_counter_stop(struct cycle_counter *counter, struct bench *bench);

#endif
