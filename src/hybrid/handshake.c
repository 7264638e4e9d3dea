#include "hybrid/handshake.h"

#include "core/ct.h"
#include "hybrid/traces.h"
#include "hybrid/x25519_public.h"

#include <sodium.h>
#include <string.h>

static size_t payload1_bytes(const struct nh_header *header)
{
    return header->use == NH_USE_FILES ? 0 : NH_PAYLOAD1_BYTES;
}

static size_t payload2_bytes(const struct nh_header *header)
{
    return header->use == NH_USE_FILES ? 0 : NH_PAYLOAD2_BYTES;
}

size_t nh_message1_bytes(const struct nh_header *header)
{
    return NH_MESSAGE_OVERHEAD + nhkex_offer_bytes(header->scheme) + payload1_bytes(header);
}

size_t nh_message2_bytes(const struct nh_header *header)
{
    return NH_MESSAGE_OVERHEAD + nhkex_reply_bytes(header->scheme) + payload2_bytes(header);
}

const char *nh_handshake_strerror(enum nh_handshake_fault fault)
{
    static const char *const texts[] = {
        [NH_HANDSHAKE_OK] = "no fault",
        [NH_HANDSHAKE_TAG] = "the message does not open with this key",
        [NH_HANDSHAKE_X25519] = "the peer's X25519 key is not valid",
        [NH_HANDSHAKE_SCHEME] = "the peer's lattice message is not valid",
    };

    return texts[fault];
}

static void end_step(void)
{
    nh_chachapoly_forget();
    nh_clear_traces();
}

static void init_with_name(struct nh_noise *noise, const char *pattern, const nhkex_scheme *scheme)
{
    char name[96];
    char *at = stpcpy(stpcpy(stpcpy(name, "Noise_"), pattern), "hfs+psk0_25519+");

    for (const char *c = nhkex_scheme_name(scheme); *c; c++)
        if (*c != '-')
            *at++ = *c;
    at = stpcpy(at, "_ChaChaPoly_SHA256");
    nh_noise_init(noise, name, (size_t)(at - name));
}

void nh_handshake_start(struct nh_handshake *start, const struct nh_header *header,
                        const struct nh_credential *credential)
{
    const struct nh_pair *pair = &credential->pair;
    struct nh_noise *noise = &start->noise;
    uint8_t prologue[NH_HEADER_BYTES];

    start->header = *header;
    start->pair = *pair;
    nh_header_write(prologue, header);
    init_with_name(noise, pair->present ? "KK1" : "NN", header->scheme);
    nh_noise_mix_hash(noise, prologue, sizeof prologue);
    if (pair->present) {
        nh_noise_mix_hash(noise, pair->initiator ? pair->mine.public : pair->peer, NH_X25519_BYTES);
        nh_noise_mix_hash(noise, pair->initiator ? pair->peer : pair->mine.public, NH_X25519_BYTES);
    }
    nh_noise_mix_key_and_hash(noise, credential->psk);
    end_step();
}

static void mix_e(struct nh_noise *noise, const uint8_t public[NH_X25519_BYTES])
{
    nh_noise_mix_hash(noise, public, NH_X25519_BYTES);
    nh_noise_mix_key(noise, public);
}

static void write_e(struct nh_noise *noise, uint8_t *message, const struct nh_ephemeral *mine)
{
    nh_x25519_public(message, mine->x25519);
    nh_declassify(message, NH_X25519_BYTES);
    mix_e(noise, message);
}

static bool mix_dh(struct nh_noise *noise, const uint8_t mine[NH_X25519_BYTES],
                   const uint8_t theirs[NH_X25519_BYTES])
{
    uint8_t shared[NH_X25519_BYTES];

    if (!nh_x25519(shared, mine, theirs))
        return false;
    nh_noise_mix_key(noise, shared);
    sodium_memzero(shared, sizeof shared);
    return true;
}

/* The tokens se and es, which prove the initiator's identity and then the responder's. */
static bool mix_identities(struct nh_noise *noise, const struct nh_pair *pair,
                           const uint8_t my_e[NH_X25519_BYTES],
                           const uint8_t their_e[NH_X25519_BYTES])
{
    if (!pair->present)
        return true;
    if (pair->initiator)
        return mix_dh(noise, pair->mine.secret, their_e) && mix_dh(noise, my_e, pair->peer);
    return mix_dh(noise, my_e, pair->peer) && mix_dh(noise, pair->mine.secret, their_e);
}

