#include "hybrid/noise.h"

#include "core/ct.h"

#include <sodium.h>
#include <string.h>

void nh_noise_init(struct nh_noise *noise, const char *name, size_t len)
{
    *noise = (struct nh_noise){0};
    nh_sha256(noise->h, name, len, "", 0);
    memcpy(noise->ck, noise->h, NH_HASH_BYTES);
}

void nh_noise_mix_hash(struct nh_noise *noise, const uint8_t *data, size_t len)
{
    nh_sha256(noise->h, noise->h, NH_HASH_BYTES, data, len);
}

void nh_noise_mix_key(struct nh_noise *noise, const uint8_t material[NH_HASH_BYTES])
{
    nh_hkdf((uint8_t *[]){noise->ck, noise->k, NULL}, noise->ck, material, NH_HASH_BYTES, "");
    noise->n = 0;
}

void nh_noise_mix_key_and_hash(struct nh_noise *noise, const uint8_t material[NH_HASH_BYTES])
{
    uint8_t extra[NH_HASH_BYTES];

    nh_hkdf((uint8_t *[]){noise->ck, extra, noise->k, NULL}, noise->ck, material, NH_HASH_BYTES,
            "");
    noise->n = 0;
    nh_noise_mix_hash(noise, extra, sizeof extra);
    sodium_memzero(extra, sizeof extra);
}

void nh_noise_encrypt(struct nh_noise *noise, uint8_t *cipher, const uint8_t *plain, size_t len)
{
    nh_chachapoly_seal(cipher, plain, len, noise->h, noise->n++, noise->k);
    nh_declassify(cipher, len + NH_NOISE_TAG_BYTES);
    nh_noise_mix_hash(noise, cipher, len + NH_NOISE_TAG_BYTES);
}

/* The plaintext is a scheme's message or a payload, and neither is a secret. */
bool nh_noise_decrypt(struct nh_noise *noise, uint8_t *plain, const uint8_t *cipher, size_t len)
{
    if (!nh_public_verdict(nh_chachapoly_open(plain, cipher, len, noise->h, noise->n++, noise->k)))
        return false;
    nh_declassify(plain, len);
    nh_noise_mix_hash(noise, cipher, len + NH_NOISE_TAG_BYTES);
    return true;
}

void nh_noise_split(const struct nh_noise *noise, uint8_t k1[NH_HASH_BYTES],
                    uint8_t k2[NH_HASH_BYTES])
{
    nh_hkdf((uint8_t *[]){k1, k2, NULL}, noise->ck, (const uint8_t *)"", 0, "");
}
