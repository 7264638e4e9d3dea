/* The part of vec.h for 64-bit ARM, which has 32 vector registers. */
#ifndef NHKEX_CORE_NEON_AARCH64_H
#define NHKEX_CORE_NEON_AARCH64_H

#include "core/kernels/types.h"

#include <arm_neon.h>

#define TAIL_DEPTHS 0, 3, 7
#define RIDER_ROUNDS 0 /* Keccak is unrolled here, and two copies would crowd the cache */
/* A Cortex-A53 issues two scalar operations a cycle, with free rotations, or one vector operation,
 * of which a rotation needs two. */
#define KECCAK_LANES 1

INLINE vec32 vec_dot2(vec a, vec b)
{
    int16x8_t x = (int16x8_t)a, y = (int16x8_t)b;

    return (vec32)vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y));
}

INLINE void vec_zip(vec *a, vec *b, unsigned size)
{
    uint16x8_t x = (uint16x8_t)*a, y = (uint16x8_t)*b;

    *a = size == 2   ? (vec)vzip1q_u16(x, y)
         : size == 4 ? (vec)vzip1q_u32((uint32x4_t)x, (uint32x4_t)y)
                     : (vec)vzip1q_u64((uint64x2_t)x, (uint64x2_t)y);
    *b = size == 2   ? (vec)vzip2q_u16(x, y)
         : size == 4 ? (vec)vzip2q_u32((uint32x4_t)x, (uint32x4_t)y)
                     : (vec)vzip2q_u64((uint64x2_t)x, (uint64x2_t)y);
}

INLINE void vec_unzip(vec *a, vec *b, unsigned size)
{
    uint16x8_t x = (uint16x8_t)*a, y = (uint16x8_t)*b;

    *a = size == 2 ? (vec)vuzp1q_u16(x, y) : (vec)vuzp1q_u32((uint32x4_t)x, (uint32x4_t)y);
    *b = size == 2 ? (vec)vuzp2q_u16(x, y) : (vec)vuzp2q_u32((uint32x4_t)x, (uint32x4_t)y);
}

#define VEC_HAS_PICK_BYTES
INLINE vec vec_pick_bytes(vec x, vec indices)
{
    return (vec)vqtbl1q_u8((uint8x16_t)x, (uint8x16_t)indices);
}

INLINE vec32 rotate_by_a_byte(vec32 x)
{
    const vec8 by8 = {3, 0, 1, 2, 7, 4, 5, 6, 11, 8, 9, 10, 15, 12, 13, 14};

    return (vec32)vec_pick_bytes((vec)x, (vec)by8);
}

INLINE size_t sum_of_lanes(vec x)
{
    return vaddvq_u16((uint16x8_t)x);
}

#endif
