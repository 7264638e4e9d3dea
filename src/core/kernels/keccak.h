/* The Keccak permutation (FIPS 202) on one state, in registers of 64 bits. */
#ifndef NHKEX_CORE_KERNELS_KECCAK_H
#define NHKEX_CORE_KERNELS_KECCAK_H

#include "core/kernels/types.h"

#include <string.h>

/* AArch64 rotates an operand for free, so there rho waits until the lane is next used. Its 31
 * registers just hold the state, as long as no loop ties each lane to one of them. */
#ifdef __aarch64__
#define DEFER_ROTATIONS 1
#define UNROLL_ROUNDS UNROLL
#else
#define DEFER_ROTATIONS 0
#define UNROLL_ROUNDS
#endif

#ifdef NH_XKCP
#include <KeccakP-1600-SnP.h>

#undef KECCAK_LANES
#undef RIDER_ROUNDS
#define KECCAK_LANES 1
#define RIDER_ROUNDS 0

/* The layout of its state is private, and differs between its builds. */
INLINE void permute_scalar(uint64_t state[25])
{
    _Alignas(64) KeccakP1600_state theirs;

    KeccakP1600_StaticInitialize();
    KeccakP1600_Initialize(&theirs);
    KeccakP1600_AddBytes(&theirs, (const uint8_t *)state, 0, 200);
    KeccakP1600_Permute_24rounds(&theirs);
    KeccakP1600_ExtractBytes(&theirs, (uint8_t *)state, 0, 200);
}
#else
static const uint64_t iota[24] = {
    0x0000000000000001, 0x0000000000008082, 0x800000000000808a, 0x8000000080008000,
    0x000000000000808b, 0x0000000080000001, 0x8000000080008081, 0x8000000000008009,
    0x000000000000008a, 0x0000000000000088, 0x0000000080008009, 0x000000008000000a,
    0x000000008000808b, 0x800000000000008b, 0x8000000000008089, 0x8000000000008003,
    0x8000000000008002, 0x8000000000000080, 0x000000000000800a, 0x800000008000000a,
    0x8000000080008081, 0x8000000000008080, 0x0000000080000001, 0x8000000080008008,
};
static const uint8_t rho[25] = {0,  1,  62, 28, 27, 36, 44, 6,  55, 20, 3,  10, 43,
                                25, 39, 41, 45, 15, 21, 8,  18, 2,  61, 56, 14};
/* The lane that moves to each place. Tables, since an unoptimised build would divide. */
static const uint8_t pi[25] = {0,  6,  12, 18, 24, 3,  9,  10, 16, 22, 1,  7, 13,
                               19, 20, 4,  5,  11, 17, 23, 2,  8,  14, 15, 21};
static const uint8_t mod5[25] = {0, 1, 2, 3, 4, 0, 1, 2, 3, 4, 0, 1, 2,
                                 3, 4, 0, 1, 2, 3, 4, 0, 1, 2, 3, 4};

#define ROTATE64(x, n) ((x) << ((n)&63) | (x) >> (-(n)&63))

/* The lane that each column's parity is lined up with, and the rotation that theta's effect on it
 * defers. Any values give the same result, if column 0 defers none; an exhaustive search found that
 * these leave the fewest rotations that need an instruction of their own: three a round. */
static const uint8_t parity_base[5] = {20, 21, 2, 18, 19};
static const uint8_t effect_turns[5] = {0, 27, 29, 8, 44};

INLINE unsigned effect_deferred(unsigned column)
{
    return DEFER_ROTATIONS ? effect_turns[column] : 0;
}

INLINE unsigned deferred(unsigned i)
{
    return DEFER_ROTATIONS ? rho[pi[i]] + effect_deferred(mod5[pi[i]]) : 0;
}

#ifdef VEC_HAS_WORDS
typedef vec_word keccak_word;
#define ROTATE(x, n) vec_rotate_word(x, (n)&63)
#define FROM_WORD(word) ((vec_word)(word))
#else
typedef uint64_t keccak_word;
#endif

#define LANE keccak_word
#define NAME(name) keccak_##name
#include "core/kernels/keccak_round.h"

/* A state on its way through the rounds, which go in pairs: there and back. */
struct keccak {
    keccak_word lanes[25], other[25];
};

INLINE void keccak_load(struct keccak *k, const uint64_t state[25])
{
    UNROLL
    for (unsigned i = 0; i < 25; i++)
        k->lanes[i] = (keccak_word)ROTATE64(state[i], -deferred(i));
}

INLINE void keccak_store(uint64_t state[25], const struct keccak *k)
{
    UNROLL
    for (unsigned i = 0; i < 25; i++)
        state[i] = ROTATE64((uint64_t)k->lanes[i], deferred(i));
}

INLINE void keccak_rounds(struct keccak *k, const uint64_t *constant, const uint64_t *end)
{
    UNROLL_ROUNDS
    for (; constant < end; constant += 2) {
        keccak_round(k->other, k->lanes, constant[0]);
        keccak_round(k->lanes, k->other, constant[1]);
    }
}

INLINE void permute_scalar(uint64_t state[25])
{
    struct keccak k;

    keccak_load(&k, state);
    keccak_permute(k.lanes);
    keccak_store(state, &k);
}
#endif

#endif
