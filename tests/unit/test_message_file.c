#include "channel/key.h"
#include "channel/libgcrypt.h"
#include "channel/message_search.h"
#include "core/scheme.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#include "vectors.h"

struct secrets {
    uint8_t key[KEY_BYTES];
    struct nh_ephemeral offerer, accepter;
    bool identities;
    struct nh_identity offering, accepting;
};

static const struct secrets fixed = {
    .key = {7}, .offerer = {{0, 1}, {2}}, .accepter = {{0, 3}, {4}}};

struct exchange {
    struct state state;
    struct nh_identity identity;
    struct nh_session session;
    char offer[ARMOR_MAX_TEXT], reply[ARMOR_MAX_TEXT];
    size_t offer_len, reply_len;
};

static const char *read_message(struct message_file *message, enum armor_kind kind,
                                const char *text, size_t len)
{
    return message_search(message, kind, (const uint8_t *)text, len, NULL, NULL);
}

static void begin(struct exchange *x, const nhkex_scheme *scheme, const struct secrets *with)
{
    struct nh_credential offering, accepting;
    struct message_file offer;
    struct armor armor;

    if (with->identities) {
        assert_null(nh_credential_from_identities(&offering, &with->offering,
                                                  with->accepting.public, true));
        assert_null(nh_credential_from_identities(&accepting, &with->accepting,
                                                  with->offering.public, false));
    } else {
        nh_credential_from_key(&offering, with->key);
        accepting = offering;
    }
    x->identity = with->offering;
    nh_message_file_offer(&armor, &x->state, scheme, &offering, &with->offerer);
    x->offer_len = nh_armor_write(x->offer, &armor);
    assert_null(read_message(&offer, ARMOR_OFFER, x->offer, x->offer_len));
    assert_false(nh_message_file_accept(&armor, &x->session, &offer, &accepting, &with->accepter));
    x->reply_len = nh_armor_write(x->reply, &armor);
}

static void no_cut_or_changed_message_is_read(void **unused)
{
    struct exchange x;
    struct message_file message;

    (void)unused;
    begin(&x, nhkex_scheme_find("jarjar"), &fixed);

    const size_t start = strcspn(x.reply, "\n"), end = strstr(x.reply, "-----END") - x.reply;
    for (size_t i = start; i < end; i += 7) {
        const char was = x.reply[i];

        assert_non_null(read_message(&message, ARMOR_REPLY, x.reply, i));
        if (was == '\n' || was == '=')
            continue;
        x.reply[i] = was == 'Q' ? 'g' : 'Q';
        assert_non_null(read_message(&message, ARMOR_REPLY, x.reply, x.reply_len));
        x.reply[i] = was;
    }
    assert_null(read_message(&message, ARMOR_REPLY, x.reply, x.reply_len));
}

static void no_cut_or_changed_state_is_read(void **unused)
{
    struct exchange x;
    uint8_t data[STATE_MAX_BYTES];

    (void)unused;
    begin(&x, nhkex_scheme_find("jarjar"), &fixed);
    size_t len = nh_state_write(data, &x.state);
    for (size_t i = 0; i < len; i++) {
        assert_non_null(nh_state_read(&x.state, data, i));
        data[i] ^= 1;
        assert_non_null(nh_state_read(&x.state, data, len));
        data[i] ^= 1;
    }
    assert_null(nh_state_read(&x.state, data, len));
}

static void a_key_has_one_spelling(void **unused)
{
    uint8_t key[KEY_BYTES], back[KEY_BYTES];
    char text[KEY_TEXT_BYTES];

    (void)unused;
    memset(key, 0xff, sizeof key);
    size_t len = key_format(text, key, KEY_BASE64);
    assert_string_equal(text, "//////////////////////////////////////////8=\n");
    for (unsigned byte = 0; byte < 256; byte++) {
        text[5] = (char)byte;
        bool same =
            !key_parse(back, KEY_SHARED, (uint8_t *)text, len) && !memcmp(key, back, sizeof key);
        assert_int_equal(same, byte == '/');
    }
}

/* Through the state's file form, as the commands go. */
static void finish(struct exchange *x)
{
    uint8_t data[STATE_MAX_BYTES];
    struct state state;
    struct message_file reply;
    struct nh_initiator initiator;
    struct nh_opened_reply opened;
    struct nh_session session;

    assert_null(nh_state_read(&state, data, nh_state_write(data, &x->state)));
    assert_null(read_message(&reply, ARMOR_REPLY, x->reply, x->reply_len));
    assert_false(nh_message_file_open_reply(&initiator, &opened, &state, &x->identity, &reply));
    assert_false(nh_initiator_finish(&initiator, &opened, NULL, &session));
    assert_memory_equal(&session, &x->session, sizeof session);
}

