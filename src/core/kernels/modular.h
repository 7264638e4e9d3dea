/* Arithmetic mod q <= 12289 in signed 16-bit lanes. NH_CHECK_BOUNDS asserts the stated ranges. */
#ifndef NHKEX_CORE_KERNELS_MODULAR_H
#define NHKEX_CORE_KERNELS_MODULAR_H

#include "core/kernels/types.h"
#include "core/ring.h"

#include <assert.h>
#ifdef NH_MEMORY_SANITIZER
#include <sanitizer/msan_interface.h>
#endif

struct factor {
    vec value, ratio;
};

struct modulus {
    vec q, one_ratio;
};

INLINE struct factor factor_of(struct nh_factor f)
{
    return (struct factor){vec_splat(f.value), vec_splat(f.ratio)};
}

INLINE struct factor factor_at(const uint16_t *table, size_t entry)
{
    table += 2 * LANES * entry;
    return (struct factor){vec_load(table), vec_load(table + LANES)};
}

INLINE struct modulus modulus_of(const struct nh_ring *ring)
{
    return (struct modulus){vec_splat(ring->q), vec_splat(ring->one.ratio)};
}

INLINE vec checked(vec x, int low, int high)
{
#ifdef NH_CHECK_BOUNDS
    for (unsigned i = 0; i < LANES; i++)
        assert(low <= (int16_t)x[i] && (int16_t)x[i] <= high);
#endif
#ifdef NH_MEMORY_SANITIZER
    /* It follows no carries, so it would take the sign of a reduced secret for public. */
    if (__msan_test_shadow(&x, sizeof(x)) >= 0)
        __msan_poison(&x, sizeof(x));
#endif
    (void)low, (void)high;
    return x;
}

/* a + b and a - b where they must not overflow. Being signed also stops the compiler from
 * regrouping a butterfly into more operations. */
INLINE vec exact_sum(vec a, vec b, bool subtract)
{
#ifdef NH_CHECK_BOUNDS
    for (unsigned i = 0; i < LANES; i++)
        assert(__builtin_abs((int16_t)a[i]) + __builtin_abs((int16_t)b[i]) <= INT16_MAX);
#endif
    return (vec)(subtract ? (vec_signed)a - (vec_signed)b : (vec_signed)a + (vec_signed)b);
}

#define plus(a, b) exact_sum(a, b, false)
#define minus(a, b) exact_sum(a, b, true)
#define checked_reduced(x, q) checked(x, 1 - (q)[0], (q)[0] - 1)
#define checked_canonical(x, q) checked(x, 0, (q)[0] - 1)

/* x * f mod q (Barrett). The ratio is off by less than 1/2, and the quotient is rounded, so
 * |result| < q/2 + |x| q / 2^16 <= q, for any x. */
INLINE vec multiply_by(vec x, struct factor f, vec q)
{
    return checked_reduced(x * f.value - vec_mul_round(x, f.ratio) * q, q);
}

/* The same for f = 1. For q = 12289 the result is within 9560, and for smaller q within q. */
INLINE vec reduce(vec x, struct modulus m)
{
    return checked(checked_reduced(x - vec_mul_round(x, m.one_ratio) * m.q, m.q), -9560, 9560);
}

/* Cooley and Tukey's: (a + z b, a - z b). */
INLINE void forward_butterfly(vec *a, vec *b, struct factor z, vec q)
{
    vec product = multiply_by(*b, z, q);

    *b = minus(*a, product);
    *a = plus(*a, product);
}

/* Gentleman and Sande's: (a + b, z (a - b)). The sum is not reduced. */
INLINE void inverse_butterfly(vec *a, vec *b, struct factor z, vec q)
{
    vec difference = minus(*a, *b);

    *a = plus(*a, *b);
    *b = multiply_by(difference, z, q);
}

/* x, with `amount` added in the lanes where x is negative. NEON multiplies and subtracts at once,
 * while x86 is short of multipliers. */
INLINE vec add_if_negative(vec x, vec amount)
{
#ifdef __ARM_NEON
    return x - vec_sign(x) * amount;
#else
    return x + (vec_sign(x) & amount);
#endif
}

/* In: -q <= x < q. Out: x mod q, in [0, q). */
INLINE vec lift(vec x, vec q)
{
    return checked_canonical(add_if_negative(x, q), q);
}

/* x with the sign of a lane mask: negated where the mask is all ones. */
INLINE vec with_sign(vec x, vec mask)
{
    return (x ^ mask) - mask;
}

/* In: x > -2^15. */
INLINE vec magnitude(vec x)
{
    vec_signed sign = (vec_signed)x >> 15;

    return (vec)(((vec_signed)x + sign) ^ sign);
}

#endif
