/* The public calls of the bare schemes: each step on the active backend, with fresh coins. */
#include "core/nhkex.h"

#include "core/exchange.h"
#include "core/random.h"

#include <sodium.h>

int nhkex_offer(const nhkex_scheme *s, uint8_t *offer, uint8_t *secret)
{
    uint8_t coins[NHKEX_MAX_COINS_BYTES];
    int result = s ? nh_fresh_coins(coins, nhkex_offer_coins_bytes(s)) : NHKEX_ERR_ARGUMENT;

    if (result == 0)
        result = nhkex_offer_derand(s, offer, secret, coins);
    sodium_memzero(coins, sizeof(coins));
    return result;
}

int nhkex_accept(const nhkex_scheme *s, uint8_t *reply, uint8_t *key, const uint8_t *offer,
                 size_t offer_len)
{
    uint8_t coins[NHKEX_MAX_COINS_BYTES];
    int result = s ? nh_fresh_coins(coins, nhkex_accept_coins_bytes(s)) : NHKEX_ERR_ARGUMENT;

    if (result == 0)
        result = nhkex_accept_derand(s, reply, key, offer, offer_len, coins);
    sodium_memzero(coins, sizeof(coins));
    return result;
}

int nhkex_finalize(const nhkex_scheme *s, uint8_t *key, uint8_t *secret, const uint8_t *reply,
                   size_t reply_len)
{
    return nh_finalize(nh_backend_active(), s, key, secret, reply, reply_len);
}

int nhkex_offer_derand(const nhkex_scheme *s, uint8_t *offer, uint8_t *secret, const uint8_t *coins)
{
    return nh_offer(nh_backend_active(), s, offer, secret, coins);
}

int nhkex_accept_derand(const nhkex_scheme *s, uint8_t *reply, uint8_t *key, const uint8_t *offer,
                        size_t offer_len, const uint8_t *coins)
{
    return nh_accept(nh_backend_active(), s, reply, key, offer, offer_len, coins);
}

const char *nhkex_version(void)
{
    return NHKEX_VERSION;
}

const char *nhkex_backend(void)
{
    return nh_backend_name(nh_backend_active());
}

const char *nhkex_strerror(int error)
{
    switch (error) {
    case 0:
        return "success";
    case NHKEX_ERR_ARGUMENT:
        return "an argument is a null pointer, or the arguments do not go together";
    case NHKEX_ERR_LENGTH:
        return "the message has the wrong length for the scheme";
    case NHKEX_ERR_RANGE:
        return "the message has a coefficient that is not below the scheme's modulus";
    case NHKEX_ERR_SPENT:
        return "the secret or the state has been used already";
    case NHKEX_ERR_RANDOM:
        return "the system's random source is unavailable";
    case NHKEX_ERR_MESSAGE:
        return "the text holds no whole message of the kind that is needed";
    case NHKEX_ERR_SCHEME:
        return "the scheme is unknown, or the offer's is not one that was asked for";
    case NHKEX_ERR_KEY:
        return "a key is not valid, or not of the kind that is needed";
    case NHKEX_ERR_STATE:
        return "the state is damaged, or no offer has written it";
    case NHKEX_ERR_OTHER_KEY:
        return "the message or the state was made with other keys than the ones given";
    case NHKEX_ERR_OTHER_OFFER:
        return "the reply answers another offer";
    case NHKEX_ERR_FORGED:
        return "the message does not open: it was altered or forged";
    case NHKEX_ERR_UNCONFIRMED:
        return "the reply does not confirm the key, and the state is spent";
    default:
        return "unknown error";
    }
}
