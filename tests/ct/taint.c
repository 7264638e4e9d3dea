/* Runs exchanges on secrets that are marked as undefined, so that valgrind or MemorySanitizer
 * reports any branch or address that depends on one.
 *
 *     taint BACKEND exchange|channel
 *     taint BACKEND branch|address SCHEME|noise|product
 *
 * The second form plants such a leak on a scheme's key or on a kernel's result, and says when. That
 * it is caught, and nothing before it, shows that the marks reach all the way through. */
#include "marks.h"

#include "channel/cipher.h"
#include "channel/handshake.h"
#include "channel/key.h"
#include "core/exchange.h"
#include "core/work.h"

#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool exchange(const nhkex_scheme *s, bool forge, uint8_t key[NHKEX_KEY_BYTES])
{
    uint8_t offer[NHKEX_MAX_OFFER_BYTES], reply[NHKEX_MAX_REPLY_BYTES], keys[2][NHKEX_KEY_BYTES];
    uint8_t secret[NHKEX_MAX_SECRET_BYTES], coins[NHKEX_MAX_COINS_BYTES];

    make_secret(coins, sizeof(coins));
    int error = nhkex_offer_derand(s, offer, secret, coins);
    make_secret(coins, sizeof(coins));
    error |= nhkex_accept_derand(s, reply, keys[0], offer, nhkex_offer_bytes(s), coins);
    reply[0] ^= forge;
    classify(secret, nhkex_secret_bytes(s));
    error |= nhkex_finalize(s, keys[1], secret, reply, nhkex_reply_bytes(s));
    memcpy(key, keys[1], NHKEX_KEY_BYTES);
    return !error && same_secrets(keys[0], keys[1], NHKEX_KEY_BYTES) != forge;
}

#ifndef NH_MEMORY_SANITIZER
/* Both of these end in a verdict that is public: that a tag is right, or that a point is not zero.
 * verdicts.supp allows their branch on it; the linker sends the handshake's calls here. */
__typeof__(crypto_scalarmult) __real_crypto_scalarmult, __wrap_crypto_scalarmult;
__typeof__(nh_aead_open) __real_nh_aead_open, __wrap_nh_aead_open;

int __wrap_crypto_scalarmult(uint8_t *out, const uint8_t *scalar, const uint8_t *point)
{
    int result = __real_crypto_scalarmult(out, scalar, point);

    nh_declassify(&result, sizeof(result));
    return result;
}

/* What the handshake decrypts is the scheme's messages and the payloads, which are no secrets. */
bool __wrap_nh_aead_open(const struct nh_cipher *cipher, uint8_t *plain, const uint8_t *sealed,
                         size_t size, const uint8_t *ad, size_t ad_size, uint64_t nonce,
                         const uint8_t *key)
{
    bool opened = __real_nh_aead_open(cipher, plain, sealed, size, ad, ad_size, nonce, key);

    nh_declassify(&opened, sizeof(opened));
    nh_declassify(plain, size);
    return opened;
}
#endif

static void make_identity(struct nh_identity *identity)
{
    uint8_t secret[NH_X25519_BYTES];

    make_secret(secret, sizeof(secret));
    nh_identity_from_secret(identity, secret);
    nh_declassify(identity->public, sizeof(identity->public));
}

