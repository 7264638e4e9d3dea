/* What `offer` leaves for `finalize`. Version 1 of the file, which every release must read:
 *
 *     "NHKEX STATE\n" | version = 1 | raw (0 or 1) | header[15] | offer id[8] | secret |
 * checksum[8]
 *
 * The secret is the saved initiator, or for a raw exchange the scheme's own secret. */
#ifndef NHKEX_CHANNEL_STATE_H
#define NHKEX_CHANNEL_STATE_H

#include "channel/armor.h"

#define STATE_VERSION 1
#define STATE_MAX_BYTES (NH_MAX_SAVED_BYTES + 64)

struct state {
    bool raw;
    struct nh_header header;
    uint8_t offer_id[CHECKSUM_BYTES];
    uint8_t secret[NH_MAX_SAVED_BYTES];
};

bool state_has_magic(const uint8_t *data, size_t len);

/* Returns the length. */
size_t state_write(uint8_t data[STATE_MAX_BYTES], const struct state *state);

/* Returns NULL, or what is wrong and what to do. */
const char *state_read(struct state *state, const uint8_t *data, size_t len);

#endif
