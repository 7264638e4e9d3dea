/* The parts of `nhkex bench`: bench.c chooses jobs, bench_run.c gives them turns, bench_time.c
 * times one, and bench_machine.c asks the system. bench_text.c, bench_json.c and bench_compare.c
 * show the results. */
#ifndef NHKEX_CLI_BENCH_H
#define NHKEX_CLI_BENCH_H

#include "channel/cipher.h"
#include "core/backend.h"
#include "core/nhkex.h"

#include <stdbool.h>

#define BENCH_CLOCK "CLOCK_MONOTONIC"
#define BENCH_RECORD_BYTES 16384

#ifdef __clang__
#define BENCH_COMPILER __VERSION__
#else
#define BENCH_COMPILER "gcc " __VERSION__
#endif

/* There is one job of each of the first three kinds, so the kind is also its index. */
enum job_kind {
    JOB_CYCLE,          /* the time of one cycle of the core */
    JOB_MULTIPLICATION, /* one of X25519 */
    JOB_X25519,         /* a whole exchange */
    JOB_EXCHANGE,       /* a bare scheme's */
    JOB_HANDSHAKE,
    JOB_CIPHER,
    JOB_KERNEL,
};

/* Every job has a total. An exchange or a handshake also has three steps, and a cipher two. */
enum step {
    STEP_OFFER,
    STEP_ACCEPT,
    STEP_FINALIZE,
    STEP_INITIATOR, /* offer and finalize together */
    STEP_TOTAL,
    STEP_COUNT,
    STEP_RESPONDER = STEP_ACCEPT,
    STEP_SEAL = STEP_OFFER,
    STEP_OPEN = STEP_ACCEPT,
};

struct timing {
    double median, lower, upper; /* quartiles, in nanoseconds */
};

struct job {
    enum job_kind kind;
    const nhkex_scheme *scheme;
    const struct nh_backend *backend;
    const struct nh_cipher *cipher;
    size_t kernel;
    bool identities; /* a handshake has them, or else a shared key */
    size_t sample_count;
    float *samples; /* while it runs */
    struct timing timings[STEP_COUNT];
};

struct bench {
    /* In the order of enum job_kind. The backends of one scheme or kernel stand side by side. */
    struct job *jobs;
    size_t job_count, backend_count;
    bool omits_schemes; /* that --all would add */
    char cpu[128];
    char emulator[32]; /* empty unless one runs this program */
    char date[sizeof "2027-01-04T12:00:00Z"];
    const char *counter;  /* where the cycles come from, or NULL if there are none */
    double cycles_per_ns; /* the core's rate during the run */
};

static inline double job_ns(const struct job *job)
{
    return job->timings[STEP_TOTAL].median;
}

/* Its time over that of a whole X25519 exchange. */
static inline double job_over_x25519(const struct bench *bench, const struct job *job)
{
    return job_ns(job) / job_ns(&bench->jobs[JOB_X25519]);
}

static inline const char *job_keys(const struct job *job)
{
    return job->identities ? "identities" : "shared key";
}

/* Reports a failure, and returns an exit status. */
int bench_run(struct bench *bench, bool quiet);

struct bench_coins {
    uint8_t offer[NHKEX_MAX_COINS_BYTES], accept[NHKEX_MAX_COINS_BYTES];
};

/* Takes one sample of each of the job's steps. False if the result was wrong. */
bool bench_time(const struct job *job, const struct bench_coins *coins, float ns[STEP_COUNT]);

void bench_print_text(const struct bench *bench);
void bench_print_json(const struct bench *bench);

/* Reads another run's JSON. Returns a string to free, or NULL after it has reported why not. */
char *bench_read_other(const char *path);
void bench_print_comparison(const struct bench *bench, const char *other);

/* Fills in the CPU, the emulator and the date. */
void bench_describe_machine(struct bench *bench);
int64_t bench_now(void); /* nanoseconds */

/* Keeps the core busy for a known number of cycles, and returns it: 0 on an unknown architecture.
 */
unsigned bench_spin(void);

/* The first returns a descriptor or -1. The second closes it, and sets the rate of the cycles. */
int bench_counter_start(void);
void bench_counter_stop(int counter, struct bench *bench);

#endif
