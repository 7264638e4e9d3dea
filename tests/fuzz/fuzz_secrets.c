/* Keys of all kinds, and states: any bytes, and real ones with edits, also under a correct
 * checksum. */
#include "fuzz.h"

#include "channel/key.h"
#include "hybrid/message_file.h"

#include <sodium.h>

/* What is read as a key is in the text, digit for digit, and is read as one kind only. */
static void check_key(const uint8_t *text, size_t len)
{
    key_format_of(text, len);
    for (enum key_kind kind = KEY_SHARED; kind <= KEY_PUBLIC; kind++) {
        uint8_t key[KEY_BYTES] = {1};
        char written[KEY_TEXT_BYTES];
        size_t found = 0;
        const bool refused = key_parse(key, kind, text, len);
        uint8_t plain[KEY_BYTES];

        if (nhkex_key_from_text(plain, (int)kind, (const char *)text, len) == 0 && !refused)
            REQUIRE(memcmp(plain, key, sizeof key) == 0);
        REQUIRE(sodium_is_zero(key, sizeof key) == refused);
        if (refused)
            continue;
        REQUIRE(key_kind_of(text, len) == kind && key_is_whole(text, len));

        const size_t digits = key_format(written, key, KEY_BASE64) - 1;
        for (size_t i = 0; i < len && found < digits; i++)
            found += text[i] == (uint8_t)written[found];
        REQUIRE(found == digits);
    }
}

/* What is read as a state is written back the same. */
static bool check_state(struct state *state, const uint8_t *data, size_t len)
{
    uint8_t written[STATE_MAX_BYTES], *copy = exact_copy(data, len);
    bool refused = nh_state_read(state, copy, len);

    free(copy);
    REQUIRE(refused || (nh_state_write(written, state) == len && memcmp(written, data, len) == 0));
    return !refused;
}

static void any_bytes(struct source *source)
{
    struct state state;

    check_key(source->data, source->len);
    check_state(&state, source->data, source->len);
}

static void edited_key(struct source *source)
{
    char line[3 * KEY_TEXT_BYTES];
    uint8_t key[KEY_BYTES];
    const enum key_kind kind = take(source, KEY_PUBLIC + 1);
    const size_t margin = take(source, KEY_TEXT_BYTES);

    memset(line, ' ', sizeof line);
    const size_t len = 2 * margin + key_format_kind(line + margin, some_key, kind);
    uint8_t *text = exact_copy(line, len);
    if (!edit(source, text, len))
        REQUIRE(!key_parse(key, kind, text, len) && memcmp(key, some_key, sizeof key) == 0);
    check_key(text, len);
    free(text);
}

/* Any 32 bytes are a public key for everyone or for nobody. */
static void any_public_key(struct source *source)
{
    uint8_t key[KEY_BYTES];
    struct nh_credential credential;

    take_bytes(source, key, sizeof key);
    REQUIRE(!nh_public_key_problem(key) ==
            !nh_credential_from_identities(&credential, &as_initiator.pair.mine, key, true));
}

/* A state that was tampered with gives the right key or none. */
static void finalize(const struct state *state, const struct armor *offer,
                     const struct nh_credential *accepting)
{
    struct message_file offered = {.armor = *offer}, reply;
    struct nh_session theirs, ours;
    struct nh_initiator initiator;
    struct nh_opened_reply opened;

    REQUIRE(!nh_message_file_parse(&offered));
    memcpy(reply.offer_id, offered.offer_id, sizeof reply.offer_id);
    REQUIRE(!nh_message_file_accept(&reply.armor, &theirs, &offered, accepting, &accepter));
    if (!nh_message_file_open_reply(&initiator, &opened, state, &as_initiator.pair.mine, &reply) &&
        !nh_initiator_finish(&initiator, &opened, NULL, &ours))
        REQUIRE(memcmp(&ours, &theirs, sizeof ours) == 0);
}

static void edited_state(struct source *source)
{
    uint8_t data[STATE_MAX_BYTES] = {0};
    struct armor offer;
    struct state state;
    const bool identities = take(source, 2);

    nh_message_file_offer(&offer, &state, take_scheme(source), identities ? &as_initiator : &keyed,
                          &offerer);
    state.raw = !identities && take(source, 2);
    size_t whole = nh_state_write(data, &state);
    size_t len = take(source, 2) ? take(source, sizeof data + 1) : whole;
    bool sealed = take(source, 2) && len >= CHECKSUM_BYTES;
    bool changed = edit(source, data, take(source, 2) ? 40 : whole) || len != whole;

    if (sealed)
        nh_checksum(data + len - CHECKSUM_BYTES, data, len - CHECKSUM_BYTES);
    bool opened = check_state(&state, data, len);
    REQUIRE(changed ? sealed || !opened : opened);
    if (opened && !state.raw)
        finalize(&state, &offer, identities ? &as_responder : &keyed);
}

void fuzz(struct source *source)
{
    static void (*const cases[])(struct source *) = {any_bytes, edited_key, any_public_key,
                                                     edited_state};

    cases[take(source, sizeof cases / sizeof *cases)](source);
}
