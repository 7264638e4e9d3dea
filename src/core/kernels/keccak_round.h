/* Keccak-f[1600] on lanes of type LANE: whole as NAME(permute), and each round in six NAME(part)s.
 * Included once for each type. Between rounds, lane i still lacks a rotation by deferred(i). */

/* A type that is not made of uint64_t comes with its own form of these two. */
#ifndef ROTATE
#define ROTATE(x, n) ROTATE64(x, n)
#define FROM_WORD(word) (word)
#endif

/* What theta adds to column x, lacking a rotation by effect_deferred(x). */
INLINE void NAME(theta)(LANE effect[5], const LANE *in)
{
    LANE parity[5];

    UNROLL
    for (unsigned x = 0; x < 5; x++) {
        const unsigned base = DEFER_ROTATIONS ? parity_base[x] : x;

        parity[x] = in[base];
        UNROLL
        for (unsigned i = x; i < 25; i += 5)
            if (i != base)
                parity[x] ^= ROTATE(in[i], deferred(i) - deferred(base));
    }
    UNROLL
    for (unsigned x = 0; x < 5; x++) {
        unsigned left = mod5[x + 4], right = mod5[x + 1], turn = deferred(parity_base[left]);
        LANE sum = parity[left] ^ ROTATE(parity[right], deferred(parity_base[right]) + 1 - turn);

        effect[x] = ROTATE(sum, turn - effect_deferred(x));
    }
}

/* Chi for lane x of the row that starts at lane `first`. */
INLINE LANE NAME(chi)(const LANE row[5], unsigned first, unsigned x)
{
    const unsigned y = mod5[x + 1], z = mod5[x + 2];
    const unsigned dx = deferred(first + x), dy = deferred(first + y), dz = deferred(first + z);

    /* GCC 12 merges a complement only with a short right rotation. De Morgan turns it around. */
    if (dy != dz && ((dy - dz) & 63) < 32)
        return row[x] ^ ~ROTATE(row[y] | ~ROTATE(row[z], dz - dy), dy - dx);
    return row[x] ^ ROTATE(~ROTATE(row[y], dy - dz) & row[z], dz - dx);
}

/* Theta's effect, rho and pi for the five lanes that move to row y. */
INLINE void NAME(gather)(LANE row[5], const LANE *in, const LANE effect[5], unsigned y)
{
    UNROLL
    for (unsigned x = 0; x < 5; x++) {
        unsigned from = pi[5 * y + x], column = from - 5 * x;
        LANE lane = ROTATE(in[from], deferred(from) - effect_deferred(column)) ^ effect[column];

        row[x] = DEFER_ROTATIONS ? lane : ROTATE(lane, rho[from]);
    }
}

INLINE void NAME(mix)(LANE *out, const LANE row[5], uint64_t constant, unsigned y)
{
    UNROLL
    for (unsigned x = 0; x < 5; x++)
        out[5 * y + x] = NAME(chi)(row, 5 * y, x) ^ FROM_WORD(y + x == 0 ? constant : 0);
}

/* A round in pieces, to mix with other work. Part 0 finds theta's effect; part y + 1 makes row y.
 */
INLINE void NAME(part)(LANE *out, const LANE *in, LANE effect[5], uint64_t constant, unsigned part)
{
    LANE row[5];

    if (part == 0) {
        NAME(theta)(effect, in);
    } else {
        NAME(gather)(row, in, effect, part - 1);
        NAME(mix)(out, row, constant, part - 1);
    }
}

INLINE void NAME(round)(LANE *out, const LANE *in, uint64_t constant)
{
    /* With 32 vector registers, gathering a row ahead hides some latency. */
    const unsigned ahead = KECCAK_LANES == 8 && sizeof(LANE) > 8;
    LANE effect[5], rows[5][5];

    NAME(theta)(effect, in);
    UNROLL
    for (unsigned y = 0; y < 5 + ahead; y++) {
        if (y < 5)
            NAME(gather)(rows[y], in, effect, y);
        if (y >= ahead)
            NAME(mix)(out, rows[y - ahead], constant, y - ahead);
    }
}

INLINE void NAME(permute)(LANE state[25])
{
    LANE other[25];

    UNROLL_ROUNDS
    for (unsigned round = 0; round < 24; round += 2) {
        NAME(round)(other, state, iota[round]);
        NAME(round)(state, other, iota[round + 1]);
    }
}

#undef NAME
#undef LANE
#undef ROTATE
#undef FROM_WORD
