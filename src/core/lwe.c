#include "core/lwe.h"

#include "core/sample.h"
#include "core/wire.h"

/* Samples `count` polynomials, sets work->secret to s, and returns a s + e. That leaves noise[1]
 * and `a` free, and noise[2] as sampled. */
static uint16_t *public_value(struct nh_work *work, const uint8_t key[32], unsigned count)
{
    const struct nh_ring *ring = work->ring;
    uint16_t *sum = work->noise[0], *a = work->a, *product = work->noise[1];

    nh_sample(work, key, count);
    ring->kernels->forward(ring, work->secret, work->noise[0]);
    ring->kernels->forward(ring, sum, work->noise[1]);
    if (work->scheme->family == NH_COMPACT) {
        a = work->noise[1], product = work->a;
        ring->kernels->bit_reverse(ring, a, work->a);
    }
    ring->kernels->multiply(ring, product, a, work->secret, work->scratch);
    work->backend->normalize(ring, sum, product);
    return sum;
}

/* The value that both sides nearly share: peer * secret + error, in [0, q). It replaces the peer's.
 */
static uint16_t *shared_value(struct nh_work *work, const uint16_t *error)
{
    const struct nh_ring *ring = work->ring;

    ring->kernels->multiply(ring, work->noise[1], work->peer, work->secret, work->scratch);
    ring->kernels->inverse(ring, work->peer, work->noise[1]);
    work->backend->normalize(ring, work->peer, error);
    return work->peer;
}

void nh_lwe_offer(struct nh_work *work, uint8_t *offer, uint8_t *secret, const uint8_t key[32])
{
    nh_write_offer(work, offer, public_value(work, key, 2));
    work->backend->normalize(work->ring, work->secret, NULL);
    nh_write_secret(work, secret);
}

void nh_lwe_reply(struct nh_work *work, uint8_t *reply, const uint8_t key[32])
{
    const struct nh_backend *backend = work->backend;
    const uint16_t *u = public_value(work, key, 3), *v = shared_value(work, work->noise[2]);
    uint16_t *tail = work->noise[1];

    if (work->scheme->family == NH_RECONCILED) {
        nh_sample_dither(work, key);
        backend->help_rec(work->ring, tail, v, work->bits);
        nh_write_fields(work, work->message, work->bits, NH_KEY_BITS, 1);
    } else {
        nh_read_fields(work, work->bits, work->message, NH_KEY_BITS, 1);
        backend->compress(work->ring, tail, v, work->bits, work->scheme->log_t);
    }
    nh_write_reply(work, reply, u, tail);
}

bool nh_lwe_recover(struct nh_work *work, const uint8_t *secret, const uint8_t *reply)
{
    const nhkex_scheme *s = work->scheme;
    uint16_t *tail = work->noise[0];

    if (!nh_read_reply(work, tail, reply) && s->family != NH_NIST_CCA)
        return false;
    nh_read_secret(work, secret);
    const uint16_t *v = shared_value(work, NULL);

    if (s->family == NH_RECONCILED) {
        work->backend->rec(work->ring, work->bits, v, tail);
    } else {
        /* With d = n / 256, the threshold is d q / 4, or d (q - 1) / 4 for the compact sets. */
        bool compact = s->family == NH_COMPACT;

        work->backend->decode(work->ring, work->bits, v, tail, s->log_t,
                              s->n * (s->q - compact) >> 10, compact);
    }
    nh_write_fields(work, work->message, work->bits, NH_KEY_BITS, 1);
    return true;
}
