#include "core/sample.h"

#include "core/sponge.h"

#include <string.h>

enum {
    BLOCK_WORDS = NH_SHAKE128_RATE / 2,
    STREAM_ENTRIES = 64, /* of `a`, from each stream of NH_PARSE_BLOCKS */
    MAX_STREAMS = NH_MAX_N / STREAM_ENTRIES,
    TOR_COLUMNS = 16,
};

/* Words below the last multiple of q are uniform mod q. */
static unsigned word_limit(const struct nh_work *work)
{
    return work->scheme->parse == NH_PARSE_14_BIT ? work->ring->q : 65536U - work->ring->wrap.value;
}

static void keep_14_bits(uint8_t *words, size_t count)
{
    uint64_t *fours = (uint64_t *)words; /* they lie in the scratch */

    for (size_t i = 0; i < count >> 2; i++)
        fours[i] &= 0x3fff3fff3fff3fff;
}

/* Fills `out` from `count` words that are squeezed already, then from more of the sponge. */
static void fill(struct nh_work *work, uint16_t *out, size_t want, struct nh_sponge *sponge,
                 size_t count)
{
    uint8_t *words = nh_upper_scratch(work);
    size_t kept = 0;

    for (;; count = BLOCK_WORDS) {
        if (work->scheme->parse == NH_PARSE_14_BIT)
            keep_14_bits(words, count);
        kept += work->backend->keep_below(out + kept, want - kept, words, count, word_limit(work));
        if (kept >= want)
            return;
        nh_sponge_squeeze(sponge, words, NH_SHAKE128_RATE);
    }
}

static void start_stream(struct nh_work *work, struct nh_sponge *sponge, const uint8_t *index)
{
    nh_sponge_start(sponge, work->backend, NH_SHAKE128);
    nh_sponge_absorb(sponge, work->seed, NH_SEED_BYTES);
    if (index)
        nh_sponge_absorb(sponge, index, 1);
    nh_sponge_pad(sponge);
}

static void parse_blocks(struct nh_work *work)
{
    enum { STATE_WORDS = 24 };
    const size_t streams = work->ring->n >> 6;
    uint64_t suffixes[MAX_STREAMS];

    for (unsigned i = 0; i < MAX_STREAMS; i++)
        suffixes[i] = i | NH_SHAKE_SUFFIX << 8;
    work->backend->permute_each(work->scratch, STATE_WORDS, NH_SHAKE128_RATE, work->seed, suffixes,
                                streams);
    for (size_t i = 0; i < streams; i++) {
        const uint8_t *words = (const uint8_t *)(work->scratch + i * STATE_WORDS),
                      index = (uint8_t)i;
        uint16_t *out = work->a + i * STREAM_ENTRIES;

        if (work->backend->keep_below(out, STREAM_ENTRIES, words, BLOCK_WORDS, word_limit(work)) <
            STREAM_ENTRIES) {
            /* A few streams in 10^8 need a second block. */
            struct nh_sponge sponge;

            start_stream(work, &sponge, &index);
            fill(work, out, STREAM_ENTRIES, &sponge, 0);
        }
    }
}

/* Swaps the entries of two rows wherever the first row's is not below the limit. */
static inline void sink_rejects(uint8_t *words, size_t first, size_t second, unsigned limit)
{
    typedef uint16_t half_row __attribute__((vector_size(TOR_COLUMNS), may_alias));
    half_row *upper = (half_row *)words + 2 * first, *lower = (half_row *)words + 2 * second;

    for (size_t i = 0; i < 2; i++) {
        half_row swap = (upper[i] ^ lower[i]) & (half_row)(upper[i] >= (uint16_t)limit);

        upper[i] ^= swap;
        lower[i] ^= swap;
    }
}

/* Tor's Parse runs Batcher's odd-even merge sort down 16 columns of 84 words. */
static void parse_tor(struct nh_work *work, struct nh_sponge *sponge)
{
    const unsigned limit = word_limit(work);
    uint8_t *words = nh_upper_scratch(work);

    for (;; nh_sponge_squeeze(sponge, words, TOR_COLUMNS * NH_SHAKE128_RATE)) {
        for (size_t run = 1; run < BLOCK_WORDS; run *= 2)
            for (size_t gap = run; gap > 0; gap >>= 1)
                for (size_t i = 0; i + gap < BLOCK_WORDS; i++)
                    if ((i & gap) == (gap & (run - 1)) && (i ^ (i + gap)) < 2 * run)
                        sink_rejects(words, i, i + gap, limit);
        memcpy(work->a, words, sizeof(nh_poly));
        if (work->backend->all_below(work->a, NH_MAX_N, limit))
            return;
    }
}

