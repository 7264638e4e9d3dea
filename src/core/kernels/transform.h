/* The number-theoretic transform and its inverse, for every ring. ring.h has the layout. */
#ifndef NHKEX_CORE_KERNELS_TRANSFORM_H
#define NHKEX_CORE_KERNELS_TRANSFORM_H

#include "core/kernels/modular.h"
#include "core/kernels/transpose.h"

/* A run of layers over 2^layers rows in registers. */
struct group {
    vec *rows;
    unsigned layers;
    bool mirrored; /* the rows are in bit-reversed order */
    const uint16_t *twiddles;
    size_t node; /* of the first layer's twiddle */
    struct modulus modulus;
};

/* Butterfly i of a layer: its two rows, and its twiddle. */
struct butterfly {
    vec *low, *high;
    struct factor twiddle;
};

INLINE struct butterfly butterfly_at(struct group g, unsigned layer, unsigned i)
{
    unsigned shift = g.layers - 1 - layer, block = i >> shift;
    unsigned low = i + (block << shift), high = low + (1U << shift);

    return (struct butterfly){&g.rows[g.mirrored ? nh_reverse(low, g.layers) : low],
                              &g.rows[g.mirrored ? nh_reverse(high, g.layers) : high],
                              factor_at(g.twiddles, (g.node << layer) + block)};
}

/* A layer takes a bound B to B + q/2 + B q / 2^16. For q = 12289, noise goes from 24 to 6173,
 * 13475, 22146 and 32443 in four layers. From any value, reducing the low inputs gives
 * 9560 + q = 21849, and a second layer 32091. So every other layer from `lazy` on reduces. */
INLINE void forward_layers(struct group g, unsigned lazy)
{
    UNROLL
    for (unsigned layer = 0; layer < g.layers; layer++) {
        UNROLL
        for (unsigned i = 0; i < 1U << (g.layers - 1); i++) {
            struct butterfly b = butterfly_at(g, layer, i);
            vec low = layer >= lazy && !(layer & 1) ? reduce(*b.low, g.modulus) : *b.low;
            vec product = multiply_by(*b.high, b.twiddle, g.modulus.q);

            check_sum(low, product);
            *b.low = low + product;
            *b.high = low - product;
        }
    }
}

/* Every layer keeps |x| < q. With a `scale`, the layer that comes last applies it. */
INLINE void inverse_layers(struct group g, const struct factor *scale)
{
    UNROLL
    for (unsigned done = 0; done < g.layers; done++) {
        unsigned layer = g.layers - 1 - done;

        UNROLL
        for (unsigned i = 0; i < 1U << (g.layers - 1); i++) {
            struct butterfly b = butterfly_at(g, layer, i);
            vec sum = *b.low + *b.high, difference = *b.low - *b.high;

            check_sum(*b.low, *b.high);
            *b.low = scale && layer == 0 ? multiply_by(sum, *scale, g.modulus.q)
                                         : reduce(sum, g.modulus);
            *b.high = multiply_by(difference, b.twiddle, g.modulus.q);
        }
    }
}

/* A tile is LANES rows. In lane order they are neighbours, before any mirroring; in coefficient
 * order they are n / LANES apart. */
INLINE size_t tile_count(const struct nh_ring *ring)
{
    return ring->n >> 2 * LOG_LANES;
}

INLINE void load_lane_order(vec *rows, const struct nh_ring *ring, const uint16_t *in, size_t tile)
{
    in += ring->row_at[tile * LANES];
    UNROLL
    for (unsigned i = 0; i < LANES; i++)
        rows[i] = vec_load(in + ring->row_at[i]);
    transpose(rows, 1);
}

INLINE void store_lane_order(uint16_t *out, const struct nh_ring *ring, vec *rows, size_t tile)
{
    out += ring->row_at[tile * LANES];
    transpose(rows, 1);
    UNROLL
    for (unsigned i = 0; i < LANES; i++)
        vec_store(out + ring->row_at[i], rows[i]);
}

INLINE void load_spread(vec *rows, const struct nh_ring *ring, const uint16_t *in, size_t tile)
{
    UNROLL
    for (unsigned i = 0; i < LANES; i++)
        rows[i] = vec_load(in + tile * LANES + i * (size_t)(ring->n >> LOG_LANES));
}

INLINE void store_spread(uint16_t *out, const struct nh_ring *ring, const vec *rows, size_t tile,
                         bool mirrored)
{
    UNROLL
    for (unsigned i = 0; i < LANES; i++)
        vec_store(out + tile * LANES + i * (size_t)(ring->n >> LOG_LANES),
                  rows[mirrored ? nh_reverse(i, LOG_LANES) : i]);
}

