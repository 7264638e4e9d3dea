/* A round of Keccak-f[1600] on lanes of type LANE, as NAME(round), and in six parts as NAME(part).
 * Included once for each type. Between rounds, lane i still lacks a rotation by deferred(i). */

/* Part 0 sets theta's effect on each column. Part y + 1 makes row y of the result. */
INLINE void NAME(part)(LANE *out, const LANE *in, LANE effect[5], uint64_t constant, unsigned part)
{
    const unsigned first = 5 * (part - 1);
    LANE row[5];

    if (part == 0) {
        UNROLL
        for (unsigned x = 0; x < 5; x++) {
            row[x] = in[x];
            UNROLL
            for (unsigned i = x + 5; i < 25; i += 5)
                row[x] ^= ROTATE64(in[i], deferred(i) - deferred(x));
        }
        UNROLL
        for (unsigned x = 0; x < 5; x++) {
            unsigned left = mod5[x + 4], right = mod5[x + 1];

            effect[x] = ROTATE64(row[left], deferred(left)) ^ ROTATE64(row[right], deferred(right) + 1);
        }
        return;
    }
    UNROLL
    for (unsigned x = 0; x < 5; x++) {
        unsigned from = pi[first + x];
        LANE lane = ROTATE64(in[from], deferred(from)) ^ effect[from - 5 * x];

        row[x] = ROTATE64(lane, rho[from] - deferred(first + x));
    }
    UNROLL
    for (unsigned x = 0; x < 5; x++) {
        unsigned next = mod5[x + 1], after = mod5[x + 2];
        LANE chi = ~ROTATE64(row[next], deferred(first + next) - deferred(first + after)) & row[after];

        out[first + x] = row[x] ^ ROTATE64(chi, deferred(first + after) - deferred(first + x)) ^
                         (first + x == 0 ? constant : 0);
    }
}

INLINE void NAME(round)(LANE *out, const LANE *in, uint64_t constant)
{
    LANE effect[5];

    UNROLL
    for (unsigned part = 0; part < 6; part++)
        NAME(part)(out, in, effect, constant, part);
}

#undef NAME
#undef LANE
