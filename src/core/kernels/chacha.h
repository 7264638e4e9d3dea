/* The ChaCha20 keystream with a 64-bit nonce, one block in each 32-bit lane. */
#ifndef NHKEX_CORE_KERNELS_CHACHA_H
#define NHKEX_CORE_KERNELS_CHACHA_H

#include "core/kernels.h"
#include "core/kernels/keccak.h"

#define CHACHA_BLOCKS (VEC_BYTES >> 2)

/* One of a quarter round's four steps, on all four columns (skew 0) or diagonals (skew 1): they
 * are independent, which keeps an in-order core busy. */
INLINE void chacha_step(vec32 x[16], unsigned skew, unsigned sum, unsigned addend, unsigned mixed,
                        unsigned turn)
{
    UNROLL
    for (unsigned column = 0; column < 4; column++) {
        vec32 *a = &x[4 * sum + ((column + skew * sum) & 3)];
        vec32 *b = &x[4 * addend + ((column + skew * addend) & 3)];
        vec32 *c = &x[4 * mixed + ((column + skew * mixed) & 3)];

        *a += *b;
        *c = vec_rotate32(*c ^ *a, turn);
    }
}

INLINE void chacha_round(vec32 x[16], unsigned skew)
{
    chacha_step(x, skew, 0, 1, 3, 16);
    chacha_step(x, skew, 2, 3, 1, 12);
    chacha_step(x, skew, 0, 1, 3, 8);
    chacha_step(x, skew, 2, 3, 1, 7);
}

INLINE void chacha_rounds(vec32 x[16], unsigned first, unsigned count)
{
    UNROLL
    for (unsigned round = first; round < first + count; round++)
        chacha_round(x, round & 1);
}

/* Does a batch's rounds between those of the rider, if it has blocks left. Wide batches are few,
 * and each carries a whole permutation; narrower ones carry half of one. */
INLINE bool chacha_rounds_with_rider(vec32 x[16], struct nh_rider *rider, size_t at)
{
#ifdef NH_XKCP
    (void)x, (void)rider, (void)at;
    return false;
#else
    const unsigned stride = VEC_BYTES == 64 ? 1 : 2, share = VEC_BYTES == 64 ? 24 : 12;
    const unsigned first = share < 24 && at & 64 * CHACHA_BLOCKS ? share : 0;
    const uint64_t *constant = iota + first;
    uint64_t *state = rider->state, other[25];

    if (rider->blocks == 0)
        return false;
    for (unsigned done = 0; done < 20; done += 2 * stride, constant += 2) {
        keccak_round(other, state, constant[0]);
        chacha_rounds(x, 0, stride);
        keccak_round(state, other, constant[1]);
        chacha_rounds(x, stride, stride);
    }
    keccak_rounds(state, constant, iota + first + share);
    if (first + share == 24) {
        memcpy(rider->out, state, NH_SHAKE128_RATE);
        rider->out += NH_SHAKE128_RATE;
        rider->blocks--;
    }
    return true;
#endif
}

INLINE void chacha_store(uint8_t *out, const vec32 x[16], const vec32 start[16])
{
    UNROLL
    for (unsigned word = 0; word < 16; word += CHACHA_BLOCKS) {
        vec rows[CHACHA_BLOCKS];

        UNROLL
        for (unsigned i = 0; i < CHACHA_BLOCKS; i++)
            rows[i] = (vec)(x[word + i] + start[word + i]);
        transpose(rows, 2);
        UNROLL
        for (unsigned i = 0; i < CHACHA_BLOCKS; i++)
            vec_store(out + 64 * i + 4 * word, rows[i]);
    }
}

static void chacha(uint8_t *out, size_t bytes, const uint8_t key[32], uint64_t nonce,
                   struct nh_rider *rider)
{
    static const uint32_t counters[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    uint32_t words[16] = {0x61707865, 0x3320646e, 0x79622d32, 0x6b206574};
    vec32 start[16];

    memcpy(&words[4], key, 32);
    memcpy(&words[14], &nonce, 8);
    for (unsigned i = 0; i < 16; i++)
        start[i] = (vec32){0} + words[i];
    start[12] = (vec32)vec_load(counters);

    for (size_t at = 0; at < bytes; at += 64 * CHACHA_BLOCKS) {
        vec32 x[16];

        UNROLL
        for (unsigned i = 0; i < 16; i++)
            x[i] = start[i];
        if (!chacha_rounds_with_rider(x, rider, at))
            for (unsigned done = 0; done < 20; done += 2)
                chacha_rounds(x, 0, 2);
        chacha_store(out + at, x, start);
        start[12] += CHACHA_BLOCKS;
    }
}

#endif
