/* The part of vec.h for 32-bit ARM. It has 16 vector registers, whose halves are also 32 registers
 * of 64 bits. */
#ifndef NHKEX_CORE_NEON_AARCH32_H
#define NHKEX_CORE_NEON_AARCH32_H

#include "core/kernels/types.h"

#include <arm_neon.h>

#define TAIL_DEPTHS 0, 2, 5, 7
#define RIDER_ROUNDS 0 /* Keccak and ChaCha20 each need all of the same registers */
#define KECCAK_LANES 1 /* one state fits the registers, and two would not */

INLINE vec32 vec_dot2(vec a, vec b)
{
    int32x4_t low = vmull_s16(vget_low_s16((int16x8_t)a), vget_low_s16((int16x8_t)b));
    int32x4_t high = vmull_s16(vget_high_s16((int16x8_t)a), vget_high_s16((int16x8_t)b));

    return (vec32)vcombine_s32(vpadd_s32(vget_low_s32(low), vget_high_s32(low)),
                               vpadd_s32(vget_low_s32(high), vget_high_s32(high)));
}

INLINE void vec_zip(vec *a, vec *b, unsigned size)
{
    uint16x8_t x = (uint16x8_t)*a, y = (uint16x8_t)*b;

    if (size == 2) {
        uint16x8x2_t both = vzipq_u16(x, y);

        *a = (vec)both.val[0];
        *b = (vec)both.val[1];
    } else if (size == 4) {
        uint32x4x2_t both = vzipq_u32((uint32x4_t)x, (uint32x4_t)y);

        *a = (vec)both.val[0];
        *b = (vec)both.val[1];
    } else {
        *a = (vec)vcombine_u16(vget_low_u16(x), vget_low_u16(y));
        *b = (vec)vcombine_u16(vget_high_u16(x), vget_high_u16(y));
    }
}

INLINE void vec_unzip(vec *a, vec *b, unsigned size)
{
    if (size == 2) {
        uint16x8x2_t both = vuzpq_u16((uint16x8_t)*a, (uint16x8_t)*b);

        *a = (vec)both.val[0];
        *b = (vec)both.val[1];
    } else {
        uint32x4x2_t both = vuzpq_u32((uint32x4_t)*a, (uint32x4_t)*b);

        *a = (vec)both.val[0];
        *b = (vec)both.val[1];
    }
}

#define VEC_HAS_PICK_BYTES
INLINE vec vec_pick_bytes(vec x, vec indices)
{
    const uint8x8x2_t table = {{vget_low_u8((uint8x16_t)x), vget_high_u8((uint8x16_t)x)}};

    return (vec)vcombine_u8(vtbl2_u8(table, vget_low_u8((uint8x16_t)indices)),
                            vtbl2_u8(table, vget_high_u8((uint8x16_t)indices)));
}

/* GCC 12 would do these in the core registers. */
#define VEC_HAS_SHIFT64
INLINE vec64 vec_shift_left64(vec64 x, unsigned n)
{
    return (vec64)vshlq_u64((uint64x2_t)x, vdupq_n_s64(n));
}

INLINE vec64 vec_shift_right64(vec64 x, unsigned n)
{
    return (vec64)vshlq_u64((uint64x2_t)x, vdupq_n_s64(-(int64_t)n));
}

INLINE vec32 rotate_by_a_byte(vec32 x)
{
    return (vec32)vsriq_n_u32((uint32x4_t)(x << 8), (uint32x4_t)x, 24);
}

INLINE size_t sum_of_lanes(vec x)
{
    uint16x4_t sums = vadd_u16(vget_low_u16((uint16x8_t)x), vget_high_u16((uint16x8_t)x));

    sums = vpadd_u16(sums, sums);
    return vget_lane_u16(vpadd_u16(sums, sums), 0);
}

/* A 64-bit word in half a vector register. As a uint64_t, it would go to two core registers. */
#define VEC_HAS_WORDS
typedef uint32_t vec_word __attribute__((vector_size(8)));

/* These shifts take only literal counts, so each count from 1 to 63 is a case. */
#define ROTATION(n)                                                                                \
    case n:                                                                                        \
        return (vec_word)vsri_n_u64(vshl_n_u64(word, n), word, 64 - (n))
#define ROTATIONS_3(n)                                                                             \
    ROTATION(n);                                                                                   \
    ROTATION((n) + 1);                                                                             \
    ROTATION((n) + 2)
#define ROTATIONS_9(n)                                                                             \
    ROTATIONS_3(n);                                                                                \
    ROTATIONS_3((n) + 3);                                                                          \
    ROTATIONS_3((n) + 6)

INLINE vec_word vec_rotate_word(vec_word x, unsigned n)
{
    const uint64x1_t word = (uint64x1_t)x;

    switch (n) {
        ROTATIONS_9(1);
        ROTATIONS_9(10);
        ROTATIONS_9(19);
        ROTATIONS_9(28);
        ROTATIONS_9(37);
        ROTATIONS_9(46);
        ROTATIONS_9(55);
    default:
        return x;
    }
}

#endif
