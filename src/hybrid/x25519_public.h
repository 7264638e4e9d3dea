/* The X25519 public key of a secret: what crypto_scalarmult_base gives, in half the time. */
#ifndef NHKEX_HYBRID_X25519_PUBLIC_H
#define NHKEX_HYBRID_X25519_PUBLIC_H

#include <stdint.h>

void nh_x25519_public(uint8_t public[32], const uint8_t secret[32]);

#endif
