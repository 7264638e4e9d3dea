/* SHA-256 and what is built on it. No call allocates or fails, and all are thread-safe. */
#ifndef NHKEX_HYBRID_HASH_H
#define NHKEX_HYBRID_HASH_H

#include "hybrid/primitives.h"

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