INLINE void forward_head(const struct nh_ring *restrict ring, uint16_t *restrict out,
                         const uint16_t *restrict in, bool mirrored)
{
    vec rows[LANES];
    struct group g = {rows, LOG_LANES, mirrored, ring->forward.head, 1, modulus_of(ring)};

    for (size_t tile = 0; tile < tile_count(ring); tile++) {
        if (mirrored)
            load_lane_order(rows, ring, in, tile);
        else
            load_spread(rows, ring, in, tile);
        forward_layers(g, 4);
        store_lane_order(out, ring, rows, tile);
    }
}

INLINE void inverse_head(const struct nh_ring *restrict ring, uint16_t *restrict out,
                         const uint16_t *restrict in, bool mirrored)
{
    vec rows[LANES];
    struct group g = {rows, LOG_LANES, mirrored, ring->inverse.head, 1, modulus_of(ring)};
    struct factor scale = factor_of(ring->scale);

    for (size_t tile = 0; tile < tile_count(ring); tile++) {
        load_lane_order(rows, ring, in, tile);
        inverse_layers(g, &scale);
        store_spread(out, ring, rows, tile, mirrored);
    }
}

/* `layers` layers of the tail, from `depth` on, in place. */
INLINE void tail_pass(const struct nh_ring *restrict ring, uint16_t *restrict x, unsigned depth,
                      unsigned layers, bool backward)
{
    const unsigned log_block = ring->log_n - LOG_LANES - depth, log_gap = log_block - layers;
    const uint16_t *twiddles = backward ? ring->inverse.tail : ring->forward.tail;
    vec rows[1 << MERGED_LAYERS];
    size_t offsets[1 << MERGED_LAYERS];
    struct group g = {rows, layers, false, twiddles, 0, modulus_of(ring)};

    UNROLL
    for (unsigned i = 0; i < 1U << layers; i++)
        offsets[i] = i ? ring->row_at[i << log_gap] : 0;
    for (size_t block = 0; block < (size_t)1 << depth; block++) {
        const uint16_t *first = ring->row_at + (block << log_block);

        g.node = ((size_t)1 << depth) + block;
        for (size_t row = 0; row < (size_t)1 << log_gap; row++) {
            uint16_t *base = x + first[row];

            UNROLL
            for (unsigned i = 0; i < 1U << layers; i++)
                rows[i] = vec_load(base + offsets[i]);
            if (backward)
                inverse_layers(g, NULL);
            else
                forward_layers(g, 0);
            UNROLL
            for (unsigned i = 0; i < 1U << layers; i++)
                vec_store(base + offsets[i], rows[i]);
        }
    }
}

INLINE void tail(const struct nh_ring *ring, uint16_t *x, bool backward)
{
    const unsigned total = ring->levels - LOG_LANES;

    for (unsigned done = 0, layers; done < total; done += layers) {
        layers = total - done < MERGED_LAYERS ? total - done : MERGED_LAYERS;
        /* One copy of the pass for each number of layers. */
        UNROLL
        for (unsigned fixed = 1; fixed <= MERGED_LAYERS; fixed++)
            if (layers == fixed)
                tail_pass(ring, x, backward ? total - done - fixed : done, fixed, backward);
    }
}

static void forward(const struct nh_ring *ring, uint16_t *out, const uint16_t *in)
{
    if (ring->mirrored)
        forward_head(ring, out, in, true);
    else
        forward_head(ring, out, in, false);
    tail(ring, out, false);
}

static void inverse(const struct nh_ring *ring, uint16_t *out, uint16_t *in)
{
    tail(ring, in, true);
    if (ring->mirrored)
        inverse_head(ring, out, in, true);
    else
        inverse_head(ring, out, in, false);
}

static void to_wire(const struct nh_ring *restrict ring, uint16_t *restrict out,
                    const uint16_t *restrict in)
{
    for (size_t tile = 0; tile < tile_count(ring); tile++) {
        vec rows[LANES];

        load_lane_order(rows, ring, in, tile);
        store_spread(out, ring, rows, tile, false);
    }
}

static void from_wire(const struct nh_ring *restrict ring, uint16_t *restrict out,
                      const uint16_t *restrict in)
{
    for (size_t tile = 0; tile < tile_count(ring); tile++) {
        vec rows[LANES];

        load_spread(rows, ring, in, tile);
        store_lane_order(out, ring, rows, tile);
    }
}

#endif