static unsigned noise_k(const nhkex_scheme *s, unsigned tag)
{
    return tag == 0 ? s->ks : s->ke;
}

/* As many samples as one block of SHAKE-256 holds, as a power of two: at most 512 / k. */
static unsigned samples_per_stream(unsigned k)
{
    return 512U >> (31 - __builtin_clz(2 * k - 1));
}

/* NewHope takes the noise that it transforms as being in bit-reversed order. */
static bool is_mirrored(const nhkex_scheme *s, unsigned tag)
{
    return s->family != NH_COMPACT && tag < 2;
}

/* Samples that need reversing wait in work->secret. */
static void put_in_order(struct nh_work *work, unsigned tag, const uint16_t *samples)
{
    if (samples != work->noise[tag])
        work->ring->kernels->bit_reverse(work->ring, work->noise[tag], samples);
}

/* The streams of all the polynomials go together, to fill the lanes. */
static void noise_from_shake(struct nh_work *work, const uint8_t key[32], unsigned count)
{
    enum { STATE_WORDS = 16 };
    const nhkex_scheme *s = work->scheme;
    const uint64_t *bits = work->scratch;
    uint64_t suffixes[3 * MAX_STREAMS] = {0};
    size_t streams = 0;

    for (unsigned tag = 0; tag < count; tag++)
        for (unsigned i = 0; i * samples_per_stream(noise_k(s, tag)) < s->n; i++)
            suffixes[streams++] = tag | i << 8 | NH_SHAKE_SUFFIX << 16;
    work->backend->permute_each(work->scratch, STATE_WORDS, NH_SHAKE256_RATE, key, suffixes,
                                streams);
    for (unsigned tag = 0; tag < count; tag++) {
        unsigned k = noise_k(s, tag), samples = samples_per_stream(k);
        uint16_t *out = is_mirrored(s, tag) ? work->secret : work->noise[tag];

        for (size_t at = 0; at < s->n; at += samples, bits += STATE_WORDS)
            work->backend->binomial(out + at, (const uint8_t *)bits, samples, k);
        put_in_order(work, tag, out);
    }
}

static void noise_from_chacha(struct nh_work *work, const uint8_t key[32], unsigned count,
                              struct nh_rider *rider)
{
    const nhkex_scheme *s = work->scheme;
    uint8_t *keystream = (uint8_t *)work->scratch;

    for (unsigned tag = 0; tag < count; tag++) {
        /* With a sample in each word, the keystream can come reversed for nothing. */
        bool reversed = is_mirrored(s, tag) && s->ks == 16;
        uint16_t *out = is_mirrored(s, tag) && !reversed ? work->secret : work->noise[tag];

        work->backend->chacha(keystream, s->n * s->ks >> 2, key, tag, reversed, rider);
        work->backend->binomial(out, keystream, s->n, s->ks);
        put_in_order(work, tag, out);
    }
}

void nh_sample_noise(struct nh_work *work, const uint8_t key[32], unsigned count)
{
    if (work->scheme->parse == NH_PARSE_BLOCKS)
        noise_from_shake(work, key, count);
    else
        noise_from_chacha(work, key, count, &(struct nh_rider){0});
}

void nh_sample(struct nh_work *work, const uint8_t key[32], unsigned count)
{
    const nhkex_scheme *s = work->scheme;

    if (s->parse == NH_PARSE_BLOCKS) {
        parse_blocks(work);
        noise_from_shake(work, key, count);
        return;
    }
    /* About as many blocks as Parse needs: it keeps 15/16 of whole words, and 3/4 of short ones. */
    const size_t blocks = s->parse != NH_PARSE_WORDS ? 16 : s->n == 1024 ? 13 : 7;
    struct nh_sponge sponge;
    struct nh_rider rider = {sponge.state, nh_upper_scratch(work), blocks};

    start_stream(work, &sponge, NULL);
    noise_from_chacha(work, key, count, &rider);
    for (; rider.blocks > 0; nh_rider_deliver(&rider))
        work->backend->permute(sponge.state);
    if (s->parse == NH_PARSE_TOR)
        parse_tor(work, &sponge);
    else
        fill(work, work->a, s->n, &sponge, blocks * BLOCK_WORDS);
}

void nh_sample_dither(struct nh_work *work, const uint8_t key[32])
{
    uint8_t *keystream = (uint8_t *)work->scratch;

    work->backend->chacha(keystream, NH_KEY_BITS >> 3, key, 3ULL << 56, false,
                          &(struct nh_rider){0});
    work->backend->unpack(work->bits, keystream, NH_KEY_BITS, 1);
}