/* Where the payload starts in a message that carries `len` bytes of the scheme's. */
static size_t payload_at(size_t len)
{
    return NH_X25519_BYTES + len + NH_NOISE_TAG_BYTES;
}

static void split(const struct nh_noise *noise, struct nh_session *session)
{
    nh_noise_split(noise, session->k1, session->k2);
    memcpy(session->h, noise->h, sizeof session->h);
}

void nh_initiator_write_derand(struct nh_initiator *initiator, const struct nh_handshake *start,
                               uint8_t *message1, const uint8_t *payload,
                               const struct nh_ephemeral *mine)
{
    struct nh_noise *noise = &initiator->handshake.noise;
    const size_t len = nhkex_offer_bytes(start->header.scheme);
    uint8_t offer[NHKEX_MAX_OFFER_BYTES];

    initiator->handshake = *start;
    write_e(noise, message1, mine);
    memcpy(initiator->x25519, mine->x25519, sizeof mine->x25519);
    nhkex_offer_derand(start->header.scheme, offer, initiator->secret, mine->coins);
    nh_noise_encrypt(noise, message1 + NH_X25519_BYTES, offer, len);
    nh_noise_encrypt(noise, message1 + payload_at(len), payload, payload1_bytes(&start->header));
    end_step();
}

enum nh_handshake_fault nh_initiator_open(const struct nh_initiator *initiator,
                                          struct nh_opened_reply *opened, const uint8_t *message2)
{
    const struct nh_handshake *handshake = &initiator->handshake;
    const size_t len = nhkex_reply_bytes(handshake->header.scheme);
    enum nh_handshake_fault fault = NH_HANDSHAKE_OK;

    memcpy(opened->sealed_payload, message2 + payload_at(len),
           payload2_bytes(&handshake->header) + NH_NOISE_TAG_BYTES);
    memcpy(opened->peer_x25519, message2, NH_X25519_BYTES);
    opened->noise = handshake->noise;
    mix_e(&opened->noise, message2);
    if (!mix_dh(&opened->noise, initiator->x25519, message2))
        fault = NH_HANDSHAKE_X25519;
    else if (!nh_noise_decrypt(&opened->noise, opened->reply, message2 + NH_X25519_BYTES, len))
        fault = NH_HANDSHAKE_TAG;
    if (fault)
        sodium_memzero(opened, sizeof *opened);
    end_step();
    return fault;
}

static enum nh_handshake_fault read_ekem(struct nh_initiator *initiator,
                                         struct nh_opened_reply *opened, uint8_t *payload)
{
    const struct nh_handshake *handshake = &initiator->handshake;
    uint8_t key[NHKEX_KEY_BYTES];

    if (nhkex_finalize(handshake->header.scheme, key, initiator->secret, opened->reply,
                       nhkex_reply_bytes(handshake->header.scheme)) != 0)
        return NH_HANDSHAKE_SCHEME;
    nh_noise_mix_key(&opened->noise, key);
    sodium_memzero(key, sizeof key);
    if (!mix_identities(&opened->noise, &handshake->pair, initiator->x25519, opened->peer_x25519))
        return NH_HANDSHAKE_X25519;
    if (!nh_noise_decrypt(&opened->noise, payload, opened->sealed_payload,
                          payload2_bytes(&handshake->header)))
        return NH_HANDSHAKE_TAG;
    return NH_HANDSHAKE_OK;
}

enum nh_handshake_fault nh_initiator_finish(struct nh_initiator *initiator,
                                            struct nh_opened_reply *opened, uint8_t *payload,
                                            struct nh_session *session)
{
    const enum nh_handshake_fault fault = read_ekem(initiator, opened, payload);

    if (!fault)
        split(&opened->noise, session);
    sodium_memzero(initiator, sizeof *initiator);
    sodium_memzero(opened, sizeof *opened);
    end_step();
    return fault;
}

size_t nh_initiator_saved_bytes(const nhkex_scheme *scheme)
{
    return NH_SAVED_OVERHEAD + nhkex_secret_bytes(scheme);
}

