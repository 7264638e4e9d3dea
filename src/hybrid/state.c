#include "hybrid/state.h"

#include <sodium.h>
#include <string.h>

#define MAGIC "NHKEX STATE\n"
#define AGAIN "; make a new offer"

enum {
    AT_VERSION = sizeof MAGIC - 1,
    AT_RAW,
    AT_HEADER,
    AT_OFFER_ID = AT_HEADER + NH_HEADER_BYTES,
    AT_PUBLIC = AT_OFFER_ID + CHECKSUM_BYTES,
    AT_PEER = AT_PUBLIC + NH_X25519_BYTES,
    AFTER_PEER = AT_PEER + NH_X25519_BYTES,
};

_Static_assert(AFTER_PEER + NH_MAX_SAVED_BYTES + CHECKSUM_BYTES <= STATE_MAX_BYTES, "a state fits");
_Static_assert(STATE_MAX_BYTES <= sizeof(nhkex_state), "the opaque state holds the file");

enum { PLAIN_VERSION = 1, IDENTITIES_VERSION = 2 };

unsigned nh_state_version(const struct state *state)
{
    return state->identities ? IDENTITIES_VERSION : PLAIN_VERSION;
}

static size_t secret_at(const struct state *state)
{
    return state->identities ? AFTER_PEER : AT_PUBLIC;
}

static size_t secret_bytes(const struct state *state)
{
    const nhkex_scheme *scheme = state->header.scheme;

    return state->raw ? nhkex_secret_bytes(scheme) : nh_initiator_saved_bytes(scheme);
}

static size_t file_bytes(const struct state *state)
{
    return secret_at(state) + secret_bytes(state) + CHECKSUM_BYTES;
}

/* Reads the fields that fix the layout of the rest. False if this release does not know them. */
static bool read_layout(struct state *state, const uint8_t *data)
{
    state->identities = data[AT_VERSION] == IDENTITIES_VERSION;
    state->raw = data[AT_RAW];
    return data[AT_VERSION] == nh_state_version(state) &&
           nh_header_read(&state->header, data + AT_HEADER) == NH_HEADER_OK;
}

size_t nh_state_bytes(const nhkex_state *opaque)
{
    struct state state;

    return read_layout(&state, opaque->opaque) ? file_bytes(&state) : 0;
}

bool nh_state_takes(const struct state *state, const struct nh_identity *identity)
{
    if (!identity)
        return !state->identities;
    return state->identities && memcmp(identity->public, state->public, NH_X25519_BYTES) == 0;
}

bool nh_state_has_magic(const uint8_t *data, size_t len)
{
    /* Without the line feed, so that a state with converted line ends is called damaged. */
    return len >= AT_VERSION && sodium_memcmp(data, MAGIC, AT_VERSION - 1) == 0;
}

size_t nh_state_write(uint8_t data[STATE_MAX_BYTES], const struct state *state)
{
    size_t len = secret_at(state) + secret_bytes(state);

    memcpy(data, MAGIC, AT_VERSION);
    data[AT_VERSION] = (uint8_t)nh_state_version(state);
    data[AT_RAW] = state->raw;
    nh_header_write(data + AT_HEADER, &state->header);
    memcpy(data + AT_OFFER_ID, state->offer_id, CHECKSUM_BYTES);
    if (state->identities) {
        memcpy(data + AT_PUBLIC, state->public, NH_X25519_BYTES);
        memcpy(data + AT_PEER, state->peer, NH_X25519_BYTES);
    }
    memcpy(data + secret_at(state), state->secret, secret_bytes(state));
    nh_checksum(data + len, data, len);
    return len + CHECKSUM_BYTES;
}

const char *nh_state_read(struct state *state, const uint8_t *data, size_t len)
{
    if (len == 0)
        return "the state is empty: it has been used, under another name, or lost" AGAIN;
    if (!nh_state_has_magic(data, len))
        return "this is not a state; give the file that 'nhkex offer --state' wrote";
    if (len < AT_PUBLIC + CHECKSUM_BYTES || !nh_checksum_matches(data, len))
        return "the state is damaged or cut: its checksum is wrong" AGAIN;
    if (!read_layout(state, data))
        return "the state has a version or scheme that this release does not know; upgrade nhkex";
    if (data[AT_VERSION - 1] != '\n' || data[AT_RAW] > !state->identities ||
        state->header.use != NH_USE_FILES || len != file_bytes(state))
        return "the state is damaged: its fields do not fit together" AGAIN;
    memcpy(state->offer_id, data + AT_OFFER_ID, CHECKSUM_BYTES);
    if (state->identities) {
        memcpy(state->public, data + AT_PUBLIC, NH_X25519_BYTES);
        memcpy(state->peer, data + AT_PEER, NH_X25519_BYTES);
    }
    memcpy(state->secret, data + secret_at(state), secret_bytes(state));
    return NULL;
}