static bool handshake(const nhkex_scheme *s, const struct nh_credential *mine,
                      const struct nh_credential *theirs)
{
    const struct nh_header header = {.use = NH_USE_FORWARD, .scheme = s};
    uint8_t payload[NH_PAYLOAD1_BYTES] = {1, 0, 25};
    uint8_t first[NH_MAX_MESSAGE1_BYTES], second[NH_MAX_MESSAGE2_BYTES];
    struct nh_ephemeral secrets;
    struct nh_handshake start;
    struct nh_initiator initiator;
    struct nh_responder responder;
    struct nh_opened_reply opened;
    struct nh_session near, far;

    nh_handshake_start(&start, &header, mine);
    make_secret(&secrets, sizeof(secrets));
    nh_initiator_write(&initiator, &start, first, payload, &secrets);
    nh_declassify(first, sizeof(first));
    nh_handshake_start(&start, &header, theirs);
    make_secret(&secrets, sizeof(secrets));
    if (nh_responder_read(&responder, &start, first, payload) ||
        nh_responder_write(&responder, second, payload, &far, &secrets))
        return false;
    nh_declassify(second, sizeof(second));
    return !nh_initiator_open(&initiator, &opened, second) &&
           !nh_initiator_finish(&initiator, &opened, payload, &near) &&
           same_secrets(near.k1, far.k1, sizeof(near.k1));
}

/* Handshakes with a key and with identities, a derived key, and every way to write one. */
static bool channel(void)
{
    uint8_t key[KEY_BYTES];
    char text[KEY_TEXT_BYTES];
    struct nh_credential mine, theirs;
    struct nh_identity a, b;

    make_secret(key, sizeof(key));
    nh_hkdf((uint8_t *[]){key, NULL}, (uint8_t[NH_HASH_BYTES]){0}, key, sizeof(key), "label");
    for (enum key_format format = KEY_BASE64; format <= KEY_AGE_PQ; format++)
        key_format(text, key, format);
    key_format_kind(text, key, KEY_IDENTITY);
    nh_credential_from_key(&mine, key);
    for (size_t i = 0; nhkex_scheme_at(i); i++)
        if (!handshake(nhkex_scheme_at(i), &mine, &mine))
            return false;
    make_identity(&a);
    make_identity(&b);
    return !nh_credential_from_identities(&mine, &a, b.public, true) &&
           !nh_credential_from_identities(&theirs, &b, a.public, false) &&
           handshake(nhkex_scheme_at(0), &mine, &theirs);
}

/* A byte that only the marks on a secret input can have marked. */
static uint8_t secret_result(const char *source)
{
    static uint64_t scratch[NH_WORK_BYTES / 8] __attribute__((aligned(64)));
    static uint16_t in[NH_MAX_N], public[NH_MAX_N], out[NH_MAX_N];
    const nhkex_scheme *s = nhkex_scheme_find("compact1024-3329");
    const struct nh_ring *ring = nh_ring_for(nh_backend_active(), s);

    memset(public, 1, sizeof(public));
    make_secret(in, sizeof(in));
    if (strcmp(source, "noise") == 0)
        nh_backend_active()->binomial(out, (const uint8_t *)in, NH_MAX_N, 8, NH_MAX_N);
    else if (strcmp(source, "product") == 0)
        nh_backend_active()->multiply(ring, out, public, in, scratch);
    else if (!exchange(nhkex_scheme_find(source), false, (uint8_t *)out))
        exit(1);
    return (uint8_t)out[0];
}

static volatile uint8_t table[256];

static void plant(const char *leak, uint8_t secret)
{
    fputs("planting a leak\n", stderr);
    if (strcmp(leak, "address") == 0)
        table[secret] = 1;
    else if (secret & 1)
        table[0] = 1;
    fputs("the leak went unseen\n", stderr);
}

int main(int argc, char **argv)
{
    uint8_t key[NHKEX_KEY_BYTES];
    const nhkex_scheme *s;

    if (argc < 3 || setenv("NHKEX_BACKEND", argv[1], 1) != 0 ||
        strcmp(nhkex_backend(), argv[1]) != 0)
        return 2;
    if (argc == 4) {
        plant(argv[2], secret_result(argv[3]));
        return 0;
    }
    for (size_t i = 0; (s = nhkex_scheme_at(i)); i++)
        if (!exchange(s, false, key) ||
            (s->construction->rejects_implicitly && !exchange(s, true, key)))
            return 1;
    return strcmp(argv[2], "channel") == 0 && !(nh_crypto_init() && channel());
}