/* The cipher key is left out: message 2 replaces it before its first use. */
void nh_initiator_save(const struct nh_initiator *initiator, uint8_t *saved)
{
    const struct nh_handshake *handshake = &initiator->handshake;

    memcpy(saved, handshake->noise.ck, NH_HASH_BYTES);
    memcpy(saved + NH_HASH_BYTES, handshake->noise.h, NH_HASH_BYTES);
    memcpy(saved + 2 * (size_t)NH_HASH_BYTES, initiator->x25519, NH_X25519_BYTES);
    memcpy(saved + NH_SAVED_OVERHEAD, initiator->secret,
           nhkex_secret_bytes(handshake->header.scheme));
}

void nh_initiator_restore(struct nh_initiator *initiator, const struct nh_header *header,
                          const struct nh_pair *pair, const uint8_t *saved)
{
    struct nh_handshake *handshake = &initiator->handshake;

    *handshake = (struct nh_handshake){.header = *header, .pair = *pair};
    memcpy(handshake->noise.ck, saved, NH_HASH_BYTES);
    memcpy(handshake->noise.h, saved + NH_HASH_BYTES, NH_HASH_BYTES);
    memcpy(initiator->x25519, saved + 2 * (size_t)NH_HASH_BYTES, NH_X25519_BYTES);
    memcpy(initiator->secret, saved + NH_SAVED_OVERHEAD, nhkex_secret_bytes(header->scheme));
}

enum nh_handshake_fault nh_responder_read(struct nh_responder *responder,
                                          const struct nh_handshake *start, const uint8_t *message1,
                                          uint8_t *payload)
{
    struct nh_noise *noise = &responder->handshake.noise;
    const size_t len = nhkex_offer_bytes(start->header.scheme);

    responder->handshake = *start;
    memcpy(responder->peer_x25519, message1, NH_X25519_BYTES);
    mix_e(noise, message1);

    const bool opened =
        nh_noise_decrypt(noise, responder->offer, message1 + NH_X25519_BYTES, len) &&
        nh_noise_decrypt(noise, payload, message1 + payload_at(len),
                         payload1_bytes(&start->header));

    if (!opened)
        sodium_memzero(responder, sizeof *responder);
    end_step();
    return opened ? NH_HANDSHAKE_OK : NH_HANDSHAKE_TAG;
}

static enum nh_handshake_fault write_ekem(struct nh_responder *responder, uint8_t *message2,
                                          const uint8_t *payload, const struct nh_ephemeral *mine)
{
    struct nh_handshake *handshake = &responder->handshake;
    const size_t len = nhkex_reply_bytes(handshake->header.scheme);
    uint8_t reply[NHKEX_MAX_REPLY_BYTES];
    uint8_t key[NHKEX_KEY_BYTES];

    if (nhkex_accept_derand(handshake->header.scheme, reply, key, responder->offer,
                            nhkex_offer_bytes(handshake->header.scheme), mine->coins) != 0)
        return NH_HANDSHAKE_SCHEME;
    nh_noise_encrypt(&handshake->noise, message2 + NH_X25519_BYTES, reply, len);
    nh_noise_mix_key(&handshake->noise, key);
    sodium_memzero(key, sizeof key);
    if (!mix_identities(&handshake->noise, &handshake->pair, mine->x25519, responder->peer_x25519))
        return NH_HANDSHAKE_X25519;
    nh_noise_encrypt(&handshake->noise, message2 + payload_at(len), payload,
                     payload2_bytes(&handshake->header));
    return NH_HANDSHAKE_OK;
}

enum nh_handshake_fault nh_responder_write_derand(struct nh_responder *responder, uint8_t *message2,
                                                  const uint8_t *payload,
                                                  struct nh_session *session,
                                                  const struct nh_ephemeral *mine)
{
    struct nh_noise *noise = &responder->handshake.noise;
    enum nh_handshake_fault fault = NH_HANDSHAKE_X25519;

    write_e(noise, message2, mine);
    if (mix_dh(noise, mine->x25519, responder->peer_x25519))
        fault = write_ekem(responder, message2, payload, mine);
    if (!fault)
        split(noise, session);
    sodium_memzero(responder, sizeof *responder);
    end_step();
    return fault;
}
