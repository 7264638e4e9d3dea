/* The constants and twiddles of Z_q[X] / (X^n + 1), laid out for one vector width.
 *
 * The transform is Cooley-Tukey in place. See a position as (lane, row), with the lane in its top
 * bits: that is lane order. The head of the transform splits on those top bits, then transposes
 * them into the lanes, so every butterfly is between whole vectors and every block of an
 * incomplete transform lies in one lane.
 *
 * NewHope numbers both its noise and its transformed entries with the bits of the position
 * reversed. Such a ring is mirrored: it reverses the lane's bits and the row's, which only changes
 * addresses and twiddles, and lane order is then the wire's order. */
#ifndef NHKEX_CORE_RING_H
#define NHKEX_CORE_RING_H

#include "core/backend.h"
#include "core/scheme.h"

#include <stdalign.h>

/* A constant factor in [0, q), and value * 2^15 / q rounded. In a table: a vector of each. */
struct nh_factor {
    uint16_t value, ratio;
};

/* Both are heaps: node i has the children 2i and 2i + 1, and entry 0 is unused. */
struct nh_twiddles {
    alignas(64) uint16_t head[2 * 32 * 32];  /* one node for all lanes */
    alignas(64) uint16_t tail[2 * NH_MAX_N]; /* the subtree below each lane's node */
};

struct nh_ring {
    const struct nh_backend *kernels; /* whose lanes this layout fits */
    unsigned n, log_n, levels;
    bool mirrored;
    uint16_t q;
    uint16_t q_inverse;     /* mod 2^16 */
    uint32_t reciprocal;    /* 2^32 / q */
    struct nh_factor one;   /* multiplying by it reduces */
    struct nh_factor wrap;  /* 2^16 mod q */
    struct nh_factor scale; /* 2^-levels; the inverse's first twiddle includes it too */
    uint16_t row_at[NH_MAX_N / 8];
    struct nh_twiddles forward, inverse;
    alignas(64) uint16_t roots[2 * 256]; /* g of each block's modulus X^D - g, if D > 1 */
};

/* Computed on first use, and constant from then on. */
const struct nh_ring *nh_ring_for(const struct nh_backend *backend, const nhkex_scheme *s);

static inline __attribute__((always_inline)) unsigned nh_reverse(unsigned x, unsigned bits)
{
    x = (x & 0x5555) << 1 | (x >> 1 & 0x5555);
    x = (x & 0x3333) << 2 | (x >> 2 & 0x3333);
    x = (x & 0x0f0f) << 4 | (x >> 4 & 0x0f0f);
    return ((x & 0xff) << 8 | x >> 8) >> (16 - bits);
}

#endif
