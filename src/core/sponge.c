#include "core/sponge.h"

#include <string.h>

void nh_sponge_start(struct nh_sponge *sponge, const struct nh_backend *backend, enum nh_hash kind)
{
    size_t rate = kind == NH_SHAKE128 ? NH_SHAKE128_RATE : NH_SHAKE256_RATE;

    *sponge = (struct nh_sponge){.backend = backend, .kind = kind, .rate = rate};
}

static void absorb_byte(struct nh_sponge *sponge, size_t at, uint8_t byte)
{
    sponge->state[at >> 3] ^= (uint64_t)byte << 8 * (at & 7);
}

void nh_sponge_absorb(struct nh_sponge *sponge, const uint8_t *in, size_t size)
{
    const uint8_t *end = in + size;
    size_t used = sponge->used;

    while (in < end) {
        if (used & 7 || end - in < 8) {
            absorb_byte(sponge, used++, *in++);
        } else {
            uint64_t word;

            memcpy(&word, in, 8);
            sponge->state[used >> 3] ^= word;
            used += 8, in += 8;
        }
        if (used == sponge->rate) {
            sponge->backend->permute(sponge->state);
            used = 0;
        }
    }
    sponge->used = used;
}

void nh_sponge_pad(struct nh_sponge *sponge)
{
    absorb_byte(sponge, sponge->used,
                sponge->kind == NH_SHA3_256 ? NH_SHA3_SUFFIX : NH_SHAKE_SUFFIX);
    absorb_byte(sponge, sponge->rate - 1, 0x80);
    sponge->used = sponge->rate;
}

void nh_sponge_squeeze(struct nh_sponge *sponge, uint8_t *out, size_t size)
{
    while (size > 0) {
        if (sponge->used == sponge->rate) {
            sponge->backend->permute(sponge->state);
            sponge->used = 0;
        }
        size_t ready = sponge->rate - sponge->used, part = size < ready ? size : ready;

        memcpy(out, (const uint8_t *)sponge->state + sponge->used, part);
        sponge->used += part, out += part, size -= part;
    }
}

void nh_hash(const struct nh_backend *backend, enum nh_hash kind, uint8_t *out, size_t out_size,
             const uint8_t *in, size_t in_size)
{
    struct nh_sponge sponge;

    nh_sponge_start(&sponge, backend, kind);
    nh_sponge_absorb(&sponge, in, in_size);
    nh_sponge_pad(&sponge);
    nh_sponge_squeeze(&sponge, out, out_size);
}
