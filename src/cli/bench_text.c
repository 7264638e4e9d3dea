/* Every table fits 80 columns. */
#include "cli/bench.h"

#include "bench/kernel_bench.h"

#include <math.h>
#include <stdio.h>

/* Half the interquartile range, as a percentage of the median. */
static double spread(const struct timing *timing)
{
    return timing->median > 0 ? fmin(50 * (timing->upper - timing->lower) / timing->median, 99) : 0;
}

static void print_microseconds(double ns)
{
    printf(" %8.*f", ns < 1e7 ? 2 : 0, ns / 1e3);
}

static void print_step(const struct bench *bench, double ns)
{
    if (bench->counter)
        printf(" %8.0f", ns * bench->cycles_per_ns);
    else
        print_microseconds(ns);
}

static void print_total(const struct bench *bench, const struct job *job)
{
    if (bench->counter)
        print_step(bench, job_ns(job));
    print_microseconds(job_ns(job));
    printf(" %2.0f%% %5.2f\n", spread(&job->timings[STEP_TOTAL]), job_over_x25519(bench, job));
}

/* Ends the heading of a table whose rows end with print_total. */
static void print_total_heading(const struct bench *bench)
{
    printf(" %8s%s %3s %5s\n", "exchange", bench->counter ? "       us" : "", "+-", "X");
}

static void print_exchange(const struct bench *bench, const struct job *job)
{
    if (job->kind == JOB_X25519)
        printf("%-25s", "X25519");
    else
        printf("%-16s %-8s", nhkex_scheme_name(job->scheme), nh_backend_name(job->backend));
    for (size_t step = STEP_OFFER; step <= STEP_FINALIZE; step++)
        print_step(bench, job->timings[step].median);
    print_total(bench, job);
}

/* Each table prints the jobs of its kind from `job` on, and returns the first of another kind. */
static const struct job *print_exchanges(const struct bench *bench, const struct job *job,
                                         const struct job *end)
{
    printf("\n%26s%s\n", "",
           bench->counter ? "------------- cycles --------------"
                          : "---------- microseconds -----------");
    printf("%-16s %-8s %8s %8s %8s", "bare scheme", "backend", "offer", "accept", "finalize");
    print_total_heading(bench);
    for (; job < end && job->kind <= JOB_EXCHANGE; job++)
        print_exchange(bench, job);
    return job;
}

static void print_parties(const struct bench *bench, const struct job *job)
{
    printf("%-16s %-15s ", job->scheme ? nhkex_scheme_name(job->scheme) : "X25519",
           job->kind == JOB_HANDSHAKE ? job_keys(job) : "bare");
    print_step(bench, job->timings[STEP_INITIATOR].median);
    putchar(' ');
    print_step(bench, job->timings[STEP_RESPONDER].median);
    print_total(bench, job);
}

/* Each scheme's two handshakes follow its bare exchange on their backend, if that was timed. */
static const struct job *print_handshakes(const struct bench *bench, const struct job *job,
                                          const struct job *end)
{
    printf("\n%-16s %-15s %9s %9s", "each party", nhkex_backend(), "initiator", "responder");
    print_total_heading(bench);
    print_parties(bench, &bench->jobs[JOB_X25519]);
    for (; job < end && job->kind == JOB_HANDSHAKE; job++) {
        for (const struct job *bare = &bench->jobs[JOB_EXCHANGE]; bare->kind == JOB_EXCHANGE;
             bare++)
            if (!job->identities && bare->scheme == job->scheme && bare->backend == job->backend)
                print_parties(bench, bare);
        print_parties(bench, job);
    }
    return job;
}

static void print_cipher(const struct bench *bench, const struct job *job)
{
    double seal = job->timings[STEP_SEAL].median, open = job->timings[STEP_OPEN].median;

    printf("%-16s %10.0f %10.0f", job->cipher->name, 1e3 * BENCH_RECORD_BYTES / seal,
           1e3 * BENCH_RECORD_BYTES / open);
    if (bench->counter)
        printf(" %20.2f", seal * bench->cycles_per_ns / BENCH_RECORD_BYTES);
    putchar('\n');
}

static const struct job *print_ciphers(const struct bench *bench, const struct job *job,
                                       const struct job *end)
{
    const struct nh_cipher *cipher;

    if (job == end || job->kind != JOB_CIPHER)
        return job;
    printf("\n%-16s %10s %10s%s\n", "record cipher", "seal MB/s", "open MB/s",
           bench->counter ? "  cycles/byte to seal" : "");
    for (; job < end && job->kind == JOB_CIPHER; job++)
        print_cipher(bench, job);
    for (size_t i = 0; (cipher = nh_cipher_at(i)); i++)
        if (nh_cipher_unavailable(cipher))
            printf("%-16s  not offered: %s\n", cipher->name, nh_cipher_unavailable(cipher));
    return job;
}

static void print_kernel_heading(const struct bench *bench, const struct job *row)
{
    printf("\n%-20s", nhkex_scheme_name(row->scheme));
    for (size_t i = 0; i < bench->backend_count; i++)
        printf(" %8s ns%s", nh_backend_name(row[i].backend), bench->counter ? "  cycles" : "");
    putchar('\n');
}

/* `row` is one kernel on each backend. */
static void print_kernel(const struct bench *bench, const struct job *row)
{
    if (row->kernel == 0)
        print_kernel_heading(bench, row);
    printf("  %-18s", nh_kernel_bench_name(row->scheme, row->kernel));
    for (size_t i = 0; i < bench->backend_count; i++) {
        printf(" %11.0f", job_ns(&row[i]));
        if (bench->counter)
            printf(" %7.0f", job_ns(&row[i]) * bench->cycles_per_ns);
    }
    putchar('\n');
}

void bench_print_text(const struct bench *bench)
{
    const struct job *job = &bench->jobs[JOB_X25519], *end = bench->jobs + bench->job_count;

    printf("CPU:    %.72s\n", bench->cpu);
    if (bench->counter)
        printf("Cycles: time at %.2f GHz, by the %s\n", bench->cycles_per_ns, bench->counter);
    else if (bench->emulator[0])
        printf("Warning: this runs under the emulator %s.\n"
               "It has no cycles, and its times say nothing about a real core.\n",
               bench->emulator);
    else
        puts("Cycles: no counter can be read, so the steps are times");

    job = print_exchanges(bench, job, end);
    job = print_handshakes(bench, job, end);
    job = print_ciphers(bench, job, end);
    for (; job < end; job += bench->backend_count)
        print_kernel(bench, job);

    printf("\nAll are medians on one core, and +- is half the interquartile range. X is the\n"
           "time over that of a whole X25519 exchange. With a shared key or identities, a\n"
           "row is the programs' whole handshake, X25519 included. A record is %d KiB.\n",
           BENCH_RECORD_BYTES / 1024);
    if (bench->omits_schemes)
        puts("--all adds the other schemes.");
}