/* The digest was computed with the reference model. */
static void every_scheme_gives_the_known_files(void **unused)
{
    crypto_hash_sha256_state hash;
    uint8_t digest[crypto_hash_sha256_BYTES];
    char hex[2 * sizeof digest + 1];
    struct exchange x;

    (void)unused;
    crypto_hash_sha256_init(&hash);
    for (unsigned id = 1; id <= 27; id++) {
        if (!nh_scheme_by_id(id))
            continue;
        begin(&x, nh_scheme_by_id(id), &fixed);
        finish(&x);
        crypto_hash_sha256_update(&hash, (uint8_t *)x.offer, x.offer_len);
        crypto_hash_sha256_update(&hash, (uint8_t *)x.reply, x.reply_len);
        crypto_hash_sha256_update(&hash, x.session.k1, sizeof x.session.k1);
        crypto_hash_sha256_update(&hash, x.session.h, sizeof x.session.h);
    }
    crypto_hash_sha256_final(&hash, digest);
    assert_string_equal(sodium_bin2hex(hex, sizeof hex, digest, sizeof digest),
                        "ccacb1cead40b6b9370c88f735ad722a21c9edadef808488d23943432dd2ff7b");
}

static void read_identity(FILE *file, const char *name, struct nh_identity *identity)
{
    read_field(file, name, identity->secret, sizeof identity->secret);
    nh_identity_from_secret(identity, identity->secret);
}

/* Goes on to the next case of a file exchange, and reproduces it. */
static void check_case(FILE *file, bool identities)
{
    struct secrets with = {.identities = identities};
    uint8_t use, id, digest[crypto_hash_sha256_BYTES];
    struct exchange x;

    do
        read_field(file, "use", &use, 1);
    while (use != NH_USE_FILES);
    read_field(file, "scheme", &id, 1);
    if (identities) {
        read_identity(file, "offer_identity", &with.offering);
        read_identity(file, "accept_identity", &with.accepting);
    } else {
        read_field(file, "key", with.key, KEY_BYTES);
    }
    read_field(file, "offer_x25519", with.offerer.x25519, NH_X25519_BYTES);
    read_field(file, "offer_coins", with.offerer.coins, NHKEX_MAX_COINS_BYTES);
    read_field(file, "accept_x25519", with.accepter.x25519, NH_X25519_BYTES);
    read_field(file, "accept_coins", with.accepter.coins, NHKEX_MAX_COINS_BYTES);
    begin(&x, nh_scheme_by_id(id), &with);
    finish(&x);
    expect_field(file, "h", x.session.h, sizeof x.session.h);
    expect_field(file, "k1", x.session.k1, sizeof x.session.k1);
    expect_field(file, "k2", x.session.k2, sizeof x.session.k2);
    crypto_hash_sha256(digest, (uint8_t *)x.offer, x.offer_len);
    expect_field(file, "offer_file_sha256", digest, sizeof digest);
    crypto_hash_sha256(digest, (uint8_t *)x.reply, x.reply_len);
    expect_field(file, "reply_file_sha256", digest, sizeof digest);
}

static void the_vectors_with_a_key_are_reproduced(void **unused)
{
    FILE *file = fopen(CHANNEL_VECTORS, "r");

    (void)unused;
    assert_non_null(file);
    for (int file_case = 0; file_case < 4; file_case++)
        check_case(file, false);
    fclose(file);
}

static void the_vector_with_identities_is_reproduced(void **unused)
{
    FILE *file = fopen(TUNNEL_VECTORS, "r");

    (void)unused;
    assert_non_null(file);
    check_case(file, true);
    fclose(file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_cut_or_changed_message_is_read),
        cmocka_unit_test(no_cut_or_changed_state_is_read),
        cmocka_unit_test(a_key_has_one_spelling),
        cmocka_unit_test(every_scheme_gives_the_known_files),
        cmocka_unit_test(the_vectors_with_a_key_are_reproduced),
        cmocka_unit_test(the_vector_with_identities_is_reproduced),
    };

    return !nh_crypto_init() || cmocka_run_group_tests(tests, NULL, NULL);
}
