/* How a tunnel's two handshake payloads settle its cipher, keepalive period and features.
 *
 *     payload 1 = ciphers | keepalive[2] | features | instance[8]
 *     payload 2 = cipher  | keepalive[2] | features */
#ifndef NHKEX_CHANNEL_NEGOTIATE_H
#define NHKEX_CHANNEL_NEGOTIATE_H

#include "channel/cipher.h"
#include "channel/handshake.h"

#define NH_INSTANCE_BYTES 8

enum { NH_FEATURE_CONNECTED = 1 }; /* on a reverse link, the client sends that record */

struct nh_terms {
    uint8_t ciphers;                     /* a set of bits; once agreed, one bit */
    uint16_t keepalive;                  /* seconds */
    uint8_t instance[NH_INSTANCE_BYTES]; /* the client process's random name */
    uint8_t features;
};

void nh_negotiate_offer(uint8_t payload1[NH_PAYLOAD1_BYTES], const struct nh_terms *mine);

/* The server chooses and answers, and the client checks the answer. Both return NULL, or why the
 * handshake fails. */
const char *nh_negotiate_choose(struct nh_terms *agreed, uint8_t payload2[NH_PAYLOAD2_BYTES],
                                const struct nh_terms *mine,
                                const uint8_t payload1[NH_PAYLOAD1_BYTES]);
const char *nh_negotiate_check(struct nh_terms *agreed, const struct nh_terms *mine,
                               const uint8_t payload2[NH_PAYLOAD2_BYTES]);

#endif
