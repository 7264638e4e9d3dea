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
    ring->levels = s->levels;
    ring->block_size = s->n >> s->levels;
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

static void put(const struct nh_ring *ring, uint16_t *table, unsigned place, struct nh_factor f)
{
    unsigned lanes = 1U << ring->kernels->log_lanes, at = 2 * place - (place & (lanes - 1));

    table[at] = f.value;
    table[at + lanes] = f.ratio;
}

static void put_twiddle(const struct nh_ring *ring, struct nh_twiddles *table, unsigned place,
                        uint32_t value)
{
    unsigned lanes = 1U << ring->kernels->log_lanes;
    struct nh_factor f = factor(ring, value);

    if (place >= lanes) {
        put(ring, table->tail, place, f);
        return;
    }
    for (unsigned lane = 0; lane < lanes; lane++)
        put(ring, table->head, place * lanes + lane, f);
}

static void put_root(struct nh_ring *ring, unsigned place, uint32_t value)
{
    const struct nh_factor f = factor(ring, value);

    ring->roots.value[place] = f.value;
    ring->roots.ratio[place] = f.ratio;
}

/* The twiddle of a level's block e, in which e is counted as ring.h does. */
static uint32_t twiddle(const struct nh_ring *ring, const uint16_t *power, unsigned level,
                        unsigned e, bool inverse)
{
    const unsigned exponent = (2 * e + 1) << (ring->levels - 1 - level);

    if (!inverse)
        return power[exponent];
    return power[(2U << ring->levels) - exponent] * (level == 0 ? ring->scale.value : 1U);
}

static void build_ring_tables(struct nh_ring *ring, const uint16_t *power)
{
    for (unsigned level = 0; level < ring->levels; level++) {
        for (unsigned e = 0, place = 1U << level; e < 1U << level; e++, place++) {
            put_twiddle(ring, &ring->forward, place, twiddle(ring, power, level, e, false));
            put_twiddle(ring, &ring->inverse, place, twiddle(ring, power, level, e, true));
        }
    }
    for (unsigned e = 0; ring->block_size > 1 && e < 1U << ring->levels; e++)
        put_root(ring, e, power[2 * e + 1]);
    for (unsigned i = 0; i < ring->block_size; i++)
        ring->term_at[i] =
            (uint16_t)(nh_reverse(i, (unsigned)__builtin_ctz(ring->block_size)) << ring->levels);
}

/* The block, in the standard's order, to which a lane of a level's butterfly belongs. Each zip of
 * kernels/module_transform.h moves one more bit of its number into the lane's number: first into
 * the part that counts groups of 8 lanes, and then into the part that counts pairs in a group. */
static unsigned module_block(unsigned log_lanes, unsigned level, unsigned butterfly, unsigned lane)
{
    const unsigned outer_levels = 8 - log_lanes, group_bits = log_lanes - 3;

    if (level < outer_levels)
        return butterfly >> (outer_levels - 1 - level);

    const unsigned zips = level - outer_levels + 1;
    const unsigned in_group = zips > group_bits ? zips - group_bits : 0;
    const unsigned moved = (lane >> 3) << in_group | (lane >> 1 & ((1U << in_group) - 1));

    return butterfly << zips | (moved & ((1U << zips) - 1));
}

static void build_module_tables(struct nh_ring *ring, const uint16_t *power)
{
    const unsigned log_lanes = ring->kernels->log_lanes, half = NH_MODULE_N / 2;

    for (unsigned level = 0; level < ring->levels; level++) {
        for (unsigned i = 0, place = level * half; i < half; i++, place++) {
            unsigned block =
                module_block(log_lanes, level, i >> log_lanes, i & ((1U << log_lanes) - 1));
            unsigned e = nh_reverse(block, level);

            put(ring, ring->forward.tail, place,
                factor(ring, twiddle(ring, power, level, e, false)));
            put(ring, ring->inverse.tail, place,
                factor(ring, twiddle(ring, power, level, e, true)));
        }
    }
    for (unsigned i = 0; i < half; i++) {
        put_root(ring, 2 * i, ring->wrap.value);
        put_root(ring, 2 * i + 1,
                 (uint32_t)ring->wrap.value * power[2 * nh_reverse(i, ring->levels) + 1]);
    }
}

static void build(struct nh_ring *ring, const struct nh_backend *kernels, const nhkex_scheme *s)
{
    uint16_t power[2 * NH_MAX_N] = {1}; /* of zeta */

    ring->kernels = kernels;
    set_constants(ring, s);
    for (unsigned e = 1; e < 2U << s->levels; e++)
        power[e] = residue(ring, power[e - 1] * s->zeta);
    if (s->rank > 1)
        build_module_tables(ring, power);
    else
        build_ring_tables(ring, power);
}

static pthread_mutex_t building = PTHREAD_MUTEX_INITIALIZER;

static void lock(void)
{
    pthread_mutex_lock(&building);
}

static void unlock(void)
{
    pthread_mutex_unlock(&building);
}

/* A fork waits for the ring that is being built, or the child would find the lock held for ever. */
__attribute__((constructor)) static void guard_forks(void)
{
    pthread_atfork(lock, unlock, unlock);
}

const struct nh_ring *nh_ring_for(const struct nh_backend *backend, const nhkex_scheme *s)
{
    /* Only the pages of the rings in use are ever touched. */
    static struct nh_ring rings[NH_MAX_SCHEME_ID + 1][NH_TIERS];
    static atomic_bool ready[NH_MAX_SCHEME_ID + 1][NH_TIERS];

    /* A ring's transform needs a square of lanes by lanes, and a level for each bit of a lane. */
    while (s->rank == 1 && (s->n < 1U << 2 * backend->log_lanes || s->levels < backend->log_lanes))
        backend = backend->narrower;

    struct nh_ring *ring = &rings[s->id][backend->tier];
    atomic_bool *built = &ready[s->id][backend->tier];

    if (!atomic_load_explicit(built, memory_order_acquire)) {
        lock();
        if (!atomic_load_explicit(built, memory_order_relaxed))
            build(ring, backend, s);
        atomic_store_explicit(built, true, memory_order_release);
        unlock();
    }
    return ring;
}
