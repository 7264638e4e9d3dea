/* What `offer` leaves for `finalize`. Every later release must read both versions of the file:
 *
 *     12  "NHKEX STATE\n"
 *      1  version: 2 with identities, otherwise 1
 *      1  raw: 0 or 1
 *     15  header
 *      8  offer id
 *     64  version 2 only: this side's public key, and the peer's
 *    ...  the saved initiator or, after a raw offer, the scheme's own secret
 *      8  checksum
 */
#ifndef NHKEX_HYBRID_STATE_H
#define NHKEX_HYBRID_STATE_H

#include "hybrid/armor.h"

#define STATE_MAX_BYTES (NH_MAX_SAVED_BYTES + 128)

struct state {
    bool raw, identities;
    struct nh_header header;
    uint8_t offer_id[CHECKSUM_BYTES];
    uint8_t public[NH_X25519_BYTES], peer[NH_X25519_BYTES]; /* with identities */
    uint8_t secret[NH_MAX_SAVED_BYTES];
};

unsigned nh_state_version(const struct state *state);
bool nh_state_has_magic(const uint8_t *data, size_t len);

/* Whether this identity, or NULL for none, is what the offer was made with. */
bool nh_state_takes(const struct state *state, const struct nh_identity *identity);

/* The library's opaque state is the file, and then zeros. This is the length that the file's first
 * fields give, or 0 if they are damaged. */
size_t nh_state_bytes(const nhkex_state *opaque);

/* Returns the length. */
size_t nh_state_write(uint8_t data[STATE_MAX_BYTES], const struct state *state);

/* Returns NULL, or what is wrong and what to do. */
const char *nh_state_read(struct state *state, const uint8_t *data, size_t len);

#endif
