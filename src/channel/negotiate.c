#include "channel/negotiate.h"

#include <string.h>

enum { AT_CIPHERS = 0, AT_KEEPALIVE = 1, AT_FEATURES = 3, AT_INSTANCE = 4 };

static void write_shared_fields(uint8_t *payload, const struct nh_terms *terms)
{
    payload[AT_CIPHERS] = terms->ciphers;
    payload[AT_KEEPALIVE] = (uint8_t)(terms->keepalive >> 8);
    payload[AT_KEEPALIVE + 1] = (uint8_t)terms->keepalive;
    payload[AT_FEATURES] = terms->features;
}

static uint16_t read_keepalive(const uint8_t *payload)
{
    return (uint16_t)(payload[AT_KEEPALIVE] << 8 | payload[AT_KEEPALIVE + 1]);
}

void nh_negotiate_offer(uint8_t payload1[NH_PAYLOAD1_BYTES], const struct nh_terms *mine)
{
    write_shared_fields(payload1, mine);
    memcpy(payload1 + AT_INSTANCE, mine->instance, NH_INSTANCE_BYTES);
}

const char *nh_negotiate_choose(struct nh_terms *agreed, uint8_t payload2[NH_PAYLOAD2_BYTES],
                                const struct nh_terms *mine,
                                const uint8_t payload1[NH_PAYLOAD1_BYTES])
{
    const struct nh_cipher *cipher = nh_cipher_fastest(mine->ciphers & payload1[AT_CIPHERS]);
    const uint16_t keepalive = read_keepalive(payload1);

    if (!cipher)
        return "no cipher in common; compare --cipher on both sides";
    if (keepalive == 0)
        return "the client asked for a keepalive of 0";
    agreed->ciphers = cipher->bit;
    agreed->keepalive = keepalive < mine->keepalive ? keepalive : mine->keepalive;
    agreed->features = mine->features & payload1[AT_FEATURES];
    memcpy(agreed->instance, payload1 + AT_INSTANCE, NH_INSTANCE_BYTES);
    write_shared_fields(payload2, agreed);
    return NULL;
}

const char *nh_negotiate_check(struct nh_terms *agreed, const struct nh_terms *mine,
                               const uint8_t payload2[NH_PAYLOAD2_BYTES])
{
    const struct nh_cipher *cipher = nh_cipher_fastest(mine->ciphers & payload2[AT_CIPHERS]);
    const uint16_t keepalive = read_keepalive(payload2);

    if (!cipher || cipher->bit != payload2[AT_CIPHERS])
        return "the server chose a cipher that was not offered";
    if (keepalive == 0 || keepalive > mine->keepalive)
        return "the server chose a keepalive out of range";
    if (payload2[AT_FEATURES] & ~mine->features)
        return "the server chose a feature that was not offered";
    *agreed = *mine;
    agreed->ciphers = cipher->bit;
    agreed->keepalive = keepalive;
    agreed->features = payload2[AT_FEATURES];
    return NULL;
}
