/* Transposing squares of elements across vectors. */
#ifndef NHKEX_CORE_KERNELS_TRANSPOSE_H
#define NHKEX_CORE_KERNELS_TRANSPOSE_H

#include "core/kernels/types.h"

/* Zips each pair of rows whose numbers differ only in `bit`. */
INLINE void zip_rows(vec *rows, unsigned count, unsigned bit, unsigned size)
{
    UNROLL
    for (unsigned i = 0; i < count; i++)
        if (!(i & bit))
            vec_zip(&rows[i], &rows[i | bit], size);
}

/* Transposes the square of elements of 2^log_size bytes that these rows hold. A zip moves a bit of
 * the row's number into the bottom of the element's, whose top bit takes its place. */
INLINE void transpose(vec *rows, unsigned log_size)
{
    const unsigned count = VEC_BYTES >> log_size, in_group = 16 >> log_size;

    UNROLL
    for (unsigned step = log_size; step < 4; step++)
        zip_rows(rows, count, 8 >> step, 1U << log_size);
    UNROLL
    for (unsigned step = 3; step < LOG_LANES; step++)
        zip_rows(rows, count, in_group << (LOG_LANES - 1 - step), 16);
}

/* Stores the transposed square, its rows `stride` bytes apart. */
INLINE void store_transposed(void *out, size_t stride, const void *square, unsigned log_size)
{
    vec rows[LANES];

    UNROLL
    for (unsigned i = 0; i < VEC_BYTES >> log_size; i++)
        rows[i] = vec_load((const vec *)square + i);
    transpose(rows, log_size);
    UNROLL
    for (unsigned i = 0; i < VEC_BYTES >> log_size; i++)
        vec_store((uint8_t *)out + i * stride, rows[i]);
}

#endif
