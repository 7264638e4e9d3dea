/* SHA3-256, SHAKE-128 and SHAKE-256 on a backend's permutation. */
#ifndef NHKEX_CORE_SPONGE_H
#define NHKEX_CORE_SPONGE_H

#include "core/kernels.h"

enum nh_hash { NH_SHA3_256, NH_SHAKE128, NH_SHAKE256 };

/* The suffix bits of each kind, with the first bit of the padding. */
enum { NH_SHA3_SUFFIX = 0x06, NH_SHAKE_SUFFIX = 0x1f };

struct nh_sponge {
    uint64_t state[25];
    const struct nh_backend *backend;
    enum nh_hash kind;
    size_t rate, used;
};

/* In this order: start, absorb any number of times, pad, squeeze any number of times. After the
 * padding, and after each whole block, the next output is one permutation of `state` away. */
void nh_sponge_start(struct nh_sponge *sponge, const struct nh_backend *backend, enum nh_hash kind);
void nh_sponge_absorb(struct nh_sponge *sponge, const uint8_t *in, size_t size);
void nh_sponge_pad(struct nh_sponge *sponge);
void nh_sponge_squeeze(struct nh_sponge *sponge, uint8_t *out, size_t size);

/* All of those at once. `out` may overlap `in`. The caller wipes the stack. */
void nh_hash(const struct nh_backend *backend, enum nh_hash kind, uint8_t *out, size_t out_size,
             const uint8_t *in, size_t in_size);

#endif
