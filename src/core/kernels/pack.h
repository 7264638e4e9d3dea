/* Bit fields of any width. Eight fields are `width` bytes, so each group of 16 bytes is packed on
 * its own: the gaps close within 32 bits, then 64, then 128. */
#ifndef NHKEX_CORE_KERNELS_PACK_H
#define NHKEX_CORE_KERNELS_PACK_H

#include "core/kernels/types.h"

#define GROUPS (LANES >> 3)

#ifndef VEC_HAS_SHIFT64
#define vec_shift_left64(x, n) ((x) << (n))
#define vec_shift_right64(x, n) ((x) >> (n))
#endif

/* The bits of `low` where the mask is set, and of `rest` elsewhere. */
#define MERGE(mask, low, rest) ((rest) ^ (((rest) ^ (low)) & (mask)))

INLINE vec close_gaps(vec x, unsigned width)
{
    vec64 twos = (vec64)MERGE((1U << width) - 1, (vec32)x, (vec32)x >> (16 - width));

    return (vec)MERGE(((uint64_t)1 << 2 * width) - 1, twos,
                      vec_shift_right64(twos, 32 - 2 * width));
}

/* Ignores whatever lies above the four fields. */
INLINE vec open_gaps(vec x, unsigned width)
{
    vec32 twos = (vec32)MERGE(0xffffffffULL, (vec64)x, vec_shift_left64((vec64)x, 32 - 2 * width));

    return (vec)MERGE(0xffffU, twos, twos << (16 - width)) & vec_splat((1U << width) - 1);
}

static void pack(uint8_t *out, const uint16_t *in, size_t count, unsigned width)
{
    const size_t step = (size_t)GROUPS * width; /* the packed bytes of one vector */

    for (const uint16_t *end = in + count; in < end; in += 2 * LANES, out += 2 * step) {
        vec low = close_gaps(vec_load(in), width);
        vec high = close_gaps(vec_load(in + LANES), width);

        vec_zip(&low, &high, 8);
        low |= (vec)vec_shift_left64((vec64)high, 4 * width);
        high = (vec)vec_shift_right64((vec64)high, 64 - 4 * width);
        vec_zip(&low, &high, 8);
        vec_store_groups(out, width, low);
        vec_store_groups(out + step, width, high);
    }
}

/* load_fields gives the next vector of fields, for the widths of loads_directly. Those include the
 * even ones up to 12. */
#if defined(VEC_HAS_LOAD_FIELDS)
#define loads_directly(width) true
#define load_fields vec_load_fields
#elif defined(VEC_HAS_PICK_BYTES)
#define loads_directly(width) ((width) <= 10 || (width) == 12)

/* Each field lies within two bytes. A product moves it to the top of its lane. */
INLINE vec load_fields(const uint8_t *in, unsigned width)
{
    const vec first_bit = (vec_lane_numbers() & 7) * (uint16_t)width;
    const vec spare_bits = (uint16_t)(16 - width) - (first_bit & 7);
    const vec powers = (vec)((vec64){0} + 0x8040201008040201); /* 2^i in byte i mod 8 */
    const vec factor =
        vec_pick_bytes(powers, spare_bits * 0x0101) & (0x00ff ^ (vec)(spare_bits > 7));

    return vec_pick_bytes(vec_load_groups(in, width), (first_bit >> 3) * 0x0101 + 0x0100) *
               factor >>
           (16 - width);
}
#else
#define loads_directly(width) (((width)&1) == 0)

/* Four fields are whole bytes. */
INLINE vec load_fields(const uint8_t *in, unsigned width)
{
    vec x = vec_load_groups(in, width), second_four = vec_load_groups(in + (width >> 1), width);

    vec_zip(&x, &second_four, 8);
    return open_gaps(x, width);
}
#endif

static void unpack(uint16_t *out, const uint8_t *in, size_t count, unsigned width)
{
    const size_t step = (size_t)GROUPS * width;
    const uint16_t *end = out + count;

    for (; loads_directly(width) && out < end; out += 2 * LANES, in += 2 * step) {
        vec_store(out, load_fields(in, width));
        vec_store(out + LANES, load_fields(in + step, width));
    }
    for (; out < end; out += 2 * LANES, in += 2 * step) {
        vec low = vec_load_groups(in, width), high = vec_load_groups(in + step, width);

        vec_zip(&low, &high, 8);
        high = (vec)(vec_shift_right64((vec64)low, 4 * width) |
                     vec_shift_left64((vec64)high, 64 - 4 * width));
        vec_zip(&low, &high, 8);
        vec_store(out, open_gaps(low, width));
        vec_store(out + LANES, open_gaps(high, width));
    }
}

#endif
