/* The vector operations of kernels/types.h in AVX2. */
#ifndef NHKEX_CORE_AVX2_VEC_H
#define NHKEX_CORE_AVX2_VEC_H

#include <immintrin.h>

#define LOG_LANES 4
#define TAIL_DEPTHS 0, 3, 6
#define RIDER_ROUNDS 12
#define KECCAK_LANES 4

#include "core/kernels/keep_order.h"
#include "core/kernels/types.h"

#define BOTH_GROUPS(...) _mm256_setr_epi8(__VA_ARGS__, __VA_ARGS__)

INLINE vec vec_mul_high(vec a, vec b)
{
    return (vec)_mm256_mulhi_epi16((__m256i)a, (__m256i)b);
}

INLINE vec vec_mul_round(vec a, vec b)
{
    return (vec)_mm256_mulhrs_epi16((__m256i)a, (__m256i)b);
}

INLINE vec32 vec_dot2(vec a, vec b)
{
    return (vec32)_mm256_madd_epi16((__m256i)a, (__m256i)b);
}

INLINE void vec_zip(vec *a, vec *b, unsigned size)
{
    __m256i x = (__m256i)*a, y = (__m256i)*b;

    *a = (vec)(size == 2   ? _mm256_unpacklo_epi16(x, y)
               : size == 4 ? _mm256_unpacklo_epi32(x, y)
               : size == 8 ? _mm256_unpacklo_epi64(x, y)
                           : _mm256_permute2x128_si256(x, y, 0x20));
    *b = (vec)(size == 2   ? _mm256_unpackhi_epi16(x, y)
               : size == 4 ? _mm256_unpackhi_epi32(x, y)
               : size == 8 ? _mm256_unpackhi_epi64(x, y)
                           : _mm256_permute2x128_si256(x, y, 0x31));
}

INLINE void vec_unzip(vec *a, vec *b, unsigned size)
{
    const __m256i evens_first = BOTH_GROUPS(0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15);
    __m256 x = (__m256)*a, y = (__m256)*b;

    if (size == 2) {
        *a = (vec)_mm256_shuffle_epi8((__m256i)x, evens_first);
        *b = (vec)_mm256_shuffle_epi8((__m256i)y, evens_first);
        vec_zip(a, b, 8);
    } else if (size == 4) {
        *a = (vec)_mm256_shuffle_ps(x, y, 0x88);
        *b = (vec)_mm256_shuffle_ps(x, y, 0xdd);
    } else {
        vec_zip(a, b, 16);
    }
}

INLINE void vec_load_unzipped(const uint8_t *p, vec *a, vec *b)
{
    *a = vec_load(p);
    *b = vec_load(p + VEC_BYTES);
    vec_zip(a, b, 16);
    vec_unzip(a, b, 2);
}

INLINE vec32 vec_rotate32(vec32 x, unsigned n)
{
    const __m256i by8 = BOTH_GROUPS(3, 0, 1, 2, 7, 4, 5, 6, 11, 8, 9, 10, 15, 12, 13, 14);
    const __m256i by16 = BOTH_GROUPS(2, 3, 0, 1, 6, 7, 4, 5, 10, 11, 8, 9, 14, 15, 12, 13);

    if (n == 8 || n == 16)
        return (vec32)_mm256_shuffle_epi8((__m256i)x, n == 8 ? by8 : by16);
    return x << n | x >> (32 - n);
}

INLINE vec vec_count_bits(vec x)
{
    const __m256i in_nibble = BOTH_GROUPS(0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4);

    return (vec)_mm256_shuffle_epi8(in_nibble, (__m256i)(x & 0x0f0f)) +
           (vec)_mm256_shuffle_epi8(in_nibble, (__m256i)(x >> 4 & 0x0f0f));
}

INLINE vec vec_sum_bytes(vec x)
{
    return (vec)_mm256_maddubs_epi16((__m256i)vec_splat(0x0101), (__m256i)x);
}

#define VEC_HAS_PICK_BYTES
INLINE vec vec_pick_bytes(vec x, vec indices)
{
    return (vec)_mm256_shuffle_epi8((__m256i)x, (__m256i)indices);
}

INLINE vec vec_load_groups(const uint8_t *p, size_t stride)
{
    return (vec)_mm256_loadu2_m128i((const void *)(p + stride), (const void *)p);
}

INLINE void vec_store_groups(uint8_t *p, size_t stride, vec x)
{
    _mm_storeu_si128((void *)p, _mm256_castsi256_si128((__m256i)x));
    _mm_storeu_si128((void *)(p + stride), _mm256_extracti128_si256((__m256i)x, 1));
}

INLINE size_t vec_keep_below(uint16_t *out, vec x, vec limit)
{
    __m256i good = (__m256i)(x < limit);
    unsigned mask = (unsigned)_mm256_movemask_epi8(_mm256_packs_epi16(good, good));
    unsigned low = mask & 0xff, high = mask >> 24;
    __m256i order = _mm256_loadu2_m128i(keep_order(high), keep_order(low));
    vec kept = (vec)_mm256_shuffle_epi8((__m256i)x, order);

    vec_store_groups((uint8_t *)out, 2 * (size_t)__builtin_popcount(low), kept);
    return (size_t)__builtin_popcount(mask) >> 1;
}

#endif
