/* One round of Keccak-f[1600] as ROUND, on lanes of type LANE. Included once for each type. */

INLINE void ROUND(LANE *restrict out, const LANE *restrict in, uint64_t constant)
{
    LANE parity[5], effect[5];

    UNROLL
    for (unsigned x = 0; x < 5; x++)
        parity[x] = in[x] ^ in[x + 5] ^ in[x + 10] ^ in[x + 15] ^ in[x + 20];
    UNROLL
    for (unsigned x = 0; x < 5; x++)
        effect[x] = parity[mod5[x + 4]] ^ ROTATE64(parity[mod5[x + 1]], 1);

    /* Row by row, so that only five moved lanes are live at a time. */
    UNROLL
    for (unsigned y = 0; y < 5; y++) {
        LANE row[5];

        UNROLL
        for (unsigned x = 0; x < 5; x++) {
            unsigned column = mod5[x + 3 * y], from = column + 5 * x;
            LANE lane = in[from] ^ effect[column];

            row[x] = ROTATE64(lane, rho[from]);
        }
        UNROLL
        for (unsigned x = 0; x < 5; x++)
            out[x + 5 * y] = row[x] ^ (~row[mod5[x + 1]] & row[mod5[x + 2]]);
    }
    out[0] ^= constant;
}

#undef ROUND
#undef LANE
