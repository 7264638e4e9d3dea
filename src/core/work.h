/* The memory of one step of an exchange, kept together so that one wipe covers it. */
#ifndef NHKEX_CORE_WORK_H
#define NHKEX_CORE_WORK_H

#include "core/kernels.h"

typedef uint16_t nh_poly[NH_MAX_N];

/* Only block products use more of the scratch than this. Packing stays within its lower part, and
 * the rest holds Parse's words, or the reply that a CCA scheme seals again. */
enum {
    NH_SCRATCH_LOWER = 4 * NH_MAX_N,
    NH_PARSE_BYTES = 16 * NH_SHAKE128_RATE,
    NH_SCRATCH_USUAL = NH_SCRATCH_LOWER + NH_PARSE_BYTES
};

struct nh_work {
    const struct nh_backend *backend;
    const nhkex_scheme *scheme;
    const struct nh_ring *ring;

    uint8_t seed[NH_SEED_BYTES];        /* of the public polynomial */
    uint8_t derived[3 * NH_SEED_BYTES]; /* the coins, expanded */
    uint8_t message[NH_SEED_BYTES];     /* what the key is hashed from */

    alignas(64) uint16_t bits[NH_KEY_BITS];
    nh_poly secret;   /* transformed */
    nh_poly peer;     /* the other side's public value */
    nh_poly noise[3]; /* once used, each holds later results */
    uint16_t a[(NH_PARSE_BYTES + NH_SLACK) / 2];
    alignas(64) uint64_t scratch[NH_PRODUCT_SCRATCH / 8];
};

static inline uint8_t *nh_upper_scratch(struct nh_work *work)
{
    return (uint8_t *)work->scratch + NH_SCRATCH_LOWER;
}

#endif
