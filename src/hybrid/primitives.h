/* The hash and the cipher under the handshake. No call fails, and all are thread-safe.
 *
 * The linker chooses who provides them. libnhkex has libsodium's, in primitives.c. A program that
 * calls nh_crypto_init gets libgcrypt's faster ones in their place, from channel/libgcrypt.c. */
#ifndef NHKEX_HYBRID_PRIMITIVES_H
#define NHKEX_HYBRID_PRIMITIVES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NH_HASH_BYTES 32
#define NH_MAX_PARTS 4

struct nh_part {
    const void *data;
    size_t len;
};

/* Hashes up to NH_MAX_PARTS parts as one string. `out` may be one of them. The caller wipes the
 * stack. */
void nh_sha256_parts(uint8_t out[NH_HASH_BYTES], const struct nh_part parts[], int count);

/* ChaCha20-Poly1305 with Noise's nonce for `count`. `len` is that of the plaintext, and the
 * ciphertext is a tag longer. A failed open leaves no plaintext. */
void nh_chachapoly_seal(uint8_t *out, const uint8_t *plain, size_t len,
                        const uint8_t ad[NH_HASH_BYTES], uint8_t count,
                        const uint8_t key[NH_HASH_BYTES]);
bool nh_chachapoly_open(uint8_t *out, const uint8_t *sealed, size_t len,
                        const uint8_t ad[NH_HASH_BYTES], uint8_t count,
                        const uint8_t key[NH_HASH_BYTES]);

/* Wipes any key that the cipher has kept for this thread. */
void nh_chachapoly_forget(void);

#endif
