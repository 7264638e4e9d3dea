/* The kernels that every backend provides. Each fills this table from the one source in kernels/,
 * compiled over its own vec.h, and all give the same bytes.
 *
 * A polynomial is n 16-bit words, signed unless said otherwise; ring.h gives their order. Counts
 * are multiples of 64 unless said otherwise. No output overlaps an input unless it says "in place".
 */
#ifndef NHKEX_CORE_KERNELS_H
#define NHKEX_CORE_KERNELS_H

#include "core/backend.h"
#include "core/ring.h"

#include <string.h>

enum {
    NH_SHAKE128_RATE = 168,
    NH_SHAKE256_RATE = 136,
    NH_SHA3_512_RATE = 72,
    NH_MOST_KECCAK_LANES = 8,
    NH_TIERS = 3,
    NH_SMALL_Q = 7681, /* up to here, 4q fits a lane */
    NH_MODULE_Q = 3329,
    NH_MODULE_STRIDE = NH_MODULE_N + 32, /* a sampled polynomial and its slack */
    NH_SLACK = 64, /* bytes that a kernel may touch past the end, where it says "slack" */
};

/* The state words that permute_each gives for a stream: all of a SHAKE-128 block and some more, or
 * 128 bytes of a SHAKE-256 block. */
static inline size_t nh_stream_words(size_t rate)
{
    return rate == NH_SHAKE128_RATE ? 24 : 16;
}

/* A SHAKE-128 stream that "rides along" with ChaCha20: the kernel squeezes some of its blocks on
 * the way. Keccak then runs in the scalar units while ChaCha20 uses the vector units. */
struct nh_rider {
    uint64_t *state;
    uint8_t *out;
    size_t blocks;
};

/* After each permutation of the rider's state. */
static inline void nh_rider_deliver(struct nh_rider *rider)
{
    memcpy(rider->out, rider->state, NH_SHAKE128_RATE);
    rider->out += NH_SHAKE128_RATE;
    rider->blocks--;
}

struct nh_backend {
    const char *name;
    unsigned log_lanes; /* a vector holds 2^log_lanes coefficients */
    unsigned keccak_lanes;
    uint8_t tier;       /* 0 for portable; each backend of an architecture has its own */
    bool packs_exactly; /* pack and unpack touch nothing past their fields */
    const struct nh_backend *narrower; /* transforms the rings that are too small for these lanes */

    void (*permute)(uint64_t state[25]);
    /* Permutes, and then absorbs and permutes each whole block of 136 bytes in `in`. Returns how
     * many bytes that took. */
    size_t (*absorb)(uint64_t state[25], const uint8_t *in, size_t size);
    /* 2 to keccak_lanes different states, side by side. NULL if there is one lane. */
    void (*permute_many)(uint64_t *const states[], size_t count);
    /* For each label, the nh_stream_words after one permutation of seed | label, padded for `rate`.
     * Reads and writes up to a multiple of keccak_lanes streams. */
    void (*permute_each)(uint64_t *out, size_t rate, const uint8_t seed[32], const uint64_t *labels,
                         size_t count);
    /* The same for keccak_lanes - 1 streams, while it also permutes `state`. NULL likewise. */
    void (*permute_beside)(uint64_t state[25], uint64_t *out, size_t rate, const uint8_t seed[32],
                           const uint64_t *labels);
    /* The keystream from block 0, up to a multiple of 1024 bytes. It may also squeeze some of the
     * rider's blocks. `reversed` is for 4096 bytes, and gives the 32-bit words in bit-reversed
     * order. */
    void (*chacha)(uint8_t *out, size_t bytes, const uint8_t key[32], uint64_t nonce, bool reversed,
                   struct nh_rider *rider);

    /* Copies the words that are below `limit`, of any count; it may stop once it has `want`.
     * Returns how many. Variable time. `words` needs slack, and `out` room for all and slack. */
    size_t (*keep_below)(uint16_t *out, size_t want, const uint8_t *words, size_t count,
                         unsigned limit);
    /* Adds the 12-bit fields of a SHAKE-128 state's block that are below 3329 to the `kept` words
     * of `out`, until it has 256. Returns the new count. Variable time. `out` needs slack. */
    size_t (*keep_12_bits)(uint16_t *out, size_t kept, const uint8_t state[200]);
    bool (*all_below)(const uint16_t *words, size_t count, unsigned limit); /* unsigned */
    /* Centred binomial samples from 2k bits each; k <= 6, or 8, 12, 16 or 24. `bits` needs slack.
     * If k <= 6, each further `per_stream` samples start 128 bytes further on. */
    void (*binomial)(uint16_t *out, const uint8_t *bits, size_t count, unsigned k,
                     size_t per_stream);

