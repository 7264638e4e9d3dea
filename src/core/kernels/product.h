/* Products of transformed polynomials, and sums brought into [0, q). */
#ifndef NHKEX_CORE_KERNELS_PRODUCT_H
#define NHKEX_CORE_KERNELS_PRODUCT_H

#include "core/kernels.h"
#include "core/kernels/modular.h"

enum { STRIP = 8 * LANES }; /* entries in one turn of a loop */

struct montgomery {
    vec q, q_inverse;
    struct factor wrap;
};

INLINE struct montgomery montgomery_of(const struct nh_ring *ring)
{
    return (struct montgomery){vec_splat(ring->q), vec_splat(ring->q_inverse),
                               factor_of(ring->wrap)};
}

/* An unsigned word as a signed one of the same residue. Never -2^15, as the wrap is positive. */
INLINE vec load_unsigned(const uint16_t *p, struct montgomery m)
{
    vec x = vec_load(p);

    return x - vec_sign(x) * m.wrap.value;
}

/* For a 32-bit value within 2^30 with this low half: the multiple of q that has the same one.
 * Taking that away divides by 2^16 (Montgomery) and leaves at most 2^14 + q/2; multiplying by the
 * wrap then gives the value's own residue. */
INLINE vec matching_multiple(vec low, struct montgomery m)
{
    return low * m.q_inverse;
}

/* Two rows interleaved, for vec_dot2, or 32-bit sums in that order. */
struct pair {
    vec first, second;
};

INLINE struct pair pair_of(vec a, vec b)
{
    vec_zip(&a, &b, 2);
    return (struct pair){a, b};
}

INLINE void accumulate(struct pair *sum, struct pair a, struct pair b)
{
    sum->first = (vec)((vec32)sum->first + vec_dot2(a.first, b.first));
    sum->second = (vec)((vec32)sum->second + vec_dot2(a.second, b.second));
}

INLINE vec reduce_pair(struct pair sum, struct montgomery m)
{
    /* Four zips are the identity, so three undo one. */
    UNROLL
    for (unsigned i = 0; i < 3; i++)
        sum = pair_of(sum.first, sum.second);
    vec quotient = minus(sum.second, vec_mul_high(matching_multiple(sum.first, m), m.q));

    return multiply_by(quotient, m.wrap, m.q);
}

/* Schoolbook products mod X^size - g, one block in each lane. Term k is the sum of a[i] s[k - i],
 * where s[-i] is g s[size - i]. It stays below size * q^2 < 2^28 in every ring. */
INLINE void multiply_blocks(const struct nh_ring *ring, uint16_t *out, const uint16_t *a,
                            const uint16_t *s, size_t size, struct pair *scratch)
{
    const struct montgomery m = montgomery_of(ring);
    const struct modulus modulus = modulus_of(ring);
    const uint16_t *term = ring->term_at;
    struct pair *left = scratch;                       /* [i]: a[2i], a[2i + 1] */
    struct pair *right = scratch + size + (size >> 1); /* [j]: s[j], s[j - 1] */

    assert(5 * size * VEC_BYTES <= NH_PRODUCT_SCRATCH);
    for (size_t at = 0; at < 1U << ring->levels; at += LANES) {
        struct factor root = factor_at(ring->roots, at >> LOG_LANES);
        vec plain = multiply_by(vec_load(s + at + term[size - 1]), root, m.q), wrapped = {0};

        for (size_t i = 0; i < size; i++) {
            vec row = vec_load(s + at + term[i]), before = plain, wrapped_before = wrapped;

            plain = reduce(row, modulus);
            wrapped = multiply_by(row, root, m.q);
            right[i] = pair_of(plain, before);
            (right - size)[i] = pair_of(wrapped, wrapped_before);
        }
        for (size_t i = 0; i < size; i += 2)
            left[i >> 1] = pair_of(reduce(load_unsigned(a + at + term[i], m), modulus),
                                   reduce(load_unsigned(a + at + term[i + 1], m), modulus));
        for (size_t k = 0; k < size; k += 2) {
            struct pair even = {0}, odd = {0};

            for (size_t i = 0; i < size; i += 2) {
                accumulate(&even, left[i >> 1], (right - i)[k]);
                accumulate(&odd, left[i >> 1], (right - i)[k + 1]);
            }
            vec_store(out + at + term[k], reduce_pair(even, m));
            vec_store(out + at + term[k + 1], reduce_pair(odd, m));
        }
    }
}

static void multiply(const struct nh_ring *restrict ring, uint16_t *restrict out, const uint16_t *a,
                     const uint16_t *s, void *restrict scratch)
{
    const struct montgomery m = montgomery_of(ring);

    if (ring->block_size > 1) {
        multiply_blocks(ring, out, a, s, ring->block_size, scratch);
        return;
    }
    for (const uint16_t *end = out + ring->n; out < end; out += STRIP, a += STRIP, s += STRIP) {
        UNROLL
        for (size_t i = 0; i < STRIP; i += LANES) {
            vec x = load_unsigned(a + i, m), y = vec_load(s + i);
            vec quotient = vec_mul_high_less(x, y, matching_multiple(x * y, m), m.q);

            vec_store(out + i, multiply_by(quotient, m.wrap, m.q));
        }
    }
}

INLINE void normalize_sum(const struct nh_ring *ring, uint16_t *x, const uint16_t *addend, bool add)
{
    const struct modulus m = modulus_of(ring);

    for (size_t at = 0; at < ring->n; at += STRIP) {
        UNROLL
        for (size_t i = 0; i < STRIP; i += LANES) {
            vec sum = reduce(vec_load(x + at + i), m);

            if (add)
                sum = reduce(plus(sum, checked_reduced(vec_load(addend + at + i), m.q)), m);
            vec_store(x + at + i, lift(sum, m.q));
        }
    }
}

static void normalize(const struct nh_ring *restrict ring, uint16_t *restrict x,
                      const uint16_t *restrict addend)
{
    if (addend)
        normalize_sum(ring, x, addend, true);
    else
        normalize_sum(ring, x, NULL, false);
}

#endif
