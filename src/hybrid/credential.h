/* What authenticates a handshake: a pre-shared key, or one's identity and the peer's public key. */
#ifndef NHKEX_HYBRID_CREDENTIAL_H
#define NHKEX_HYBRID_CREDENTIAL_H

#include "hybrid/hash.h"
#include "hybrid/header.h"

#define NH_X25519_BYTES 32

struct nh_identity {
    uint8_t secret[NH_X25519_BYTES], public[NH_X25519_BYTES];
};

/* The two ends of a handshake with identities. All zeros with a pre-shared key. */
struct nh_pair {
    bool present;
    bool initiator; /* whether `mine` is the initiator's */
    struct nh_identity mine;
    uint8_t peer[NH_X25519_BYTES];
};

/* Bytes only, with no padding, so sodium_memcmp can compare two. It is secret: wipe it. */
struct nh_credential {
    uint8_t id[NH_HEADER_KEY_ID_BYTES];
    uint8_t psk[NH_HASH_BYTES];
    struct nh_pair pair;
};

/* The key of an exchange without authentication: all zeros. It is never taken from a user. */
extern const uint8_t nh_no_key[NH_HASH_BYTES];

bool nh_key_is_zero(const uint8_t key[NH_HASH_BYTES]);

/* False if the result is all zeros, as it is for a public key of low order. */
bool nh_x25519(uint8_t shared[NH_X25519_BYTES], const uint8_t secret[NH_X25519_BYTES],
               const uint8_t public[NH_X25519_BYTES]);

void nh_identity_from_secret(struct nh_identity *identity, const uint8_t secret[NH_X25519_BYTES]);

void nh_credential_from_key(struct nh_credential *credential, const uint8_t key[NH_HASH_BYTES]);

/* NULL, or why this can be nobody's public key. Costs one X25519. */
const char *nh_public_key_problem(const uint8_t public[NH_X25519_BYTES]);

/* Returns NULL, or what is wrong with the peer's public key. Costs one X25519. */
const char *nh_credential_from_identities(struct nh_credential *credential,
                                          const struct nh_identity *mine,
                                          const uint8_t peer[NH_X25519_BYTES], bool initiator);

#endif
