#include "cli/bench.h"

#include "bench/kernel_bench.h"
#include "channel/handshake.h"
#include "core/exchange.h"
#include "hybrid/x25519_public.h"

#include <sodium.h>
#include <string.h>

#define KERNEL_CALLS 200

/* The times between the three steps of an exchange. */
struct marks {
    int64_t start, offered, accepted, end;
};

static void set_steps(float ns[STEP_COUNT], struct marks at)
{
    ns[STEP_OFFER] = (float)(at.offered - at.start);
    ns[STEP_ACCEPT] = (float)(at.accepted - at.offered);
    ns[STEP_FINALIZE] = (float)(at.end - at.accepted);
    ns[STEP_INITIATOR] = ns[STEP_OFFER] + ns[STEP_FINALIZE];
    ns[STEP_TOTAL] = (float)(at.end - at.start);
}

static bool time_cycle(float ns[STEP_COUNT])
{
    const int64_t start = bench_now();
    const unsigned cycles = bench_spin();

    ns[STEP_TOTAL] = cycles ? (float)(bench_now() - start) / (float)cycles : 0;
    return true;
}

static bool time_multiplication(const struct bench_coins *coins, float ns[STEP_COUNT])
{
    uint8_t shared[NH_X25519_BYTES];
    int64_t start = bench_now();
    int error = crypto_scalarmult(shared, coins->offer, coins->accept);

    ns[STEP_TOTAL] = (float)(bench_now() - start);
    return !error;
}

/* Each side makes a key pair, in the fastest way that we have, and multiplies once. */
static bool time_x25519(const struct bench_coins *coins, float ns[STEP_COUNT])
{
    uint8_t offer[NH_X25519_BYTES], reply[NH_X25519_BYTES], keys[2][NH_X25519_BYTES];
    struct marks at = {.start = bench_now()};

    nh_x25519_public(offer, coins->offer);
    at.offered = bench_now();
    nh_x25519_public(reply, coins->accept);
    int error = crypto_scalarmult(keys[0], coins->accept, offer);
    at.accepted = bench_now();
    error |= crypto_scalarmult(keys[1], coins->offer, reply);
    at.end = bench_now();

    set_steps(ns, at);
    return !error && memcmp(keys[0], keys[1], NH_X25519_BYTES) == 0;
}

static bool time_exchange(const struct job *job, const struct bench_coins *coins,
                          float ns[STEP_COUNT])
{
    const nhkex_scheme *s = job->scheme;
    const size_t offer_len = nhkex_offer_bytes(s), reply_len = nhkex_reply_bytes(s);
    uint8_t offer[NHKEX_MAX_OFFER_BYTES], reply[NHKEX_MAX_REPLY_BYTES];
    uint8_t secret[NHKEX_MAX_SECRET_BYTES], keys[2][NHKEX_KEY_BYTES];
    struct marks at = {.start = bench_now()};

    int error = nh_offer(job->backend, s, offer, secret, coins->offer);
    at.offered = bench_now();
    error |= nh_accept(job->backend, s, reply, keys[0], offer, offer_len, coins->accept);
    at.accepted = bench_now();
    error |= nh_finalize(job->backend, s, keys[1], secret, reply, reply_len);
    at.end = bench_now();

    set_steps(ns, at);
    return !error && memcmp(keys[0], keys[1], NHKEX_KEY_BYTES) == 0;
}

static bool make_credentials(struct nh_credential *initiator, struct nh_credential *responder,
                             bool identities, const struct bench_coins *coins)
{
    struct nh_identity first, second;

    if (!identities) {
        nh_credential_from_key(initiator, coins->offer);
        *responder = *initiator;
        return true;
    }
    nh_identity_from_secret(&first, coins->offer);
    nh_identity_from_secret(&second, coins->accept);
    return !nh_credential_from_identities(initiator, &first, second.public, true) &&
           !nh_credential_from_identities(responder, &second, first.public, false);
}

/* All that the programs do for a handshake once their keys are loaded, with fresh random bytes. */
static bool time_handshake(const struct job *job, const struct bench_coins *coins,
                           float ns[STEP_COUNT])
{
    struct nh_header header = {.use = NH_USE_FILES, .scheme = job->scheme};
    uint8_t message1[NH_MAX_MESSAGE1_BYTES], message2[NH_MAX_MESSAGE2_BYTES];
    struct nh_credential mine, theirs;
    struct nh_handshake start;
    struct nh_initiator initiator;
    struct nh_responder responder;
    struct nh_opened_reply opened;
    struct nh_session sessions[2];

    if (!make_credentials(&mine, &theirs, job->identities, coins))
        return false;
    memcpy(header.key_id, mine.id, sizeof header.key_id);

    struct marks at = {.start = bench_now()};
    nh_handshake_start(&start, &header, &mine);
    nh_initiator_write(&initiator, &start, message1, NULL, NULL);
    at.offered = bench_now();
    nh_handshake_start(&start, &header, &theirs);
    if (nh_responder_read(&responder, &start, message1, NULL) ||
        nh_responder_write(&responder, message2, NULL, &sessions[0], NULL))
        return false;
    at.accepted = bench_now();
    if (nh_initiator_open(&initiator, &opened, message2) ||
        nh_initiator_finish(&initiator, &opened, NULL, &sessions[1]))
        return false;
    at.end = bench_now();

    set_steps(ns, at);
    return memcmp(&sessions[0], &sessions[1], sizeof *sessions) == 0;
}

static bool time_cipher(const struct job *job, const struct bench_coins *coins,
                        float ns[STEP_COUNT])
{
    static uint8_t plain[BENCH_RECORD_BYTES], sealed[BENCH_RECORD_BYTES + NH_MAX_TAG_BYTES];
    const uint8_t *key = coins->offer;

    int64_t start = bench_now();
    nh_aead_seal(job->cipher, sealed, plain, sizeof plain, NULL, 0, 0, key);
    int64_t middle = bench_now();
    bool opened = nh_aead_open(job->cipher, plain, sealed, sizeof plain, NULL, 0, 0, key);
    int64_t end = bench_now();

    ns[STEP_SEAL] = (float)(middle - start);
    ns[STEP_OPEN] = (float)(end - middle);
    ns[STEP_TOTAL] = (float)(end - start);
    return opened;
}

static bool time_kernel(const struct job *job, float ns[STEP_COUNT])
{
    int64_t start = bench_now();

    nh_kernel_bench_run(job->backend, job->scheme, job->kernel, KERNEL_CALLS);
    ns[STEP_TOTAL] = (float)(bench_now() - start) / KERNEL_CALLS;
    return true;
}

bool bench_time(const struct job *job, const struct bench_coins *coins, float ns[STEP_COUNT])
{
    switch (job->kind) {
    case JOB_CYCLE:
        return time_cycle(ns);
    case JOB_MULTIPLICATION:
        return time_multiplication(coins, ns);
    case JOB_X25519:
        return time_x25519(coins, ns);
    case JOB_EXCHANGE:
        return time_exchange(job, coins, ns);
    case JOB_HANDSHAKE:
        return time_handshake(job, coins, ns);
    case JOB_CIPHER:
        return time_cipher(job, coins, ns);
    default:
        return time_kernel(job, ns);
    }
}
