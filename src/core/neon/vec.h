/* The vector operations of kernels/types.h in NEON. Those that differ between ARMv8.0 and ARMv7
 * are in aarch64.h and aarch32.h. */
#ifndef NHKEX_CORE_NEON_VEC_H
#define NHKEX_CORE_NEON_VEC_H

#include <arm_neon.h>

#define LOG_LANES 3

#include "core/kernels/keep_order.h"
#include "core/kernels/types.h"

#ifdef __aarch64__
#include "core/neon/aarch64.h"
#else
#include "core/neon/aarch32.h"
#endif

INLINE vec vec_mul_high(vec a, vec b)
{
    return (vec)vshrq_n_s16(vqdmulhq_s16((int16x8_t)a, (int16x8_t)b), 1);
}

#define VEC_HAS_MUL_HIGH_LESS
INLINE vec vec_mul_high_less(vec a, vec b, vec c, vec d)
{
    return (vec)vhsubq_s16(vqdmulhq_s16((int16x8_t)a, (int16x8_t)b),
                           vqdmulhq_s16((int16x8_t)c, (int16x8_t)d));
}

INLINE vec vec_mul_round(vec a, vec b)
{
    return (vec)vqrdmulhq_s16((int16x8_t)a, (int16x8_t)b);
}

INLINE void vec_load_unzipped(const uint8_t *p, vec *a, vec *b)
{
    uint16x8x2_t both = vld2q_u16((const void *)p);

    *a = (vec)both.val[0];
    *b = (vec)both.val[1];
}

/* n is 7, 8, 12 or 16: these shifts take only literal counts. */
INLINE vec32 vec_rotate32(vec32 x, unsigned n)
{
    return n == 7    ? (vec32)vsriq_n_u32((uint32x4_t)(x << 7), (uint32x4_t)x, 25)
           : n == 8  ? rotate_by_a_byte(x)
           : n == 12 ? (vec32)vsriq_n_u32((uint32x4_t)(x << 12), (uint32x4_t)x, 20)
                     : (vec32)vrev32q_u16((uint16x8_t)x);
}

INLINE vec vec_count_bits(vec x)
{
    return (vec)vcntq_u8((uint8x16_t)x);
}

INLINE vec vec_sum_bytes(vec x)
{
    return (vec)vpaddlq_s8((int8x16_t)x);
}

INLINE size_t vec_keep_below(uint16_t *out, vec x, vec limit)
{
    /* One sum gives the mask in its low byte and the count in its high one. */
    const vec weights = (vec){1, 2, 4, 8, 16, 32, 64, 128} + 0x100;
    size_t sum = sum_of_lanes((vec)(x < limit) & weights);

    vec_store(out, vec_pick_bytes(x, vec_load(keep_order(sum & 0xff))));
    return sum >> 8;
}

#endif
