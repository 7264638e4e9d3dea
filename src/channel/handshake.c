#include "channel/handshake.h"

#include <sodium.h>

/* Draws all of a side's secrets with one system call. */
static const struct nh_ephemeral *draw(struct nh_ephemeral *fresh)
{
    randombytes_buf(fresh, sizeof *fresh);
    return fresh;
}

void nh_initiator_write(struct nh_initiator *initiator, const struct nh_handshake *start,
                        uint8_t *message1, const uint8_t *payload, const struct nh_ephemeral *fixed)
{
    struct nh_ephemeral fresh;

    nh_initiator_write_derand(initiator, start, message1, payload, fixed ? fixed : draw(&fresh));
    sodium_memzero(&fresh, sizeof fresh);
}

enum nh_handshake_fault nh_responder_write(struct nh_responder *responder, uint8_t *message2,
                                           const uint8_t *payload, struct nh_session *session,
                                           const struct nh_ephemeral *fixed)
{
    struct nh_ephemeral fresh;
    const enum nh_handshake_fault fault = nh_responder_write_derand(
        responder, message2, payload, session, fixed ? fixed : draw(&fresh));

    sodium_memzero(&fresh, sizeof fresh);
    return fault;
}
