#include "hybrid/message_file.h"

#include "core/scheme.h"

#include <sodium.h>
#include <string.h>

#define OFFER_PREFIX NH_HEADER_BYTES
#define REPLY_PREFIX (NH_HEADER_BYTES + CHECKSUM_BYTES)

bool nh_message_file_is_keyed(const struct nh_header *header)
{
    struct nh_credential none;

    nh_credential_from_key(&none, nh_no_key);
    return memcmp(none.id, header->key_id, sizeof none.id) != 0;
}

static size_t body_bytes(enum armor_kind kind, const struct nh_header *header)
{
    return kind == ARMOR_OFFER ? OFFER_PREFIX + nh_message1_bytes(header)
                               : REPLY_PREFIX + nh_message2_bytes(header);
}

static const char *read_header(struct nh_header *header, const struct armor *armor)
{
    enum nh_header_fault fault =
        armor->len < NH_HEADER_BYTES ? NH_HEADER_MAGIC : nh_header_read(header, armor->body);

    if (fault == NH_HEADER_MAGIC)
        return "the message does not start with a header; have it made again with nhkex";
    if (fault == NH_HEADER_VERSION && header->version != NH_FILES_VERSION)
        return "the message has a version other than 1, which this release reads; upgrade nhkex";
    if (fault == NH_HEADER_VERSION || fault == NH_HEADER_USE || header->use != NH_USE_FILES)
        return "the message is meant for another use, such as a tunnel, not for a file exchange";
    if (fault == NH_HEADER_SCHEME)
        return "the message has a scheme that this release does not know; upgrade nhkex";
    return NULL;
}

const char *nh_message_file_parse(struct message_file *message)
{
    const struct armor *armor = &message->armor;
    const char *problem = read_header(&message->header, armor);

    if (problem)
        return problem;
    if (armor->len != body_bytes(armor->kind, &message->header))
        return "the message has the wrong length for its scheme; have it made again with nhkex";
    if (armor->kind == ARMOR_OFFER)
        nh_checksum(message->offer_id, armor->body, armor->len);
    else
        memcpy(message->offer_id, armor->body + NH_HEADER_BYTES, CHECKSUM_BYTES);
    return NULL;
}

/* Starts the handshake, and the message that this side will send. */
static void begin(struct nh_handshake *start, struct armor *armor, enum armor_kind kind,
                  const struct nh_header *header, const struct nh_credential *credential)
{
    nh_handshake_start(start, header, credential);
    armor->kind = kind;
    armor->len = body_bytes(kind, header);
    nh_header_write(armor->body, header);
}

void nh_message_file_offer(struct armor *offer, struct state *state, const nhkex_scheme *scheme,
                           const struct nh_credential *credential, const struct nh_ephemeral *mine)
{
    struct nh_handshake start;
    struct nh_initiator initiator;

    *state = (struct state){.header = {.use = NH_USE_FILES, .scheme = scheme}};
    memcpy(state->header.key_id, credential->id, sizeof credential->id);
    state->identities = credential->pair.present;
    memcpy(state->public, credential->pair.mine.public, sizeof state->public);
    memcpy(state->peer, credential->pair.peer, sizeof state->peer);
    begin(&start, offer, ARMOR_OFFER, &state->header, credential);
    nh_initiator_write_derand(&initiator, &start, offer->body + OFFER_PREFIX, NULL, mine);
    nh_initiator_save(&initiator, state->secret);
    nh_checksum(state->offer_id, offer->body, offer->len);
    sodium_memzero(&start, sizeof start);
    sodium_memzero(&initiator, sizeof initiator);
}

int nh_message_file_check_offer(const struct message_file *offer, const nhkex_scheme *pinned,
                                const struct nh_credential *credential)
{
    const struct nh_header *header = &offer->header;

    if (pinned ? header->scheme != pinned : !nh_scheme_accepted_by_default(header->scheme))
        return NHKEX_ERR_SCHEME;
    if (memcmp(header->key_id, credential->id, sizeof credential->id) != 0)
        return NHKEX_ERR_OTHER_KEY;
    return 0;
}

enum nh_handshake_fault nh_message_file_accept(struct armor *reply, struct nh_session *session,
                                               const struct message_file *offer,
                                               const struct nh_credential *credential,
                                               const struct nh_ephemeral *mine)
{
    struct nh_handshake start;
    struct nh_responder responder;

    begin(&start, reply, ARMOR_REPLY, &offer->header, credential);
    memcpy(reply->body + NH_HEADER_BYTES, offer->offer_id, CHECKSUM_BYTES);
    enum nh_handshake_fault fault =
        nh_responder_read(&responder, &start, offer->armor.body + OFFER_PREFIX, NULL);
    sodium_memzero(&start, sizeof start);
    if (fault != NH_HANDSHAKE_OK)
        return fault;
    return nh_responder_write_derand(&responder, reply->body + REPLY_PREFIX, NULL, session, mine);
}

int nh_message_file_open_reply(struct nh_initiator *initiator, struct nh_opened_reply *opened,
                               const struct state *state, const struct nh_identity *identity,
                               const struct message_file *reply)
{
    struct nh_pair pair = {.present = state->identities, .initiator = true};
    uint8_t header[NH_HEADER_BYTES];

    nh_header_write(header, &state->header);
    if (memcmp(reply->offer_id, state->offer_id, CHECKSUM_BYTES) != 0)
        return NHKEX_ERR_OTHER_OFFER;
    if (memcmp(reply->armor.body, header, sizeof header) != 0)
        return NHKEX_ERR_OTHER_KEY;

    if (pair.present) {
        pair.mine = *identity;
        memcpy(pair.peer, state->peer, sizeof pair.peer);
    }
    nh_initiator_restore(initiator, &state->header, &pair, state->secret);
    sodium_memzero(&pair, sizeof pair);
    if (nh_initiator_open(initiator, opened, reply->armor.body + REPLY_PREFIX) != NH_HANDSHAKE_OK)
        return NHKEX_ERR_FORGED;
    return 0;
}
