/* The public calls of the hybrid exchange: message files as text, with the caller's keys. */
#include "core/nhkex.h"

#include "core/random.h"
#include "core/wipe.h"
#include "hybrid/message_file.h"
#include "hybrid/traces.h"

#include <sodium.h>
#include <string.h>

_Static_assert(ARMOR_MAX_TEXT <= NHKEX_MAX_MESSAGE_BYTES, "every message fits");

/* How deep the frames below a call go, but for the scheme's, which wipes its own. */
enum { STACK_USED_BYTES = 20 * 1024 };

/* The arguments of one call. A step writes the outputs only once it cannot fail. */
struct call {
    const nhkex_options *options;
    const char *received;
    size_t received_len;
    char *sent, *fingerprint;
    uint8_t *key;
    nhkex_state *state;
};

/* All that a step computes, so that one wipe covers it. */
struct work {
    struct nh_identity identity;
    struct nh_credential credential;
    struct nh_ephemeral ephemeral;
    struct message_file received;
    struct armor sent;
    struct state state;
    struct nh_initiator initiator;
    struct nh_opened_reply opened;
    struct nh_session session;
};

static int make_credential(struct work *work, const nhkex_options *options, bool initiator)
{
    const uint8_t *secret = options->identity ? options->identity : options->psk;

    if (!options->identity != !options->peer || (options->identity && options->psk))
        return NHKEX_ERR_ARGUMENT;
    if (secret && nh_key_is_zero(secret))
        return NHKEX_ERR_KEY;
    if (!options->identity) {
        nh_credential_from_key(&work->credential, options->psk ? options->psk : nh_no_key);
        return 0;
    }
    nh_identity_from_secret(&work->identity, options->identity);
    if (nh_credential_from_identities(&work->credential, &work->identity, options->peer, initiator))
        return NHKEX_ERR_KEY;
    return 0;
}

/* Takes the first whole message of that kind. */
static int read_message(struct message_file *message, enum armor_kind kind, const struct call *call)
{
    const char *text = call->received, *end = text + call->received_len, *problem;

    while (nh_armor_next(&message->armor, &problem, kind, &text, end))
        if (!problem && !nh_message_file_parse(message))
            return 0;
    return NHKEX_ERR_MESSAGE;
}

static void write_outcome(const struct call *call, const struct nh_session *session)
{
    enum { GROUP_BYTES = 2, GROUP_CHARS = 5 }; /* four digits, and a blank or the NUL */
    char *group = call->fingerprint;

    memcpy(call->key, session->k1, NHKEX_KEY_BYTES);
    for (size_t at = 0; group && at < sizeof session->h; at += GROUP_BYTES, group += GROUP_CHARS) {
        sodium_bin2hex(group, GROUP_CHARS, session->h + at, GROUP_BYTES);
        if (at > 0)
            group[-1] = ' ';
    }
}

static int offer_step(struct work *work, const struct call *call)
{
    const char *name = call->options->scheme;
    const nhkex_scheme *scheme = nhkex_scheme_find(name ? name : NH_DEFAULT_SCHEME);
    int error = scheme ? make_credential(work, call->options, true) : NHKEX_ERR_SCHEME;

    if (!error)
        error = nh_fresh_coins(&work->ephemeral, sizeof work->ephemeral);
    if (error)
        return error;
    nh_message_file_offer(&work->sent, &work->state, scheme, &work->credential, &work->ephemeral);
    *call->state = (nhkex_state){{0}};
    nh_state_write(call->state->opaque, &work->state);
    nh_armor_write(call->sent, &work->sent);
    return 0;
}

