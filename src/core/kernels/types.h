/* The vector types. A backend's vec.h sets LOG_LANES, includes this, and then defines:
 *
 *   TAIL_DEPTHS            where the transform's tail splits into passes that fit the registers:
 *                          from 0 to 10 - LOG_LANES, at most 4 apart
 *   RIDER_ROUNDS           of Keccak beside each batch of ChaCha20: 0, 12 or 24
 *   KECCAK_LANES           1 for registers of 64 bits, or VEC_BYTES / 8
 *   vec_mul_high(a, b)     a * b >> 16, signed; a and b are never both -2^15
 *   vec_mul_high_less(a, b, c, d)
 *                          (a * b - c * d) >> 16, where the products have the same low half; only
 *                          with VEC_HAS_MUL_HIGH_LESS, if it beats two vec_mul_high
 *   vec_mul_round(a, b)    (a * b + 2^14) >> 15, signed; b >= 0
 *   vec_dot2(a, b)         32-bit sums of neighbouring signed products
 *   vec_add_dot2(sum, a, b)
 *                          adds those to a sum; only with VEC_HAS_ADD_DOT2
 *   vec_zip(&a, &b, size)  interleaves elements of 2, 4 or 8 bytes within each group of 16 bytes,
 *                          or whole groups: a takes the low halves and b the high ones
 *   vec_unzip(&a, &b, size)
 *                          undoes that, for 2 or 4 bytes or whole groups
 *   vec_load_unzipped(p, &a, &b)
 *                          a takes the even lanes of two vectors at p, and b the odd ones
 *   vec_rotate32(x, n)     to the left
 *   vec_shift_left64(x, n), vec_shift_right64(x, n)
 *                          only with VEC_HAS_SHIFT64, if they beat C's operators
 *   vec_word, vec_rotate_word(x, n)
 *                          a type that keeps 64 bits in a vector register, and its rotation to the
 *                          left by n < 64; only with VEC_HAS_WORDS, if it beats uint64_t for Keccak
 *   vec_count_bits(x)      in each byte
 *   vec_sum_bytes(x)       the sum of each lane's two signed bytes
 *   vec_load_groups(p, stride), vec_store_groups(p, stride, x)
 *                          if it has several groups: group i is at p + i * stride, and a store
 *                          need only get the first stride <= 14 bytes of each right
 *   vec_keep_below(out, x, limit)
 *                          stores the lanes below an unsigned limit in order, and maybe others
 *                          after them, up to a vector in all; returns how many it kept
 *   vec_pick_bytes(x, indices)
 *                          shuffles the bytes within each group; only with VEC_HAS_PICK_BYTES
 *   vec_load_fields(p, width)
 *                          a vector of bit fields; only with VEC_HAS_LOAD_FIELDS
 *   vec_load_spread(p), vec_store_spread(p, x)
 *                          only with 32 lanes: half a vector in memory, and the low half of each
 *                          group in x
 *   vec_low_half(x), vec_from_half(x)
 *                          only with KECCAK_LANES 8; the other half may be anything */
#ifndef NHKEX_CORE_KERNELS_TYPES_H
#define NHKEX_CORE_KERNELS_TYPES_H

#include "core/inline.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "words are loaded as little-endian");

#define LANES (1U << LOG_LANES)
#define VEC_BYTES (2U << LOG_LANES)

/* Unsigned, so that wrapping is defined. Signed operations cast. */
typedef uint16_t vec __attribute__((vector_size(VEC_BYTES)));
typedef int16_t vec_signed __attribute__((vector_size(VEC_BYTES)));
typedef uint8_t vec8 __attribute__((vector_size(VEC_BYTES)));
typedef uint32_t vec32 __attribute__((vector_size(VEC_BYTES)));
typedef uint64_t vec64 __attribute__((vector_size(VEC_BYTES)));
typedef uint16_t vec_anywhere __attribute__((vector_size(VEC_BYTES), aligned(1), may_alias));

INLINE vec vec_load(const void *p)
{
    return *(const vec_anywhere *)p;
}

INLINE void vec_store(void *p, vec x)
{
    *(vec_anywhere *)p = x;
}

#if VEC_BYTES == 16
#define vec_load_groups(p, stride) vec_load(p)
#define vec_store_groups(p, stride, x) vec_store(p, x)
#endif

INLINE vec vec_splat(unsigned x)
{
    return (vec){0} + (uint16_t)x;
}

INLINE vec vec_lane_numbers(void)
{
    static const uint16_t numbers[32] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
                                         11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
                                         22, 23, 24, 25, 26, 27, 28, 29, 30, 31};

    return vec_load(numbers);
}

/* All ones in the negative lanes. */
INLINE vec vec_sign(vec x)
{
    return (vec)((vec_signed)x >> 15);
}

#endif
