/* The handshake carried in two message files:
 *
 *     offer = header | message 1          reply = header | offer id | message 2
 *
 * An exchange without authentication uses the key of all zeros. */
#ifndef NHKEX_HYBRID_MESSAGE_FILE_H
#define NHKEX_HYBRID_MESSAGE_FILE_H

#include "hybrid/state.h"

#define NH_DEFAULT_SCHEME "newhope"

struct message_file {
    struct nh_header header;
    uint8_t offer_id[CHECKSUM_BYTES];
    struct armor armor;
    bool has_rival; /* the text holds another message that may be the one meant */
};

/* Whether a key other than the one of all zeros is named. */
bool nh_message_file_is_keyed(const struct nh_header *header);

/* Fills in the header and the offer id from `armor`. Returns NULL, or what is wrong. */
const char *nh_message_file_parse(struct message_file *message);

void nh_message_file_offer(struct armor *offer, struct state *state, const nhkex_scheme *scheme,
                           const struct nh_credential *credential, const struct nh_ephemeral *mine);

/* 0 if the offer names our key, and the pinned scheme or, where that is NULL, one that is taken by
 * default. Otherwise NHKEX_ERR_SCHEME or NHKEX_ERR_OTHER_KEY. */
int nh_message_file_check_offer(const struct message_file *offer, const nhkex_scheme *pinned,
                                const struct nh_credential *credential);

enum nh_handshake_fault nh_message_file_accept(struct armor *reply, struct nh_session *session,
                                               const struct message_file *offer,
                                               const struct nh_credential *credential,
                                               const struct nh_ephemeral *mine);

/* Checks all of a reply that can be checked without the scheme's secret; nh_initiator_finish does
 * the rest. `identity` is read only if the state has identities, and must be the state's. Returns
 * 0, NHKEX_ERR_OTHER_OFFER, NHKEX_ERR_OTHER_KEY or NHKEX_ERR_FORGED. The caller wipes both results.
 */
int nh_message_file_open_reply(struct nh_initiator *initiator, struct nh_opened_reply *opened,
                               const struct state *state, const struct nh_identity *identity,
                               const struct message_file *reply);

#endif
