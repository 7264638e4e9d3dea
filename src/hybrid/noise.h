/* Noise's SymmetricState (revision 34) for ChaChaPoly and SHA256. */
#ifndef NHKEX_HYBRID_NOISE_H
#define NHKEX_HYBRID_NOISE_H

#include "hybrid/hash.h"

#define NH_NOISE_TAG_BYTES 16

struct nh_noise {
    uint8_t ck[NH_HASH_BYTES];
    uint8_t h[NH_HASH_BYTES];
    uint8_t k[NH_HASH_BYTES];
    uint8_t n; /* a handshake uses no key more than twice */
};

/* The name must be longer than a hash. */
void nh_noise_init(struct nh_noise *noise, const char *name, size_t len);
void nh_noise_mix_hash(struct nh_noise *noise, const uint8_t *data, size_t len);
void nh_noise_mix_key(struct nh_noise *noise, const uint8_t material[NH_HASH_BYTES]);
void nh_noise_mix_key_and_hash(struct nh_noise *noise, const uint8_t material[NH_HASH_BYTES]);

/* In both, `len` is that of the plaintext, and the ciphertext is a tag longer. */
void nh_noise_encrypt(struct nh_noise *noise, uint8_t *cipher, const uint8_t *plain, size_t len);
bool nh_noise_decrypt(struct nh_noise *noise, uint8_t *plain, const uint8_t *cipher, size_t len);

void nh_noise_split(const struct nh_noise *noise, uint8_t k1[NH_HASH_BYTES],
                    uint8_t k2[NH_HASH_BYTES]);

#endif
