#include "../rig/link_pair.h"

#include "core/scheme.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#include "vectors.h"

static struct side client, server;
static struct side *opener, *other;

static const struct nh_open_request web = {.service = "web"};

static int wipe(void **unused)
{
    (void)unused;
    nh_link_wipe(&client.link);
    nh_link_wipe(&server.link);
    return 0;
}

static void init_sides(void)
{
    struct nh_credential credential;

    wipe(NULL);
    nh_credential_from_key(&credential, (uint8_t[32]){7});
    side_init(&client, &credential);
    side_init(&server, &credential);
}

static void shake_hands(enum nh_use use)
{
    start_pair(&client, &server, use, nhkex_scheme_find("newhope"));
    deliver(&client, &server);
    deliver(&server, &client);
    opener = use == NH_USE_FORWARD ? &client : &server;
    other = use == NH_USE_FORWARD ? &server : &client;
}

static void make_spare(enum nh_use use)
{
    init_sides();
    shake_hands(use);
    pass_time(&client, 0, true);
    deliver(&client, &server);
    assert_int_equal(server.link.state, NH_LINK_SPARE);
}

static void make_stream(enum nh_use use)
{
    make_spare(use);
    nh_link_open(&opener->link, &opener->io, &web, false);
    deliver(opener, other);
    deliver(other, opener);
}

static void send_text(struct side *side, const char *text)
{
    uint8_t bytes[64];

    memcpy(bytes + 1, text, strlen(text) + 1);
    nh_link_send(&side->link, &side->io, bytes + 1, strlen(text));
}

/* Known answers. */

static void read_terms(FILE *file, struct nh_terms *terms, const char *ciphers, const char *period)
{
    uint8_t keepalive[2];

    read_field(file, ciphers, &terms->ciphers, 1);
    read_field(file, period, keepalive, 2);
    terms->keepalive = (uint16_t)(keepalive[0] << 8 | keepalive[1]);
}

static void read_identities(FILE *file)
{
    struct nh_identity first, second;
    uint8_t secret[NH_X25519_BYTES];

    read_field(file, "offer_identity", secret, sizeof secret);
    nh_identity_from_secret(&first, secret);
    read_field(file, "accept_identity", secret, sizeof secret);
    nh_identity_from_secret(&second, secret);
    assert_null(nh_credential_from_identities(&client.credential, &first, second.public, true));
    assert_null(nh_credential_from_identities(&server.credential, &second, first.public, false));
}

static void expect_digest(FILE *file, const char *name, const struct side *side, size_t skipped)
{
    uint8_t digest[NH_HASH_BYTES];

    nh_sha256(digest, side->wire + skipped, side->io.wire.len - skipped, "", 0);
    expect_field(file, name, digest, sizeof digest);
}

/* The records between the samples are skipped, for speed. */
static void expect_records(FILE *file, const char *role, struct side *from, struct side *to)
{
    static const unsigned counts[] = {0, 1, 65535, 65536};
    char name[32];

    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++) {
        struct nh_record record;
        const uint8_t *input = from->wire;

        from->link.out.count = to->link.in.direction.count = counts[i];
        send_raw(from, NH_DATA, "nhkex", i ? 5 : 0);
        snprintf(name, sizeof name, "%s_record_%u", role, counts[i]);
        expect_field(file, name, from->wire, from->io.wire.len);
        assert_int_equal(
            nh_record_read(&to->link.in, &record, to->plain + 1, &input, &from->io.wire.len),
            NH_READ_RECORD);
    }
}

static void run_case(FILE *file, unsigned wanted, bool has_identities)
{
    struct nh_ephemeral offerer, accepter;
    uint8_t use, scheme, key[NH_HASH_BYTES];

    init_sides();
    rewind(file);
    for (unsigned count = 0; count <= wanted; count++)
        read_field(file, "use", &use, 1);
    read_field(file, "scheme", &scheme, 1);
    if (has_identities) {
        read_identities(file);
    } else {
        read_field(file, "key", key, sizeof key);
        nh_credential_from_key(&client.credential, key);
        server.credential = client.credential;
    }
    read_field(file, "offer_x25519", offerer.x25519, NH_X25519_BYTES);
    read_field(file, "offer_coins", offerer.coins, NHKEX_MAX_COINS_BYTES);
    read_field(file, "accept_x25519", accepter.x25519, NH_X25519_BYTES);
    read_field(file, "accept_coins", accepter.coins, NHKEX_MAX_COINS_BYTES);
    read_field(file, "instance", client.settings.terms.instance, NH_INSTANCE_BYTES);
    read_terms(file, &client.settings.terms, "client_ciphers", "client_keepalive");
    read_terms(file, &server.settings.terms, "server_ciphers", "server_keepalive");
    client.settings.fixed = &offerer;
    server.settings.fixed = &accepter;

    start_pair(&client, &server, use, nh_scheme_by_id(scheme));
    expect_field(file, "header", client.wire, NH_HEADER_BYTES);
    expect_digest(file, "message1_sha256", &client, NH_HEADER_BYTES);
    deliver(&client, &server);
    expect_digest(file, "message2_sha256", &server, 1);
    deliver(&server, &client);
    expect_field(file, "k1", client.link.out.key, NH_HASH_BYTES);
    expect_field(file, "k2", server.link.out.key, NH_HASH_BYTES);
    nh_link_export_key(&server.link, key);
    expect_field(file, "exported", key, sizeof key);
    expect_records(file, "client", &client, &server);
    expect_records(file, "server", &server, &client);
}

