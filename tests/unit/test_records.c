#include "channel/negotiate.h"
#include "channel/record.h"

#include <setjmp.h>
#include <sodium.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

enum { SAMPLE_BYTES = 64 };

/* Each test runs for every cipher that this build and CPU have. */
static const struct nh_cipher *cipher;

static void start_pair(struct nh_direction *out, struct nh_reader *in)
{
    static const uint8_t key[NH_CIPHER_KEY_BYTES] = {1};

    *in = (struct nh_reader){0};
    nh_direction_init(out, cipher, key);
    in->direction = *out;
}

static void records_open_however_the_link_splits_them(void **unused)
{
    enum { TOTAL = 140000 };
    static const size_t pieces[] = {1, 2, 3, 1460, 65536, 65537, 65538, 2 * (size_t)TOTAL};
    static uint8_t data[1 + TOTAL], sealed[TOTAL + 200], plain[1 + sizeof sealed];
    struct nh_direction out;
    struct nh_reader in;
    struct nh_record record;

    (void)unused;
    randombytes_buf_deterministic(data, sizeof data, (uint8_t[randombytes_SEEDBYTES]){0});
    for (size_t i = 0; i < sizeof pieces / sizeof *pieces; i++) {
        start_pair(&out, &in);

        const size_t size = nh_record_seal(&out, sealed, NH_DATA, data + 1, TOTAL);
        size_t opened = 0;

        assert_int_equal(size, nh_sealed_bytes(&out, TOTAL));
        for (const uint8_t *input = sealed; input < sealed + size;) {
            const size_t left = (size_t)(sealed + size - input);
            size_t len = left < pieces[i] ? left : pieces[i];

            while (nh_record_read(&in, &record, plain + 1 + opened, &input, &len) == NH_READ_RECORD)
                opened += record.len;
            assert_int_equal(len, 0);
        }
        assert_int_equal(opened, TOTAL);
        assert_memory_equal(plain + 1, data + 1, TOTAL);
        assert_null(in.partial);
    }
}

static enum nh_read_result read_one(struct nh_reader *in, const uint8_t *sealed, size_t len)
{
    uint8_t plain[SAMPLE_BYTES] = {0};
    struct nh_record record;
    const enum nh_read_result result = nh_record_read(in, &record, plain + 1, &sealed, &len);

    nh_reader_wipe(in);
    return result;
}

static void no_changed_record_opens(void **unused)
{
    uint8_t text[] = " text", sealed[SAMPLE_BYTES];
    struct nh_direction out;
    struct nh_reader in;

    (void)unused;
    start_pair(&out, &in);
    for (size_t bit = 0; bit < 8 * nh_sealed_bytes(&out, 4); bit++) {
        start_pair(&out, &in);

        const size_t len = nh_record_seal(&out, sealed, NH_DATA, text + 1, 4);

        sealed[bit / 8] ^= 1 << bit % 8;
        assert_int_not_equal(read_one(&in, sealed, len), NH_READ_RECORD);
    }
}

/* Lengths around the block sizes, where OCB treats the last block differently. */
static void a_failed_open_leaves_no_plaintext(void **unused)
{
    static const uint8_t key[NH_CIPHER_KEY_BYTES] = {2}, zeros[300];
    uint8_t plain[sizeof zeros], sealed[sizeof zeros + NH_MAX_TAG_BYTES], out[sizeof zeros];

    (void)unused;
    memset(plain, 'p', sizeof plain);
    for (size_t len = 1; len <= sizeof plain; len++) {
        nh_aead_seal(cipher, sealed, plain, len, NULL, 0, len, key);
        assert_true(nh_aead_open(cipher, out, sealed, len, NULL, 0, len, key));
        assert_memory_equal(out, plain, len);
        sealed[len] ^= 1;
        assert_false(nh_aead_open(cipher, out, sealed, len, NULL, 0, len, key));
        assert_memory_equal(out, zeros, len);
    }
}

static void bad_terms_fail(void **unused)
{
    static const uint8_t offers[][NH_PAYLOAD1_BYTES] = {{4, 0, 9}, {0x80, 0, 9}, {1, 0, 0}};
    static const uint8_t answers[][NH_PAYLOAD2_BYTES] = {
        {0, 0, 9}, {3, 0, 9}, {4, 0, 9}, {0x81, 0, 9}, {1, 0, 0}, {1, 0, 26}, {1, 0, 9, 1}};
    const struct nh_terms mine = {NH_CHACHA20POLY1305 | NH_AES256GCM, 25, {0}, 0};
    uint8_t answer[NH_PAYLOAD2_BYTES];
    struct nh_terms agreed;

    (void)unused;
    for (size_t i = 0; i < sizeof offers / sizeof *offers; i++)
        assert_non_null(nh_negotiate_choose(&agreed, answer, &mine, offers[i]));
    for (size_t i = 0; i < sizeof answers / sizeof *answers; i++)
        assert_non_null(nh_negotiate_check(&agreed, &mine, answers[i]));

    /* Unknown ciphers and features are passed over. */
    assert_null(nh_negotiate_choose(&agreed, answer, &mine,
                                    (uint8_t[NH_PAYLOAD1_BYTES]){0xf1, 1, 0, 0xff}));
    assert_memory_equal(answer, ((uint8_t[]){1, 0, 25, 0}), sizeof answer);
    assert_null(nh_negotiate_check(&agreed, &mine, answer));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_open_however_the_link_splits_them),
        cmocka_unit_test(no_changed_record_opens),
        cmocka_unit_test(a_failed_open_leaves_no_plaintext),
        cmocka_unit_test(bad_terms_fail),
    };
    int failed = !nh_crypto_init();

    for (size_t i = 0; !failed && (cipher = nh_cipher_at(i)); i++)
        if (!nh_cipher_unavailable(cipher))
            failed = cmocka_run_group_tests_name(cipher->name, tests, NULL, NULL);
    nh_aead_forget();
    return failed;
}