static int accept_step(struct work *work, const struct call *call)
{
    const char *name = call->options->scheme;
    const nhkex_scheme *pinned = nhkex_scheme_find(name);
    int error = name && !pinned ? NHKEX_ERR_SCHEME : make_credential(work, call->options, false);

    if (!error)
        error = read_message(&work->received, ARMOR_OFFER, call);
    if (!error)
        error = nh_message_file_check_offer(&work->received, pinned, &work->credential);
    if (!error)
        error = nh_fresh_coins(&work->ephemeral, sizeof work->ephemeral);
    if (error)
        return error;

    const enum nh_handshake_fault fault = nh_message_file_accept(
        &work->sent, &work->session, &work->received, &work->credential, &work->ephemeral);
    if (fault)
        return fault == NH_HANDSHAKE_SCHEME ? NHKEX_ERR_RANGE : NHKEX_ERR_FORGED;
    nh_armor_write(call->sent, &work->sent);
    write_outcome(call, &work->session);
    return 0;
}

static int read_state(struct work *work, const struct call *call)
{
    const uint8_t *bytes = call->state->opaque, *identity = call->options->identity;

    if (sodium_is_zero(bytes, NH_HEADER_BYTES))
        return NHKEX_ERR_SPENT;
    if (nh_state_read(&work->state, bytes, nh_state_bytes(call->state)) || work->state.raw)
        return NHKEX_ERR_STATE;
    if (identity)
        nh_identity_from_secret(&work->identity, identity);
    return nh_state_takes(&work->state, identity ? &work->identity : NULL) ? 0
                                                                           : NHKEX_ERR_OTHER_KEY;
}

static int finalize_step(struct work *work, const struct call *call)
{
    int error = read_state(work, call);

    if (!error)
        error = read_message(&work->received, ARMOR_REPLY, call);
    if (!error)
        error = nh_message_file_open_reply(&work->initiator, &work->opened, &work->state,
                                           &work->identity, &work->received);
    if (error)
        return error;

    /* A peer who sees the scheme's secret used twice can learn it, so the state goes first. */
    sodium_memzero(call->state, sizeof *call->state);
    if (nh_initiator_finish(&work->initiator, &work->opened, NULL, &work->session))
        return NHKEX_ERR_UNCONFIRMED;
    write_outcome(call, &work->session);
    return 0;
}

typedef int step_function(struct work *work, const struct call *call);

/* The volatile keeps the step from being inlined, so that its frame is among those wiped. */
static __attribute__((noinline)) int with_work(step_function *volatile step,
                                               const struct call *call)
{
    struct work work;
    const int error = step(&work, call);

    nh_clear_registers();
    sodium_stackzero(STACK_USED_BYTES);
    sodium_memzero(&work, sizeof work);
    return error;
}

int nhkex_exchange_offer(const nhkex_options *options, char *offer, nhkex_state *state)
{
    if (!options || !offer || !state)
        return NHKEX_ERR_ARGUMENT;
    return with_work(offer_step, &(struct call){options, .sent = offer, .state = state});
}

int nhkex_exchange_accept(const nhkex_options *options, char *reply, uint8_t *key,
                          char *fingerprint, const char *offer, size_t offer_len)
{
    if (!options || !reply || !key || !offer)
        return NHKEX_ERR_ARGUMENT;
    return with_work(accept_step, &(struct call){options, offer, offer_len, .sent = reply,
                                                 .fingerprint = fingerprint, .key = key});
}

int nhkex_exchange_finalize(const nhkex_options *options, uint8_t *key, char *fingerprint,
                            nhkex_state *state, const char *reply, size_t reply_len)
{
    if (!options || !key || !state || !reply)
        return NHKEX_ERR_ARGUMENT;
    return with_work(finalize_step,
                     &(struct call){options, reply, reply_len, .fingerprint = fingerprint,
                                    .key = key, .state = state});
}

int nhkex_public_key(uint8_t *public_key, const uint8_t *identity)
{
    struct nh_identity both;

    if (!public_key || !identity)
        return NHKEX_ERR_ARGUMENT;
    nh_identity_from_secret(&both, identity);
    memcpy(public_key, both.public, sizeof both.public);
    sodium_memzero(&both, sizeof both);
    nh_clear_traces();
    return 0;
}
