/* The Keccak permutation (FIPS 202): on one state, and on independent states side by side. */
#ifndef NHKEX_CORE_KERNELS_KECCAK_H
#define NHKEX_CORE_KERNELS_KECCAK_H

#include "core/kernels/transpose.h"

#include <string.h>

#ifdef NH_XKCP
#include <libXKCP.a.headers/KeccakP-1600-SnP.h>

#undef KECCAK_LANES
#define KECCAK_LANES 1

/* The layout of its state is private, and differs between its builds. */
static void permute(uint64_t state[25])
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
/* A table, since an unoptimised build would divide. */
static const uint8_t mod5[17] = {0, 1, 2, 3, 4, 0, 1, 2, 3, 4, 0, 1, 2, 3, 4, 0, 1};

#define ROTATE64(x, n) ((x) << (n) | (x) >> ((64 - (n)) & 63))

#define LANE uint64_t
#define ROUND keccak_round
#include "core/kernels/keccak_round.h"

/* Rounds go in pairs, there and back. */
INLINE void keccak_rounds(uint64_t state[25], const uint64_t *constant, const uint64_t *end)
{
    uint64_t other[25];

    for (; constant < end; constant += 2) {
        keccak_round(other, state, constant[0]);
        keccak_round(state, other, constant[1]);
    }
}

static void permute(uint64_t state[25])
{
    keccak_rounds(state, iota, iota + 24);
}
#endif

#if KECCAK_LANES == 1
typedef uint64_t keccak_lanes;

INLINE void permute_lanes(uint64_t *out, size_t words, keccak_lanes state[25])
{
    permute(state);
    memcpy(out, state, 8 * words);
}
#else
typedef vec64 keccak_lanes;

#define LANE keccak_lanes
#define ROUND keccak_round_of_lanes
#include "core/kernels/keccak_round.h"

INLINE void permute_lanes(uint64_t *out, size_t words, keccak_lanes state[25])
{
    keccak_lanes other[25];

    for (unsigned round = 0; round < 24; round += 2) {
        keccak_round_of_lanes(other, state, iota[round]);
        keccak_round_of_lanes(state, other, iota[round + 1]);
    }
    UNROLL
    for (unsigned word = 0; word < 24; word += KECCAK_LANES) {
        vec rows[KECCAK_LANES];

        if (word >= words)
            break;
        UNROLL
        for (unsigned i = 0; i < KECCAK_LANES; i++)
            rows[i] = (vec)state[word + i];
        transpose(rows, 3);
        UNROLL
        for (unsigned i = 0; i < KECCAK_LANES; i++)
            vec_store(out + i * words + word, rows[i]);
    }
}
#endif

static void permute_each(uint64_t *out, size_t words, size_t rate, const uint8_t seed[32],
                         const uint64_t *suffixes, size_t count)
{
    uint64_t block[25] = {0};

    memcpy(block, seed, 32);
    block[(rate >> 3) - 1] = 1ULL << 63;
    for (size_t first = 0; first < count; first += KECCAK_LANES) {
        keccak_lanes state[25];

        UNROLL
        for (unsigned i = 0; i < 25; i++)
            state[i] = (keccak_lanes){0} + block[i];
        memcpy(&state[4], suffixes + first, sizeof(keccak_lanes));
        permute_lanes(out + first * words, words, state);
    }
}

#endif
