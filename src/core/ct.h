/* Helpers for constant time. */
#ifndef NHKEX_CORE_CT_H
#define NHKEX_CORE_CT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Marks bytes that were computed from secrets but are public. Only the constant-time test acts
 * on it. */
void nh_declassify(const void *p, size_t size);

/* A result of a check on secrets that may be branched on, such as whether a tag is right. */
static inline bool nh_public_verdict(bool verdict)
{
    nh_declassify(&verdict, sizeof(verdict));
    return verdict;
}

/* All ones if x is not zero. The volatile hides from the optimiser that there are two cases. */
static inline uint64_t nh_nonzero_mask(uint64_t x)
{
    volatile uint64_t bit = (x | (0 - x)) >> 63;

    return 0 - bit;
}

/* All ones unless a equals b. The size is a multiple of 16. libsodium's comparison goes byte by
 * byte, which would cost as much as a decryption. */
static inline uint64_t nh_differs(const uint8_t *a, const uint8_t *b, size_t size)
{
    typedef uint64_t two_words __attribute__((vector_size(16)));
    two_words any = {0};

    for (size_t at = 0; at < size; at += sizeof(any)) {
        two_words x, y;

        memcpy(&x, a + at, sizeof(x));
        memcpy(&y, b + at, sizeof(y));
        any |= x ^ y;
    }
    return nh_nonzero_mask(any[0] | any[1]);
}

/* Takes 32 bytes from `if_set` where the mask is all ones, and from `if_clear` where it is zero. */
static inline void nh_select(uint8_t *restrict out, uint64_t mask, const uint8_t *if_set,
                             const uint8_t *if_clear)
{
    for (size_t i = 0; i < 32; i++)
        out[i] = (uint8_t)(if_clear[i] ^ (mask & (if_set[i] ^ if_clear[i])));
}

#endif