/* Case 3 is of message files. Without AES instructions, libgcrypt's tables do for a test. */
static void the_known_answers_are_reproduced(void **unused)
{
    FILE *file = fopen(TUNNEL_VECTORS, "r");

    (void)unused;
    assert_non_null(file);
    for (unsigned count = 0; count <= 2; count++)
        run_case(file, count, false);
    run_case(file, 4, true);
    fclose(file);
}

/* The handshake. */

static void each_refusal_reaches_the_client_in_words(void **unused)
{
    static const char *const words[] = {"", "too old", "kind of tunnel", "scheme", "key", "busy"};

    (void)unused;
    for (unsigned refusal = NH_REFUSE_VERSION; refusal <= NH_REFUSE_BUSY; refusal++) {
        init_sides();
        server.settings.takes_use[NH_USE_FORWARD] = refusal > NH_REFUSE_USE;
        server.settings.takes_scheme[1] = refusal > NH_REFUSE_SCHEME;
        server.credential.psk[0] ^= refusal <= NH_REFUSE_KEY;
        server.busy = true;
        start_pair(&client, &server, NH_USE_FORWARD, nhkex_scheme_find("newhope"));
        client.wire[4] -= refusal == NH_REFUSE_VERSION;
        deliver(&client, &server);
        assert_int_equal(server.link.state, NH_LINK_LINGERING);
        assert_int_equal(server.io.wire.len, 1);
        deliver(&server, &client);
        assert_int_equal(client.link.refusal, refusal);
        assert_non_null(strstr(client.io.why, words[refusal]));
    }
}

static void an_unconfirmed_link_gets_no_record_and_times_out(void **unused)
{
    (void)unused;
    init_sides();
    server.settings.terms.keepalive = 1;
    shake_hands(NH_USE_FORWARD);
    pass_time(&server, 9999, true);
    assert_int_equal(server.link.state, NH_LINK_UNCONFIRMED);
    pass_time(&server, 1, true);
    assert_int_equal(server.link.fault, NH_FAULT_TIMEOUT);
    assert_int_equal(server.io.wire.len, 0);
}

static void open_confirms_a_new_link_with_no_ping(void **unused)
{
    (void)unused;
    init_sides();
    shake_hands(NH_USE_FORWARD);
    nh_link_open(&client.link, &client.io, &web, false);
    send_text(&client, "GET");
    deliver(&client, &server);
    assert_int_equal(server.events[NH_EVENT_PING] + server.events[NH_EVENT_READY], 0);
    assert_string_equal(server.io.request.service, "web");
    assert_memory_equal(server.io.plain.data, "GET", server.io.plain.len);
    assert_int_equal(server.io.plain.len, 3);
}

/* Spares. */

static void only_the_target_answers_an_open_that_awaits_it(void **unused)
{
    (void)unused;
    for (unsigned agreed = 0; agreed <= NH_FEATURE_CONNECTED; agreed++) {
        init_sides();
        server.settings.terms.features = NH_FEATURE_CONNECTED;
        client.settings.terms.features = (uint8_t)agreed;
        shake_hands(NH_USE_REVERSE);
        pass_time(&client, 0, true);
        deliver(&client, &server);
        nh_link_open(&server.link, &server.io, &web, true);
        deliver(&server, &client);
        deliver(&client, &server);
        assert_int_equal(server.link.unanswered, agreed);
        nh_link_connected(&client.link, &client.io);
        assert_int_equal(client.io.wire.len > 0, agreed);
        deliver(&client, &server);
        assert_false(server.link.unanswered || server.link.fault);
    }
}

static void an_unanswered_ping_fails_the_link(void **unused)
{
    (void)unused;
    make_spare(NH_USE_REVERSE);
    nh_link_ping(&server.link, &server.io, 500);
    deliver(&server, &client);
    assert_int_equal(client.io.count, 500);
    assert_int_equal(nh_link_due(&server.link), server.io.now + 10000);
    pass_time(&server, 10000, true);
    assert_int_equal(server.link.fault, NH_FAULT_SILENT);
}

static void retire_closes_a_spare_and_may_cross_an_open(void **unused)
{
    (void)unused;
    for (int crosses = 0; crosses < 2; crosses++) {
        make_spare(NH_USE_FORWARD);
        nh_link_retire(&server.link, &server.io);
        if (crosses)
            nh_link_open(&client.link, &client.io, &web, false);
        deliver(&client, &server);
        deliver(&server, &client);
        pass_time(&server, 10000, true);
        assert_int_equal(client.events[NH_EVENT_RETIRE], !crosses);
        assert_int_equal(server.link.state, crosses ? NH_LINK_OPEN : NH_LINK_CLOSED);
        assert_false(client.link.fault || server.link.fault);
    }
}

