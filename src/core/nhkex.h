/* libnhkex: NewHope and ML-KEM key agreement. The manual is nhkex(3).
 *
 * Calls need no set-up, are thread-safe, run in constant time, allocate nothing and take buffers
 * of any alignment. They return 0 or a negative error, and on an error write no output. */
#ifndef NHKEX_H
#define NHKEX_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define NHKEX_VERSION "0.3.0"
#define NHKEX_KEY_BYTES 32

/* Enough for every scheme of libnhkex.so.0, also in its later releases. */
#define NHKEX_MAX_OFFER_BYTES 2048
#define NHKEX_MAX_REPLY_BYTES 2208
#define NHKEX_MAX_SECRET_BYTES 3680
#define NHKEX_MAX_COINS_BYTES 64

/* Text, each with its NUL. */
#define NHKEX_MAX_MESSAGE_BYTES 4096
#define NHKEX_MAX_KEY_TEXT_BYTES 64
#define NHKEX_FINGERPRINT_BYTES 80

#define NHKEX_CHECKED __attribute__((__warn_unused_result__))

enum {
    NHKEX_ERR_ARGUMENT = -1,     /* a null pointer, such as a failed nhkex_scheme_find's */
    NHKEX_ERR_LENGTH = -2,       /* the message has the wrong length for the scheme */
    NHKEX_ERR_RANGE = -3,        /* the message has a coefficient that is not below q */
    NHKEX_ERR_SPENT = -4,        /* the secret or the state has been used and wiped */
    NHKEX_ERR_RANDOM = -5,       /* the system's random source failed */
    NHKEX_ERR_MESSAGE = -6,      /* the text holds no whole message of the kind that is needed */
    NHKEX_ERR_SCHEME = -7,       /* an unknown name, or an offer with a scheme that is not taken */
    NHKEX_ERR_KEY = -8,          /* a key is not valid */
    NHKEX_ERR_STATE = -9,        /* the state is damaged */
    NHKEX_ERR_OTHER_KEY = -10,   /* the message or the state was made with other keys */
    NHKEX_ERR_OTHER_OFFER = -11, /* the reply answers another offer */
    NHKEX_ERR_FORGED = -12,      /* the message fails authentication */
    NHKEX_ERR_UNCONFIRMED = -13, /* the reply does not confirm the key; the state is spent */
};

/* The kinds of key. Each has NHKEX_KEY_BYTES bytes. */
enum { NHKEX_SHARED_KEY, NHKEX_IDENTITY, NHKEX_PUBLIC_KEY };

/* Set `psk`, or `identity` and `peer`, or no key at all; then compare the fingerprints. */
typedef struct nhkex_options {
    const char *scheme;      /* NULL: offer "newhope", and accept any of dimension 768 or more */
    const uint8_t *psk;      /* a key that both sides have */
    const uint8_t *identity; /* this side's secret */
    const uint8_t *peer;     /* the other side's public key */
} nhkex_options;

/* The secrets between an offer and its reply. Never copy one. */
typedef struct nhkex_state {
    uint8_t opaque[4096];
} nhkex_state;

typedef struct nhkex_scheme nhkex_scheme;

#pragma GCC visibility push(default)

/* The exchange that nhkex(1) runs: a scheme and X25519, authenticated and confirmed. Its messages
 * are strings. `fingerprint` may be NULL. */
NHKEX_CHECKED int nhkex_exchange_offer(const nhkex_options *options, char *offer,
                                       nhkex_state *state);
NHKEX_CHECKED int nhkex_exchange_accept(const nhkex_options *options, char *reply, uint8_t *key,
                                        char *fingerprint, const char *offer, size_t offer_len);
/* Reads only `identity` of the options. Wipes the state on success and on NHKEX_ERR_UNCONFIRMED;
 * any other error leaves it unused and intact. */
NHKEX_CHECKED int nhkex_exchange_finalize(const nhkex_options *options, uint8_t *key,
                                          char *fingerprint, nhkex_state *state, const char *reply,
                                          size_t reply_len);

/* Keys as the lines in the programs' files. The second returns the length, or 0 on an error. */
NHKEX_CHECKED int nhkex_key_from_text(uint8_t *key, int kind, const char *text, size_t len);
size_t nhkex_key_to_text(char *text, int kind, const uint8_t *key);
NHKEX_CHECKED int nhkex_public_key(uint8_t *public_key, const uint8_t *identity);

const nhkex_scheme *nhkex_scheme_find(const char *name); /* NULL if unknown */
const nhkex_scheme *nhkex_scheme_at(size_t index);       /* NULL past the last one */

/* For a null scheme, the name is NULL and the sizes are 0. */
const char *nhkex_scheme_name(const nhkex_scheme *s);
size_t nhkex_offer_bytes(const nhkex_scheme *s);
size_t nhkex_reply_bytes(const nhkex_scheme *s);
size_t nhkex_secret_bytes(const nhkex_scheme *s);
size_t nhkex_offer_coins_bytes(const nhkex_scheme *s);
size_t nhkex_accept_coins_bytes(const nhkex_scheme *s);

/* The bare schemes, with no X25519, authentication or confirmation. */
NHKEX_CHECKED int nhkex_offer(const nhkex_scheme *s, uint8_t *offer, uint8_t *secret);
NHKEX_CHECKED int nhkex_accept(const nhkex_scheme *s, uint8_t *reply, uint8_t *key,
                               const uint8_t *offer, size_t offer_len);
/* Wipes the secret on success. After an error the secret is unused and intact. */
NHKEX_CHECKED int nhkex_finalize(const nhkex_scheme *s, uint8_t *key, uint8_t *secret,
                                 const uint8_t *reply, size_t reply_len);

/* For known-answer tests: the same, with the caller's coins in place of fresh ones. */
int nhkex_offer_derand(const nhkex_scheme *s, uint8_t *offer, uint8_t *secret,
                       const uint8_t *coins);
int nhkex_accept_derand(const nhkex_scheme *s, uint8_t *reply, uint8_t *key, const uint8_t *offer,
                        size_t offer_len, const uint8_t *coins);

const char *nhkex_version(void); /* of the library that is running */
const char *nhkex_backend(void); /* "portable", "avx2", "avx512" or "neon" */
const char *nhkex_strerror(int error);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
