/* The AEADs that can protect a tunnel's records. */
#ifndef NHKEX_CHANNEL_CIPHER_H
#define NHKEX_CHANNEL_CIPHER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NH_CIPHER_KEY_BYTES 32
#define NH_MAX_NONCE_BYTES 32
#define NH_MAX_TAG_BYTES 32

enum { NH_CHACHA20POLY1305 = 1, NH_AES256GCM = 2, NH_AEGIS256 = 4 };

struct nh_cipher {
    const char *name;
    uint8_t bit;
    uint8_t nonce_bytes, tag_bytes;
    bool little_endian; /* of the count in the nonce */
    bool needs_aes;

    /* libsodium's combined mode. NULL if this libsodium lacks the cipher. */
    int (*encrypt)(unsigned char *c, unsigned long long *clen, const unsigned char *m,
                   unsigned long long mlen, const unsigned char *ad, unsigned long long adlen,
                   const unsigned char *nsec, const unsigned char *nonce, const unsigned char *key);
    int (*decrypt)(unsigned char *m, unsigned long long *mlen, unsigned char *nsec,
                   const unsigned char *c, unsigned long long clen, const unsigned char *ad,
                   unsigned long long adlen, const unsigned char *nonce, const unsigned char *key);
};

/* The bits of the ciphers that this libsodium and this CPU can run. Call sodium_init first. */
unsigned nh_ciphers_available(void);

const struct nh_cipher *nh_cipher_find(const char *name); /* NULL if unknown */
const struct nh_cipher *nh_cipher_highest(unsigned bits); /* NULL if no bit is known */

#endif
