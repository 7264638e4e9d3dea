/* The handshake of message files and the tunnel alike: X25519 and a lattice scheme in
 * Noise_NNhfs+psk0 or, with identities, in Noise_KK1hfs+psk0.
 *
 *     initiator                                     responder
 *     nh_initiator_write_derand    -- message 1 ->  nh_responder_read
 *     nh_initiator_open            <- message 2 --  nh_responder_write_derand
 *     nh_initiator_finish
 *
 * Messages exclude the header, and their lengths follow from it. Every
 * struct here holds secrets: wipe one that you give up on before its last step. */
#ifndef NHKEX_HYBRID_HANDSHAKE_H
#define NHKEX_HYBRID_HANDSHAKE_H

#include "hybrid/credential.h"
#include "hybrid/noise.h"

#define NH_PAYLOAD1_BYTES 12 /* in the tunnel; files have no payloads, and pass NULL */
#define NH_PAYLOAD2_BYTES 4
#define NH_MESSAGE_OVERHEAD (NH_X25519_BYTES + 2 * NH_NOISE_TAG_BYTES)
#define NH_MAX_MESSAGE1_BYTES (NH_MESSAGE_OVERHEAD + NHKEX_MAX_OFFER_BYTES + NH_PAYLOAD1_BYTES)
#define NH_MAX_MESSAGE2_BYTES (NH_MESSAGE_OVERHEAD + NHKEX_MAX_REPLY_BYTES + NH_PAYLOAD2_BYTES)
#define NH_SAVED_OVERHEAD (2 * NH_HASH_BYTES + NH_X25519_BYTES)
#define NH_MAX_SAVED_BYTES (NH_SAVED_OVERHEAD + NHKEX_MAX_SECRET_BYTES)

enum nh_handshake_fault {
    NH_HANDSHAKE_OK,
    NH_HANDSHAKE_TAG,    /* the message does not open: another key, or changed on the way */
    NH_HANDSHAKE_X25519, /* the peer's X25519 key gives an all-zero result */
    NH_HANDSHAKE_SCHEME, /* the scheme refuses the offer, the reply or the stored secret */
};

/* The state before message 1. It depends only on header and credential, so it can be reused. */
struct nh_handshake {
    struct nh_noise noise;
    struct nh_header header;
    struct nh_pair pair;
};

/* One side's single-use secrets. The caller draws them at random, and wipes them. */
struct nh_ephemeral {
    uint8_t x25519[NH_X25519_BYTES];
    uint8_t coins[NHKEX_MAX_COINS_BYTES];
};

/* The outcome. k1 is the shared key of a file exchange, and h its fingerprint. */
struct nh_session {
    uint8_t k1[NH_HASH_BYTES], k2[NH_HASH_BYTES], h[NH_HASH_BYTES];
};

struct nh_initiator {
    struct nh_handshake handshake;
    uint8_t x25519[NH_X25519_BYTES];
    uint8_t secret[NHKEX_MAX_SECRET_BYTES];
};

/* Message 2 as far as it can be read without the scheme's secret. */
struct nh_opened_reply {
    struct nh_noise noise;
    uint8_t peer_x25519[NH_X25519_BYTES];
    uint8_t reply[NHKEX_MAX_REPLY_BYTES];
    uint8_t sealed_payload[NH_PAYLOAD2_BYTES + NH_NOISE_TAG_BYTES];
};

struct nh_responder {
    struct nh_handshake handshake;
    uint8_t peer_x25519[NH_X25519_BYTES];
    uint8_t offer[NHKEX_MAX_OFFER_BYTES];
};

size_t nh_message1_bytes(const struct nh_header *header);
size_t nh_message2_bytes(const struct nh_header *header);
const char *nh_handshake_strerror(enum nh_handshake_fault fault);

/* The header's key id must be the credential's. */
void nh_handshake_start(struct nh_handshake *start, const struct nh_header *header,
                        const struct nh_credential *credential);

void nh_initiator_write_derand(struct nh_initiator *initiator, const struct nh_handshake *start,
                               uint8_t *message1, const uint8_t *payload,
                               const struct nh_ephemeral *mine);

/* Spends nothing. */
enum nh_handshake_fault nh_initiator_open(const struct nh_initiator *initiator,
                                          struct nh_opened_reply *opened, const uint8_t *message2);

/* Uses the scheme's secret. Wipes `initiator` and `opened`, whatever the result. */
enum nh_handshake_fault nh_initiator_finish(struct nh_initiator *initiator,
                                            struct nh_opened_reply *opened, uint8_t *payload,
                                            struct nh_session *session);

/* An initiator that has written message 1, as ck[32] | h[32] | x25519[32] | the scheme's secret.
 * Users store these bytes, so the layout is fixed. No pre-shared key is needed to go on, but a
 * pair of identities is. */
size_t nh_initiator_saved_bytes(const nhkex_scheme *scheme);
void nh_initiator_save(const struct nh_initiator *initiator, uint8_t *saved);
void nh_initiator_restore(struct nh_initiator *initiator, const struct nh_header *header,
                          const struct nh_pair *pair, const uint8_t *saved);

/* Wipes `responder` if it fails. */
enum nh_handshake_fault nh_responder_read(struct nh_responder *responder,
                                          const struct nh_handshake *start, const uint8_t *message1,
                                          uint8_t *payload);

/* Wipes `responder`, whatever the result. */
enum nh_handshake_fault nh_responder_write_derand(struct nh_responder *responder, uint8_t *message2,
                                                  const uint8_t *payload,
                                                  struct nh_session *session,
                                                  const struct nh_ephemeral *mine);

#endif
