#include "cli/bench.h"
#include "cli/commands.h"

#include "bench/kernel_bench.h"
#include "cli/common.h"
#include "core/scheme.h"
#include "os/message.h"
#include "os/options.h"
#include "os/program.h"

#include <stdlib.h>
#include <string.h>

struct choice {
    const struct opt *operands, *schemes, *backends;
    bool all, kernels;
};

static bool is_named(const struct opt *opt, const char *name)
{
    for (int i = 0; i < opt->count; i++)
        if (strcmp(opt->values[i], name) == 0)
            return true;
    return false;
}

static bool names_schemes(const struct choice *choice)
{
    return choice->operands->count || choice->schemes->count;
}

/* By default: the two NewHopes that we recommend, and the ML-KEMs that are as strong. */
static bool wants_scheme(const struct choice *choice, const nhkex_scheme *scheme)
{
    if (names_schemes(choice))
        return is_named(choice->operands, scheme->name) || is_named(choice->schemes, scheme->name);
    return choice->all || scheme->advice == NH_RECOMMENDED ||
           (scheme->advice == NH_STANDARD && nh_scheme_accepted_by_default(scheme));
}

static bool wants_backend(const struct choice *choice, const struct nh_backend *backend)
{
    const char *forced = getenv("NHKEX_BACKEND");

    if (choice->backends->count)
        return is_named(choice->backends, nh_backend_name(backend));
    return !forced || !*forced || backend == nh_backend_active();
}

/* While there is no array, jobs are only counted. */
static void add(struct bench *bench, struct job job)
{
    if (bench->jobs)
        bench->jobs[bench->job_count] = job;
    bench->job_count++;
}

static void add_on_backends(struct bench *bench, const struct choice *choice, struct job job)
{
    size_t before = bench->job_count;

    for (size_t i = 0; (job.backend = nh_backend_at(i)); i++)
        if (wants_backend(choice, job.backend))
            add(bench, job);
    bench->backend_count = bench->job_count - before;
}

/* The programs run a handshake on the active backend only. */
static void add_handshakes(struct bench *bench, struct job job)
{
    job.backend = nh_backend_active();
    add(bench, job);
    job.identities = true;
    add(bench, job);
}

static void add_on_schemes(struct bench *bench, const struct choice *choice, enum job_kind kind)
{
    struct job job = {.kind = kind};

    for (size_t i = 0; (job.scheme = nhkex_scheme_at(i)); i++) {
        if (!wants_scheme(choice, job.scheme))
            continue;
        if (kind == JOB_EXCHANGE)
            add_on_backends(bench, choice, job);
        else if (kind == JOB_HANDSHAKE)
            add_handshakes(bench, job);
        else
            for (job.kernel = 0; nh_kernel_bench_name(job.scheme, job.kernel); job.kernel++)
                add_on_backends(bench, choice, job);
    }
}

static void add_ciphers(struct bench *bench)
{
    struct job job = {.kind = JOB_CIPHER};

    for (size_t i = 0; (job.cipher = nh_cipher_at(i)); i++)
        if (!nh_cipher_unavailable(job.cipher))
            add(bench, job);
}

static void add_jobs(struct bench *bench, const struct choice *choice)
{
    bench->job_count = 0;
    for (enum job_kind kind = JOB_CYCLE; kind <= JOB_X25519; kind++)
        add(bench, (struct job){.kind = kind});
    add_on_schemes(bench, choice, JOB_EXCHANGE);
    add_on_schemes(bench, choice, JOB_HANDSHAKE);
    if (!names_schemes(choice))
        add_ciphers(bench);
    if (choice->kernels)
        add_on_schemes(bench, choice, JOB_KERNEL);
}

/* Exits like options_parse unless the choice can be met. */
static void check_choice(const struct choice *choice)
{
    for (int i = 0; i < choice->operands->count; i++)
        option_scheme(choice->operands->values[i]);
    for (int i = 0; i < choice->schemes->count; i++)
        option_scheme(choice->schemes->values[i]);
    for (int i = 0; i < choice->backends->count; i++)
        if (!nh_backend_find(choice->backends->values[i]))
            exit(fail_usage("this CPU runs no backend '%s' (it has %s)",
                            choice->backends->values[i], program_backends()));
}

/* Leaves `bench->jobs` to be freed. */
static int measure(struct bench *bench, const struct choice *choice, bool quiet)
{
    bench->omits_schemes = !choice->all && !names_schemes(choice);
    add_jobs(bench, choice);
    bench->jobs = calloc(bench->job_count, sizeof *bench->jobs);
    if (!bench->jobs)
        return fail("out of memory");
    add_jobs(bench, choice);
    bench_describe_machine(bench);
    return bench_run(bench, quiet);
}

int cmd_bench(int argc, char **argv)
{
    struct opt operands = {.takes = "SCHEME", .help = "the same as --scheme", .repeats = true};
    struct opt schemes = {.name = "scheme",
                          .takes = "NAME",
                          .help = "time only this scheme; repeatable",
                          .repeats = true};
    struct opt backends = {.name = "backend",
                           .takes = "NAME",
                           .help = "time only this backend; repeatable",
                           .repeats = true};
    struct opt all = {.name = "all", .help = "time every scheme"};
    struct opt kernels = {.name = "kernels", .help = "also time Parse, noise, NTT and the rest"};
    struct opt json = {.name = "json", .help = "print one JSON object; implies --all"};
    struct opt compare = {
        .name = "compare", .takes = "FILE", .help = "set this run beside another's --json"};
    struct opt quiet = quiet_option;
    struct bench bench = {0};
    char *other = NULL;

    options_parse(argc, argv,
                  (struct opt *[]){&operands, &all, &schemes, &backends, &kernels, &json, &compare,
                                   &quiet, NULL},
                  "Times NewHope, NewHope-Simple and ML-KEM on this CPU, bare and in the whole\n"
                  "handshake, beside X25519. It also times the ciphers of the tunnel's records.",
                  "nhkex bench newhope --kernels");

    const struct choice choice = {&operands, &schemes, &backends, all.count || json.count,
                                  kernels.count};
    if (all.count && names_schemes(&choice))
        return fail_usage("--scheme does not go with --all");
    if (json.count && compare.count)
        return fail_usage("--compare does not go with --json: it prints a table");
    check_choice(&choice);
    if (compare.count && !(other = bench_read_other(compare.value)))
        return STATUS_FAILED;

    const int status = measure(&bench, &choice, quiet.count);
    if (!status && other)
        bench_print_comparison(&bench, other);
    else if (!status)
        (json.count ? bench_print_json : bench_print_text)(&bench);
    free(bench.jobs);
    free(other);
    return status;
}
