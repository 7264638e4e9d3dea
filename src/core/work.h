/* The memory of one step of an exchange, kept together so that one wipe covers it. */
#ifndef NHKEX_CORE_WORK_H
#define NHKEX_CORE_WORK_H

#include "core/kernels.h"

typedef uint16_t nh_poly[NH_MAX_N];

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
    uint16_t a[NH_MAX_N + NH_SLACK / 2];
    alignas(64) uint64_t scratch[NH_PRODUCT_SCRATCH / 8];
    uint8_t resealed[NHKEX_MAX_REPLY_BYTES]; /* for a CCA scheme to compare */
};

#endif
