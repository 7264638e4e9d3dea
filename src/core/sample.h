/* Parse and the noise: from seeds to the polynomials of one side. */
#ifndef NHKEX_CORE_SAMPLE_H
#define NHKEX_CORE_SAMPLE_H

#include "core/work.h"

/* Expands work->seed into work->a, as unsigned words in the wire's order, and `key` into the first
 * `count` of work->noise: a secret, then errors, as coefficients in their natural order.
 * A count of 0 leaves only Parse. Overwrites work->secret. */
void nh_sample(struct nh_work *work, const uint8_t key[32], unsigned count);

/* The noise alone. */
void nh_sample_noise(struct nh_work *work, const uint8_t key[32], unsigned count);

/* The 256 bits that make reconciliation unbiased, into work->bits. */
void nh_sample_dither(struct nh_work *work, const uint8_t key[32]);

#endif
