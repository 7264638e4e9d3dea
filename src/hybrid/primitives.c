/* Without sodium_init, which is the application's to call, libsodium runs its portable code. */
#include "hybrid/primitives.h"

#include <sodium.h>

enum {
    NONCE_BYTES = crypto_aead_chacha20poly1305_ietf_NPUBBYTES,
    TAG_BYTES = crypto_aead_chacha20poly1305_ietf_ABYTES,
    AT_COUNT = 4, /* in the nonce, as eight little-endian bytes */
};

void nh_sha256_parts(uint8_t out[NH_HASH_BYTES], const struct nh_part parts[], int count)
{
    crypto_hash_sha256_state state;

    crypto_hash_sha256_init(&state);
    for (int i = 0; i < count; i++)
        crypto_hash_sha256_update(&state, parts[i].data, parts[i].len);
    crypto_hash_sha256_final(&state, out);
}

void nh_chachapoly_seal(uint8_t *out, const uint8_t *plain, size_t len,
                        const uint8_t ad[NH_HASH_BYTES], uint8_t count,
                        const uint8_t key[NH_HASH_BYTES])
{
    const uint8_t nonce[NONCE_BYTES] = {[AT_COUNT] = count};

    crypto_aead_chacha20poly1305_ietf_encrypt(out, NULL, plain, len, ad, NH_HASH_BYTES, NULL, nonce,
                                              key);
}

bool nh_chachapoly_open(uint8_t *out, const uint8_t *sealed, size_t len,
                        const uint8_t ad[NH_HASH_BYTES], uint8_t count,
                        const uint8_t key[NH_HASH_BYTES])
{
    const uint8_t nonce[NONCE_BYTES] = {[AT_COUNT] = count};

    return crypto_aead_chacha20poly1305_ietf_decrypt(out, NULL, NULL, sealed, len + TAG_BYTES, ad,
                                                     NH_HASH_BYTES, nonce, key) == 0;
}

/* libsodium keeps no key between calls. */
void nh_chachapoly_forget(void)
{
}