    /* For n = 512 and 1024. Call the transforms and bit_reverse through ring->kernels. */

    /* In: |x| <= 24. Out: any, and |x| < 2^15 - q if q is small. */
    void (*forward)(const struct nh_ring *ring, uint16_t *out, const uint16_t *in);
    /* In: |x| < q, and destroyed. Out: |x| < q. */
    void (*inverse)(const struct nh_ring *ring, uint16_t *out, uint16_t *in);
    /* In: any unsigned a; s as from `forward`, or from fields as wide as q. Out: |x| < q. It needs
     * nh_product_scratch bytes. */
    void (*multiply)(const struct nh_ring *ring, uint16_t *out, const uint16_t *a,
                     const uint16_t *s, void *scratch);
    /* Moves each entry to the position whose number has the bits reversed. */
    void (*bit_reverse)(const struct nh_ring *ring, uint16_t *out, const uint16_t *in);
    /* In place: (x + addend) mod q, in [0, q). In: x as from `forward`; |addend| < q, or NULL. */
    void (*normalize)(const struct nh_ring *ring, uint16_t *x, const uint16_t *addend);

    /* For ML-KEM: n = 256, and transformed polynomials are in the standard's order. */

    /* In place. In: |x| < q. Out: |x| < 6q, and from the inverse |x| < q. */
    void (*module_forward)(const struct nh_ring *ring, uint16_t *x);
    void (*module_inverse)(const struct nh_ring *ring, uint16_t *x);
    /* Any signed s becomes 2n words that inner_product can multiply by. */
    void (*prepare_factor)(const struct nh_ring *ring, uint16_t *factor, const uint16_t *s);
    /* The sum of `rank` products. In: 0 <= a < 2^12, NH_MODULE_STRIDE apart. Out: |x| < q. */
    void (*inner_product)(const struct nh_ring *ring, uint16_t *out, const uint16_t *a,
                          const uint16_t *factors, size_t rank);
    /* In place: between [0, q) and fields of 1 to 11 bits, rounding to nearest. */
    void (*compress)(const struct nh_ring *ring, uint16_t *x, unsigned width);
    void (*decompress)(const struct nh_ring *ring, uint16_t *x, unsigned width);

    /* Fields of 1 to 14 bits, low bit first. May touch 16 bytes past the packed ones. */
    void (*pack)(uint8_t *out, const uint16_t *in, size_t count, unsigned width);
    void (*unpack)(uint16_t *out, const uint8_t *in, size_t count, unsigned width);

    /* Key bit i is carried by entries i, i + 256 and so on of v, each in [0, q). Bits are one a
     * word. */

    /* `bits` comes in as the dither, and goes out as the key bits that `rec` would find. */
    void (*help_rec)(const struct nh_ring *ring, uint16_t *hints, const uint16_t *v,
                     uint16_t *bits);
    void (*rec)(const struct nh_ring *ring, uint16_t *bits, const uint16_t *v,
                const uint16_t *hints);
    /* Adds (q - 1) / 2 to the entries of each bit that is 1, and compresses to 2^log_t levels. */
    void (*encode)(const struct nh_ring *ring, uint16_t *levels, const uint16_t *v,
                   const uint16_t *bits, unsigned log_t);
    /* A bit is 1 if its entries of v - decompress(levels), or of the opposite if `negate`, are in
     * all less than `threshold` away from q / 2. */
    void (*decode)(const struct nh_ring *ring, uint16_t *bits, const uint16_t *v,
                   const uint16_t *levels, unsigned log_t, unsigned threshold, bool negate);
};

/* Five rows for each term of a block. A row has up to a vector of blocks. */
static inline size_t nh_product_scratch(const struct nh_backend *backend,
                                        const struct nh_ring *ring)
{
    const unsigned log_row = ring->levels < backend->log_lanes ? ring->levels : backend->log_lanes;

    return ring->block_size > 4 ? (size_t)10 * ring->block_size << log_row : 0;
}

extern const struct nh_backend nh_portable, nh_avx2, nh_avx512, nh_neon;

#endif
