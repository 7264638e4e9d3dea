/* Jobs take short turns, round after round, so that heat and other programs slow all alike. */
#include "cli/bench.h"

#include "os/message.h"

#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define RUN_NS 2000000000
#define MIN_ROUNDS 3
#define MAX_ROUNDS 250
#define TURN_NS 500000
#define TURN_SAMPLES 16
#define MAX_SAMPLES (MAX_ROUNDS * TURN_SAMPLES)

/* Draws new coins for each call, outside the timing. The first call only warms the caches; a
 * kernel needs no such call, since one sample repeats it. */
static bool take_turn(struct job *job)
{
    const size_t most = job->kind == JOB_KERNEL ? 1 : TURN_SAMPLES;
    struct bench_coins coins[1 + TURN_SAMPLES];
    float ns[STEP_COUNT] = {0};

    randombytes_buf(coins, (1 + most) * sizeof *coins);
    if (job->kind != JOB_KERNEL && !bench_time(job, &coins[0], ns))
        return false;

    int64_t end = bench_now() + TURN_NS;
    for (size_t i = 1; i <= most && (i == 1 || bench_now() < end); i++) {
        if (!bench_time(job, &coins[i], ns))
            return false;
        for (size_t step = 0; step < STEP_COUNT; step++)
            job->samples[step * MAX_SAMPLES + job->sample_count] = ns[step];
        job->sample_count++;
    }
    return true;
}

static int compare(const void *a, const void *b)
{
    float x = *(const float *)a, y = *(const float *)b;

    return (x > y) - (x < y);
}

static void summarize(struct job *job)
{
    size_t count = job->sample_count;

    for (size_t step = 0; step < STEP_COUNT; step++) {
        float *samples = job->samples + step * MAX_SAMPLES;

        qsort(samples, count, sizeof *samples, compare);
        job->timings[step] = (struct timing){.median = samples[count / 2],
                                             .lower = samples[count / 4],
                                             .upper = samples[count * 3 / 4]};
    }
}

static void show_progress(int round, int64_t elapsed)
{
    int by_time = (int)(100 * elapsed / RUN_NS), by_rounds = 100 * round / MAX_ROUNDS;
    int percent = by_time > by_rounds ? by_time : by_rounds;

    fprintf(stderr, "\rmeasuring: %2d%%", percent < 99 ? percent : 99);
}

/* Returns the job that failed, or NULL. */
static const struct job *run_rounds(struct bench *bench, bool progress)
{
    int64_t start = bench_now(), elapsed = 0;

    for (int round = 0; round < MIN_ROUNDS || (round < MAX_ROUNDS && elapsed < RUN_NS); round++) {
        if (progress)
            show_progress(round, elapsed);
        for (size_t i = 0; i < bench->job_count; i++)
            if (!take_turn(&bench->jobs[i]))
                return &bench->jobs[i];
        elapsed = bench_now() - start;
    }
    return NULL;
}

int bench_run(struct bench *bench, bool quiet)
{
    const size_t per_job = (size_t)STEP_COUNT * MAX_SAMPLES;
    float *samples = calloc(bench->job_count * per_job, sizeof *samples);
    bool progress = !quiet && isatty(STDERR_FILENO);

    if (!samples)
        return fail("out of memory");
    for (size_t i = 0; i < bench->job_count; i++)
        bench->jobs[i].samples = samples + i * per_job;

    const int counter = bench_counter_start();
    const struct job *failed = run_rounds(bench, progress);
    if (progress)
        fprintf(stderr, "\r%16s\r", "");

    for (size_t i = 0; i < bench->job_count; i++)
        summarize(&bench->jobs[i]);
    free(samples);
    bench_counter_stop(counter, bench);
    if (failed && failed->scheme)
        return fail("%s gave a wrong result; run 'nhkex selftest'",
                    nhkex_scheme_name(failed->scheme));
    if (failed)
        return fail("%s gave a wrong result", failed->cipher ? failed->cipher->name : "X25519");
    return STATUS_DONE;
}
