#include "channel/cipher.h"

#include <sodium.h>
#include <string.h>

/* Highest bit first. */
static const struct nh_cipher ciphers[] = {
    {
        .name = "aegis256",
        .bit = NH_AEGIS256,
        .nonce_bytes = 32,
        .tag_bytes = 32,
        .needs_aes = true,
#ifdef crypto_aead_aegis256_KEYBYTES
        .encrypt = crypto_aead_aegis256_encrypt,
        .decrypt = crypto_aead_aegis256_decrypt,
#endif
    },
    {
        .name = "aes256gcm",
        .bit = NH_AES256GCM,
        .nonce_bytes = 12,
        .tag_bytes = 16,
        .needs_aes = true,
        .encrypt = crypto_aead_aes256gcm_encrypt,
        .decrypt = crypto_aead_aes256gcm_decrypt,
    },
    {
        .name = "chacha20poly1305",
        .bit = NH_CHACHA20POLY1305,
        .nonce_bytes = 12,
        .tag_bytes = 16,
        .little_endian = true,
        .encrypt = crypto_aead_chacha20poly1305_ietf_encrypt,
        .decrypt = crypto_aead_chacha20poly1305_ietf_decrypt,
    },
};

enum { CIPHERS = sizeof ciphers / sizeof *ciphers };

unsigned nh_ciphers_available(void)
{
    unsigned bits = 0;

    for (size_t i = 0; i < CIPHERS; i++)
        if (ciphers[i].encrypt && (!ciphers[i].needs_aes || crypto_aead_aes256gcm_is_available()))
            bits |= ciphers[i].bit;
    return bits;
}

const struct nh_cipher *nh_cipher_find(const char *name)
{
    for (size_t i = 0; i < CIPHERS; i++)
        if (strcmp(ciphers[i].name, name) == 0)
            return &ciphers[i];
    return NULL;
}

const struct nh_cipher *nh_cipher_highest(unsigned bits)
{
    for (size_t i = 0; i < CIPHERS; i++)
        if (ciphers[i].bit & bits)
            return &ciphers[i];
    return NULL;
}
