#include "core/ring.h"

#include "core/kernels.h"

#include <pthread.h>
#include <stdatomic.h>

/* x / q for x < 2^31: the estimate is at most one too small. */
static uint32_t quotient(const struct nh_ring *ring, uint32_t x)
{
    uint32_t estimate = (uint32_t)((uint64_t)x * ring->reciprocal >> 32);
    return estimate + (x - estimate * ring->q >= ring->q);
}

static uint16_t residue(const struct nh_ring *ring, uint32_t x)
{
    return (uint16_t)(x - quotient(ring, x) * ring->q);
}

static struct nh_factor factor(const struct nh_ring *ring, uint32_t x)
{
    uint32_t value = residue(ring, x);
    uint32_t ratio = quotient(ring, (value << 15) + (ring->q >> 1));
    return (struct nh_factor){(uint16_t)value, (uint16_t)ratio};
}

static void set_constants(struct nh_ring *ring, const nhkex_scheme *s)
{
    ring->n = s->n;
    ring->log_n = (unsigned)__builtin_ctz(s->n);
    ring->levels = s->levels;
    ring->mirrored = s->family != NH_COMPACT;
    ring->q = (uint16_t)s->q;
    ring->reciprocal = s->reciprocal;
    ring->one = factor(ring, 1);
    ring->wrap = factor(ring, 1 << 16);
    /* q = 1 mod 2^levels, so 2^levels * (q - (q - 1) / 2^levels) = 1 mod q. */
    ring->scale = factor(ring, s->q - (s->q >> s->levels));

    /* Newton's iteration doubles the number of right bits, from 3. */
    uint32_t inverse = s->q;
    for (int step = 0; step < 3; step++)
        inverse *= 2 - s->q * inverse;
    ring->q_inverse = (uint16_t)inverse;
}

/* The odd e for which node `index` of a level has the root zeta^(e * 2^(levels - level)). */
static unsigned odd_exponent(unsigned level, unsigned index)
{
    return 2 * nh_reverse(index, level) + 1;
}

static void put(const struct nh_ring *ring, uint16_t *table, unsigned entry, unsigned lane,
                uint32_t value)
{
    unsigned lanes = 1U << ring->kernels->log_lanes;
    struct nh_factor f = factor(ring, value);

    table[2 * entry * lanes + lane] = f.value;
    table[(2 * entry + 1) * lanes + lane] = f.ratio;
}

/* Fills one lane of both directions' tables. `power` lists the powers of zeta. */
static void set_lane(struct nh_ring *ring, unsigned lane, const uint16_t *power)
{
    unsigned log_lanes = ring->kernels->log_lanes, order = 2U << ring->levels;
    unsigned top = ring->mirrored ? nh_reverse(lane, log_lanes) : lane;

    for (unsigned level = 0; level < ring->levels; level++) {
        bool head = level < log_lanes;
        unsigned depth = head ? level : level - log_lanes;
        uint32_t scale = level == 0 ? ring->scale.value : 1;

        for (unsigned i = 0; i < 1U << depth; i++) {
            unsigned index = head ? i : (top << depth) + i, entry = (1U << depth) + i;
            unsigned e = odd_exponent(level, index) << (ring->levels - 1 - level);

            put(ring, head ? ring->forward.head : ring->forward.tail, entry, lane, power[e]);
            put(ring, head ? ring->inverse.head : ring->inverse.tail, entry, lane,
                power[order - e] * scale);
        }
    }
    unsigned depth = ring->levels - log_lanes;
    for (unsigned i = 0; ring->levels < ring->log_n && i < 1U << depth; i++)
        put(ring, ring->roots, i, lane, power[odd_exponent(ring->levels, (top << depth) + i)]);
}

static void build(struct nh_ring *ring, const struct nh_backend *kernels, const nhkex_scheme *s)
{
    uint16_t power[2 * NH_MAX_N] = {1};

    ring->kernels = kernels;
    set_constants(ring, s);
    for (unsigned e = 1; e < 2U << s->levels; e++)
        power[e] = residue(ring, power[e - 1] * s->zeta);
    for (unsigned lane = 0; lane < 1U << kernels->log_lanes; lane++)
        set_lane(ring, lane, power);

    unsigned log_rows = ring->log_n - kernels->log_lanes;
    for (unsigned row = 0; row < 1U << log_rows; row++) {
        unsigned place = ring->mirrored ? nh_reverse(row, log_rows) : row;
        ring->row_at[row] = (uint16_t)(place << kernels->log_lanes);
    }
}

const struct nh_ring *nh_ring_for(const struct nh_backend *backend, const nhkex_scheme *s)
{
    /* For 8, 16 and 32 lanes. Only the pages of the rings in use are ever touched. */
    static struct nh_ring rings[NH_MAX_SCHEME_ID + 1][3];
    static atomic_bool ready[NH_MAX_SCHEME_ID + 1][3];
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

    /* The head needs a square tile of lanes by lanes, and a level for each bit of the lane. */
    while (s->n < 1U << 2 * backend->log_lanes || s->levels < backend->log_lanes)
        backend = backend->narrower;

    struct nh_ring *ring = &rings[s->id][backend->log_lanes - 3];
    atomic_bool *built = &ready[s->id][backend->log_lanes - 3];

    if (!atomic_load_explicit(built, memory_order_acquire)) {
        pthread_mutex_lock(&lock);
        if (!atomic_load_explicit(built, memory_order_relaxed))
            build(ring, backend, s);
        atomic_store_explicit(built, true, memory_order_release);
        pthread_mutex_unlock(&lock);
    }
    return ring;
}
