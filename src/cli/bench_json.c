#include "cli/bench.h"

#include "bench/kernel_bench.h"
#include "os/json.h"

#include <gcrypt.h>
#include <math.h>
#include <sodium.h>

static void rounded(struct json *json, const char *name, double value, int decimals)
{
    double scale = pow(10, decimals);

    json_number(json, name, round(value * scale) / scale);
}

static void timing(struct json *json, const struct bench *bench, const char *name,
                   const struct timing *timing)
{
    json_object(json, name);
    rounded(json, "median_ns", timing->median, 1);
    rounded(json, "q1_ns", timing->lower, 1);
    rounded(json, "q3_ns", timing->upper, 1);
    rounded(json, "cycles", bench->counter ? timing->median * bench->cycles_per_ns : NAN, 0);
    json_end(json);
}

static void steps(struct json *json, const struct bench *bench, const struct job *job)
{
    static const char *const names[STEP_COUNT] = {"offer", "accept", "finalize", "initiator",
                                                  "exchange"};

    for (size_t step = 0; step < STEP_COUNT; step++)
        timing(json, bench, names[step], &job->timings[step]);
    timing(json, bench, "responder", &job->timings[STEP_RESPONDER]);
    rounded(json, "exchanges_per_second", 1e9 / job_ns(job), 1);
    rounded(json, "x_exchange", job_over_x25519(bench, job), 4);
}

static void exchange(struct json *json, const struct bench *bench, const struct job *job)
{
    size_t bytes = nhkex_offer_bytes(job->scheme) + nhkex_reply_bytes(job->scheme);

    steps(json, bench, job);
    json_integer(json, "bytes", (int64_t)bytes);
    rounded(json, "x", job_ns(job) / job_ns(&bench->jobs[JOB_MULTIPLICATION]), 4);
}

static void handshake(struct json *json, const struct bench *bench, const struct job *job)
{
    json_string(json, "keys", job_keys(job));
    steps(json, bench, job);
}

static void cipher(struct json *json, const struct bench *bench, const struct job *job)
{
    json_string(json, "cipher", job->cipher->name);
    json_integer(json, "record_bytes", BENCH_RECORD_BYTES);
    timing(json, bench, "seal", &job->timings[STEP_SEAL]);
    timing(json, bench, "open", &job->timings[STEP_OPEN]);
}

static void kernel(struct json *json, const struct bench *bench, const struct job *job)
{
    json_string(json, "kernel", nh_kernel_bench_name(job->scheme, job->kernel));
    timing(json, bench, "time", &job->timings[STEP_TOTAL]);
}

static void jobs(struct json *json, const struct bench *bench, const char *name, enum job_kind kind,
                 void (*details)(struct json *, const struct bench *, const struct job *))
{
    json_array(json, name);
    for (const struct job *job = bench->jobs; job < bench->jobs + bench->job_count; job++) {
        if (job->kind != kind)
            continue;
        json_object(json, NULL);
        if (job->scheme) {
            json_string(json, "scheme", nhkex_scheme_name(job->scheme));
            json_string(json, "backend", nh_backend_name(job->backend));
        }
        details(json, bench, job);
        json_integer(json, "samples", (int64_t)job->sample_count);
        json_end(json);
    }
    json_end(json);
}

void bench_print_json(const struct bench *bench)
{
    struct json json = {.out = stdout};

    json_object(&json, NULL);
    json_string(&json, "release", nhkex_version());
    json_string(&json, "compiler", BENCH_COMPILER);
    json_string(&json, "flags", NH_BUILD_FLAGS);
    json_string(&json, "date", bench->date);
    json_string(&json, "cpu", bench->cpu);
    json_string(&json, "emulator", bench->emulator[0] ? bench->emulator : NULL);
    json_string(&json, "clock", BENCH_CLOCK);
    json_string(&json, "cycle_counter", bench->counter);
    rounded(&json, "ghz", bench->counter ? bench->cycles_per_ns : NAN, 3);
    json_string(&json, "libsodium", sodium_version_string());
    json_string(&json, "libgcrypt", gcry_check_version(NULL));
    timing(&json, bench, "x25519", &bench->jobs[JOB_MULTIPLICATION].timings[STEP_TOTAL]);
    json_object(&json, "x25519_exchange");
    steps(&json, bench, &bench->jobs[JOB_X25519]);
    json_end(&json);
    jobs(&json, bench, "results", JOB_EXCHANGE, exchange);
    jobs(&json, bench, "handshakes", JOB_HANDSHAKE, handshake);
    jobs(&json, bench, "ciphers", JOB_CIPHER, cipher);
    jobs(&json, bench, "kernels", JOB_KERNEL, kernel);
    json_end(&json);
}
