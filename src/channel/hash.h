/* SHA-256 and what is built on it. No call allocates or fails, and all are thread-safe. */
#ifndef NHKEX_CHANNEL_HASH_H
#define NHKEX_CHANNEL_HASH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NH_HASH_BYTES 32

/* Sets up libsodium and libgcrypt. Call it before anything else in src/channel, and before the
 * first thread starts. False if libgcrypt is older than 1.9.2, or is in FIPS mode. */
bool nh_crypto_init(void);

/* Hashes `first` and then `second`, which may be empty. `out` may be either of them. */
void nh_sha256(uint8_t out[NH_HASH_BYTES], const void *first, size_t first_len, const void *second,
               size_t second_len);

/* `out` may be `key`. */
void nh_hmac(uint8_t out[NH_HASH_BYTES], const uint8_t key[NH_HASH_BYTES], const void *data,
             size_t len);

/* HKDF (RFC 5869), with one block of output for each of `outputs`, which ends with NULL. An output
 * may be `salt` or `material`. */
void nh_hkdf(uint8_t *const outputs[], const uint8_t salt[NH_HASH_BYTES], const uint8_t *material,
             size_t len, const char *info);

#endif