static void a_record_out_of_place_fails_the_link(void **unused)
{
    static const struct {
        enum nh_use use;
        bool is_stream, from_opener;
        unsigned type, len;
        char data[16];
    } misdeeds[] = {
        {NH_USE_FORWARD, false, true, NH_DATA, 1, "x"},
        {NH_USE_FORWARD, false, true, NH_END, 0, ""},
        {NH_USE_FORWARD, false, true, NH_RETIRE, 0, ""},
        {NH_USE_FORWARD, false, true, NH_PING, 2, "\0\1"},
        {NH_USE_FORWARD, false, true, NH_OPEN, 14, "\1a123456789012"},
        {NH_USE_FORWARD, false, true, NH_OPEN, 2, "\1A"},
        {NH_USE_FORWARD, false, true, NH_OPEN, 1, ""},
        {NH_USE_FORWARD, false, false, NH_OPEN, 2, "\1a"},
        {NH_USE_REVERSE, false, false, NH_PING, 2, ""},
        {NH_USE_REVERSE, false, true, NH_OPEN, 3, "\1a."},
        {NH_USE_REVERSE, false, true, NH_PING, 1, ""},
        {NH_USE_REVERSE, true, true, NH_PING, 2, ""},
        {NH_USE_REVERSE, true, true, NH_OPEN, 2, "\1a"},
        {NH_USE_REVERSE, true, false, NH_END, 1, ""},
        {NH_USE_REVERSE, true, false, NH_ABORT, 0, ""},
        {NH_USE_REVERSE, true, false, NH_RETIRE + 1, 0, ""},
    };

    (void)unused;
    for (size_t i = 0; i < sizeof misdeeds / sizeof *misdeeds; i++) {
        (misdeeds[i].is_stream ? make_stream : make_spare)(misdeeds[i].use);

        struct side *from = misdeeds[i].from_opener ? opener : other;
        struct side *to = misdeeds[i].from_opener ? other : opener;

        send_raw(from, misdeeds[i].type, misdeeds[i].data, misdeeds[i].len);
        deliver(from, to);
        assert_int_equal(to->link.fault, NH_FAULT_BROKEN);
        assert_int_equal(to->io.plain.len, 0);
    }
}

/* Streams. */

static void only_two_ends_make_a_clean_close(void **unused)
{
    (void)unused;
    for (int both = 0; both < 2; both++) {
        make_stream(NH_USE_REVERSE);
        nh_link_end(&client.link, &client.io);
        deliver(&client, &server);
        if (both)
            nh_link_end(&server.link, &server.io);
        nh_link_lost(&server.link, &server.io, "gone");
        assert_int_equal(server.link.fault, both ? NH_FAULT_NONE : NH_FAULT_BROKEN);
    }
}

static void a_raised_length_cannot_stall_a_quiet_stream(void **unused)
{
    (void)unused;
    make_stream(NH_USE_FORWARD);
    send_text(&client, "x");
    client.wire[0] ^= 0x80;
    for (int second = 1; second <= 75; second++) {
        assert_false(server.link.fault);
        pass_time(&client, 1000, false);
        deliver(&client, &server);
        pass_time(&server, 1000, true);
    }
    assert_int_equal(server.link.fault, NH_FAULT_SILENT);
}

static void a_slow_link_and_a_slow_application_both_live(void **unused)
{
    static uint8_t data[1 + 60000];

    (void)unused;
    make_stream(NH_USE_FORWARD);
    nh_link_send(&client.link, &client.io, data + 1, sizeof data - 1);
    while (client.io.wire.len > 0) {
        pass_time(&server, 1000, true);
        deliver_some(&client, &server, client.io.wire.len < 256 ? client.io.wire.len : 256);
    }
    assert_int_equal(server.io.plain.len, sizeof data - 1);
    pass_time(&server, 1000000, false);
    pass_time(&server, 0, true);
    pass_time(&server, 74999, true);
    assert_false(server.link.fault);
    pass_time(&server, 1, true);
    assert_int_equal(server.link.fault, NH_FAULT_SILENT);
}

#define TEST(name) cmocka_unit_test_teardown(name, wipe)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_known_answers_are_reproduced),
        TEST(each_refusal_reaches_the_client_in_words),
        TEST(an_unconfirmed_link_gets_no_record_and_times_out),
        TEST(open_confirms_a_new_link_with_no_ping),
        TEST(only_the_target_answers_an_open_that_awaits_it),
        TEST(an_unanswered_ping_fails_the_link),
        TEST(retire_closes_a_spare_and_may_cross_an_open),
        TEST(a_record_out_of_place_fails_the_link),
        TEST(only_two_ends_make_a_clean_close),
        TEST(a_raised_length_cannot_stall_a_quiet_stream),
        TEST(a_slow_link_and_a_slow_application_both_live),
    };

    return !nh_crypto_init() || cmocka_run_group_tests(tests, NULL, NULL);
}
