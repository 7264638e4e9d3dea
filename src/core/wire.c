#include "core/wire.h"

#include <string.h>

enum { LAST_FIELDS = 128, WIDE_SHIFT = 14, SEED_PAIRS = 4 * NH_SEED_BYTES };

/* The scratch holds the last packed bytes with their slack, then a spare polynomial. */
static uint16_t *spare_poly(struct nh_work *work)
{
    return (uint16_t *)work->scratch + NH_MAX_N;
}

/* The kernels touch up to 16 bytes past their end. The last fields fill at least that much, so
 * only they go by way of the scratch. */
void nh_write_fields(struct nh_work *work, uint8_t *out, const uint16_t *fields, size_t count,
                     unsigned width)
{
    size_t direct = count - LAST_FIELDS;

    work->backend->pack(out, fields, direct, width);
    work->backend->pack((uint8_t *)work->scratch, fields + direct, LAST_FIELDS, width);
    memcpy(out + (direct * width >> 3), work->scratch, LAST_FIELDS * width >> 3);
}

void nh_read_fields(struct nh_work *work, uint16_t *fields, const uint8_t *in, size_t count,
                    unsigned width)
{
    size_t direct = count - LAST_FIELDS, last_bytes = LAST_FIELDS * width >> 3;

    memcpy(work->scratch, in + (direct * width >> 3), last_bytes);
    memset((uint8_t *)work->scratch + last_bytes, 0, 16);
    work->backend->unpack(fields, in, direct, width);
    work->backend->unpack(fields + direct, (const uint8_t *)work->scratch, LAST_FIELDS, width);
}

/* These two return the end of the polynomial's bytes. */
static uint8_t *write_poly(struct nh_work *work, uint8_t *out, const uint16_t *poly)
{
    const struct nh_ring *ring = work->ring;

    if (work->scheme->family == NH_COMPACT) {
        ring->kernels->bit_reverse(ring, spare_poly(work), poly);
        poly = spare_poly(work);
    }
    nh_write_fields(work, out, poly, ring->n, nh_coefficient_bits(work->scheme));
    return out + nh_polynomial_bytes(work->scheme);
}

static const uint8_t *read_poly(struct nh_work *work, uint16_t *poly, const uint8_t *in)
{
    const struct nh_ring *ring = work->ring;
    uint16_t *fields = work->scheme->family == NH_COMPACT ? spare_poly(work) : poly;

    nh_read_fields(work, fields, in, ring->n, nh_coefficient_bits(work->scheme));
    if (fields != poly)
        ring->kernels->bit_reverse(ring, poly, fields);
    return in + nh_polynomial_bytes(work->scheme);
}

static void write_wide(uint8_t *restrict out, const uint16_t *poly, const uint16_t *top)
{
    for (size_t i = 0; i < NH_MAX_N; i++) {
        uint16_t word = (uint16_t)(poly[i] | top[i] << WIDE_SHIFT);

        memcpy(out + 2 * i, &word, 2);
    }
}

static void read_wide(uint16_t *restrict poly, uint16_t *restrict top, const uint8_t *in)
{
    memcpy(poly, in, sizeof(nh_poly));
    for (size_t i = 0; i < NH_MAX_N; i++) {
        top[i] = poly[i] >> WIDE_SHIFT;
        poly[i] &= (1 << WIDE_SHIFT) - 1;
    }
}

static bool peer_in_range(const struct nh_work *work)
{
    return work->backend->all_below(work->peer, work->ring->n, work->ring->q);
}

void nh_write_secret(struct nh_work *work, uint8_t *secret)
{
    write_poly(work, secret, work->secret);
}

void nh_read_secret(struct nh_work *work, const uint8_t *secret)
{
    read_poly(work, work->secret, secret);
}

void nh_write_offer(struct nh_work *work, uint8_t *offer, const uint16_t *b)
{
    if (work->scheme->wide) {
        memset(spare_poly(work), 0, sizeof(nh_poly));
        nh_read_fields(work, spare_poly(work), work->seed, SEED_PAIRS, 2);
        write_wide(offer, b, spare_poly(work));
    } else {
        memcpy(write_poly(work, offer, b), work->seed, NH_SEED_BYTES);
    }
}

bool nh_read_offer(struct nh_work *work, const uint8_t *offer)
{
    if (work->scheme->wide) {
        read_wide(work->peer, spare_poly(work), offer);
        nh_write_fields(work, work->seed, spare_poly(work), SEED_PAIRS, 2);
    } else {
        memcpy(work->seed, read_poly(work, work->peer, offer), NH_SEED_BYTES);
    }
    return peer_in_range(work);
}

void nh_write_reply(struct nh_work *work, uint8_t *reply, const uint16_t *u, const uint16_t *tail)
{
    const nhkex_scheme *s = work->scheme;

    if (s->wide)
        write_wide(reply, u, tail);
    else
        nh_write_fields(work, write_poly(work, reply, u), tail, s->n, s->log_t);
}

bool nh_read_reply(struct nh_work *work, uint16_t *tail, const uint8_t *reply)
{
    const nhkex_scheme *s = work->scheme;

    if (s->wide)
        read_wide(work->peer, tail, reply);
    else
        nh_read_fields(work, tail, read_poly(work, work->peer, reply), s->n, s->log_t);
    return peer_in_range(work);
}
