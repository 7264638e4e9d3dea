#include "hybrid/credential.h"

#include "core/ct.h"
#include "hybrid/traces.h"

#include <sodium.h>
#include <string.h>

#define PAIR_LABEL "nhkex pair"
#define INVALID_PUBLIC_KEY                                                                         \
    "this is not a valid public key; ask for the line that 'nhkex pubkey' prints"

const uint8_t nh_no_key[NH_HASH_BYTES] = {0};

bool nh_key_is_zero(const uint8_t key[NH_HASH_BYTES])
{
    return nh_public_verdict(sodium_is_zero(key, NH_HASH_BYTES));
}

bool nh_x25519(uint8_t shared[NH_X25519_BYTES], const uint8_t secret[NH_X25519_BYTES],
               const uint8_t public[NH_X25519_BYTES])
{
    return nh_public_verdict(crypto_scalarmult(shared, secret, public) == 0);
}

void nh_identity_from_secret(struct nh_identity *identity, const uint8_t secret[NH_X25519_BYTES])
{
    memmove(identity->secret, secret, NH_X25519_BYTES);
    crypto_scalarmult_base(identity->public, identity->secret);
    nh_declassify(identity->public, sizeof identity->public);
    nh_clear_traces();
}

static void derive(uint8_t out[NH_HASH_BYTES], const uint8_t key[NH_HASH_BYTES], const char *label)
{
    nh_hmac(out, key, label, strlen(label));
}

void nh_credential_from_key(struct nh_credential *credential, const uint8_t key[NH_HASH_BYTES])
{
    uint8_t whole[NH_HASH_BYTES];

    *credential = (struct nh_credential){0};
    derive(whole, key, "nhkex key id");
    memcpy(credential->id, whole, sizeof credential->id);
    nh_declassify(credential->id, sizeof credential->id);
    derive(credential->psk, key, "nhkex psk");
    sodium_memzero(whole, sizeof whole);
    nh_clear_traces();
}

/* X25519 takes a number from 2^255 - 19 up as another spelling of a smaller one. No identity has
 * such a public key, so the peer would hash other bytes than we do. */
static bool is_reduced(const uint8_t public[NH_X25519_BYTES])
{
    uint8_t prime[NH_X25519_BYTES];

    memset(prime, 0xff, sizeof prime);
    prime[0] = 0xed;
    prime[sizeof prime - 1] = 0x7f;
    return sodium_compare(public, prime, sizeof prime) < 0;
}

/* A point of low order gives the all-zero result with every secret, so any one will do. */
const char *nh_public_key_problem(const uint8_t public[NH_X25519_BYTES])
{
    uint8_t any[NH_X25519_BYTES] = {0}, result[NH_X25519_BYTES];

    return is_reduced(public) && nh_x25519(result, any, public) ? NULL : INVALID_PUBLIC_KEY;
}

const char *nh_credential_from_identities(struct nh_credential *credential,
                                          const struct nh_identity *mine,
                                          const uint8_t peer[NH_X25519_BYTES], bool initiator)
{
    uint8_t key[NH_HASH_BYTES], input[sizeof PAIR_LABEL - 1 + 2 * (size_t)NH_X25519_BYTES];

    if (memcmp(peer, mine->public, NH_X25519_BYTES) == 0)
        return "this is your own public key, but the other side's is needed here";
    if (!is_reduced(peer) || !nh_x25519(key, mine->secret, peer)) {
        nh_clear_traces();
        return INVALID_PUBLIC_KEY;
    }

    uint8_t *at = mempcpy(input, PAIR_LABEL, sizeof PAIR_LABEL - 1);
    at = mempcpy(at, initiator ? mine->public : peer, NH_X25519_BYTES);
    memcpy(at, initiator ? peer : mine->public, NH_X25519_BYTES);
    nh_hmac(key, key, input, sizeof input);
    nh_credential_from_key(credential, key);
    sodium_memzero(key, sizeof key);

    credential->pair.present = true;
    credential->pair.initiator = initiator;
    credential->pair.mine = *mine;
    memcpy(credential->pair.peer, peer, NH_X25519_BYTES);
    return NULL;
}
