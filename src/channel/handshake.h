/* The two steps of hybrid/handshake.h that need fresh secrets, as the tunnel takes them. They draw
 * from libsodium, which ends the process if it has no source, so they are not in the library.
 * Only known-answer tests pass `fixed`; NULL draws fresh secrets. */
#ifndef NHKEX_CHANNEL_HANDSHAKE_H
#define NHKEX_CHANNEL_HANDSHAKE_H

#include "channel/libgcrypt.h"
#include "hybrid/handshake.h"

void nh_initiator_write(struct nh_initiator *initiator, const struct nh_handshake *start,
                        uint8_t *message1, const uint8_t *payload,
                        const struct nh_ephemeral *fixed);

enum nh_handshake_fault nh_responder_write(struct nh_responder *responder, uint8_t *message2,
                                           const uint8_t *payload, struct nh_session *session,
                                           const struct nh_ephemeral *fixed);

#endif
