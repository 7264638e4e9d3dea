/* 32 bytes as an identity of the file encryption tool age. No branch or address depends on them. */
#ifndef NHKEX_CHANNEL_AGE_H
#define NHKEX_CHANNEL_AGE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define AGE_PREFIX "AGE-SECRET-KEY-"       /* X25519 */
#define AGE_PQ_PREFIX "AGE-SECRET-KEY-PQ-" /* ML-KEM-768 with X25519, since age 1.3 */
#define AGE_MAX_CHARS 77

/* Writes the key in upper-case Bech32 (BIP 173) with that prefix, and no NUL. Returns the length.
 */
size_t age_write(char text[AGE_MAX_CHARS], const char *prefix, const uint8_t key[32]);

/* False unless the text is exactly what age_write gives for some key. */
bool age_read(uint8_t key[32], const char *prefix, const char *text, size_t len);

#endif
