/* This run beside another's JSON, in microseconds: cycles of different cores do not compare. */
#include "cli/bench.h"

#include "bench/kernel_bench.h"
#include "channel/text.h"
#include "os/input.h"
#include "os/json_read.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define UNKNOWN "unknown"

char *bench_read_other(const char *path)
{
    struct input input;
    struct error error;

    if (!input_read(&input, path, &error)) {
        report("%s", error.text);
        return NULL;
    }

    char *text = malloc(input.len + 1);
    if (text)
        text_to_ascii(text, input.data, input.len);
    input_free(&input);
    if (!text)
        report("out of memory");
    else if (!json_check(text))
        report("%s: this is not JSON, or it is cut; give what 'nhkex bench --json' prints",
               input.name);
    else if (!json_first(json_member(json_check(text), "results")))
        report("%s: this JSON holds no results; give what 'nhkex bench --json' prints", input.name);
    else
        return text;
    free(text);
    return NULL;
}

/* One line of the table, and where the JSON has its like. */
struct row {
    const char *name, *detail;
    const char *array, *timing; /* the members that hold the entries, and an entry's time */
    const char *name_member, *detail_member; /* of an entry; the second may be NULL */
    double ns;
};

static struct row row_of(const struct job *job)
{
    const char *scheme = nhkex_scheme_name(job->scheme);

    switch (job->kind) {
    case JOB_EXCHANGE:
        return (struct row){scheme, "bare", "results", "exchange", "scheme", NULL, job_ns(job)};
    case JOB_HANDSHAKE:
        return (struct row){scheme,   job_keys(job), "handshakes", "exchange",
                            "scheme", "keys",        job_ns(job)};
    case JOB_CIPHER:
        return (struct row){job->cipher->name,
                            "seal a record",
                            "ciphers",
                            "seal",
                            "cipher",
                            NULL,
                            job->timings[STEP_SEAL].median};
    default:
        return (struct row){scheme,     nh_kernel_bench_name(job->scheme, job->kernel),
                            "kernels",  "time",
                            "scheme",   "kernel",
                            job_ns(job)};
    }
}

/* NAN where the other run has no such time. */
static double median_ns(const char *entry, const char *timing)
{
    const double ns = json_to_number(json_member(json_member(entry, timing), "median_ns"));

    return ns > 0 && ns < 1e11 ? ns : NAN;
}

/* The other run's entry on the same backend or, since machines differ in those, on its fastest. */
static const char *find_entry(const char *other, const struct row *row, const char *backend)
{
    const char *fastest = NULL;

    for (const char *entry = json_first(json_member(other, row->array)); entry;
         entry = json_next(entry)) {
        if (!json_is_string(json_member(entry, row->name_member), row->name) ||
            (row->detail_member &&
             !json_is_string(json_member(entry, row->detail_member), row->detail)) ||
            isnan(median_ns(entry, row->timing)))
            continue;
        if (json_is_string(json_member(entry, "backend"), backend))
            return entry;
        if (!fastest || median_ns(entry, row->timing) < median_ns(fastest, row->timing))
            fastest = entry;
    }
    return fastest;
}

static void print_side(const char *backend, double ns)
{
    if (isnan(ns))
        printf(" %-8s %8s", "", "-");
    else
        printf(" %-8s %8.*f", backend, ns < 1e7 ? 2 : 0, ns / 1e3);
}

static void print_row(const struct row *row, const char *backend, const char *entry,
                      double other_ns)
{
    char other_backend[sizeof "portable"];

    printf("%-17s %-17s", row->name, row->detail);
    print_side(backend, row->ns);
    print_side(json_to_text(other_backend, sizeof other_backend, json_member(entry, "backend"), ""),
               other_ns);
    if (!isnan(other_ns))
        printf(" %7.2f", other_ns / row->ns);
    putchar('\n');
}

/* What a run says of itself. */
struct origin {
    const char *cpu, *release, *compiler, *flags, *date, *emulator;
};

static void print_origin(const char *label, struct origin run)
{
    printf("%-7s%.73s\n", label, run.cpu);
    printf("       nhkex %.12s, %.20s, %.30s\n", run.release, run.date, run.compiler);
    printf("       flags: %.66s\n", run.flags);
    if (*run.emulator)
        printf("       warning: it ran under the emulator %.20s\n", run.emulator);
}

static void print_other_origin(const char *other)
{
    enum { CPU, RELEASE, COMPILER, FLAGS, DATE, EMULATOR, FIELDS };
    static const char *const names[FIELDS] = {"cpu",   "release", "compiler",
                                              "flags", "date",    "emulator"};
    char text[FIELDS][80];

    for (size_t i = 0; i < FIELDS; i++)
        json_to_text(text[i], sizeof text[i], json_member(other, names[i]),
                     i == EMULATOR ? "" : UNKNOWN);
    print_origin("Other:", (struct origin){text[CPU], text[RELEASE], text[COMPILER], text[FLAGS],
                                           text[DATE], text[EMULATOR]});
}

void bench_print_comparison(const struct bench *bench, const char *other_text)
{
    const char *other = json_check(other_text);
    const struct row multiplication = {"X25519", "multiplication",
                                       .ns = job_ns(&bench->jobs[JOB_MULTIPLICATION])};
    const struct row exchange = {"X25519", "bare", .ns = job_ns(&bench->jobs[JOB_X25519])};

    print_origin("Here:", (struct origin){bench->cpu, nhkex_version(), BENCH_COMPILER,
                                          NH_BUILD_FLAGS, bench->date, bench->emulator});
    print_other_origin(other);
    printf("\n%35s %-8s %8s %-8s %8s %7s\n", "", "here", "us", "other", "us", "ratio");
    print_row(&multiplication, "", NULL, median_ns(other, "x25519"));
    print_row(&exchange, "", NULL, median_ns(json_member(other, "x25519_exchange"), "exchange"));
    for (size_t i = JOB_EXCHANGE; i < bench->job_count; i++) {
        const struct job *job = &bench->jobs[i];
        const struct row row = row_of(job);
        const char *backend = job->backend ? nh_backend_name(job->backend) : "";
        const char *entry = find_entry(other, &row, backend);

        print_row(&row, backend, entry, median_ns(entry, row.timing));
    }
    puts("\nThe ratio is the other's time over ours, so above 1 this run is the faster.\n"
         "A backend that the other run lacks stands beside its fastest.");
}
