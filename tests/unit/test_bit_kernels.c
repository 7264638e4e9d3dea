/* Each backend's hashes, samplers and packing against libsodium, FIPS 202 and their definitions. */
#include "core/sponge.h"

#include "each.h"

#include <sodium.h>

#define EACH_BACKEND(b) for (size_t index = 0; ((b) = nh_backend_at(index)); index++)

enum { N = 1024, PATTERNS = 3 };

static unsigned bits_at(const uint8_t *bytes, size_t first, unsigned count)
{
    unsigned value = 0;

    for (size_t i = first + count; i-- > first;)
        value = value << 1 | (bytes[i / 8] >> i % 8 & 1);
    return value;
}

static int weight_difference(const uint8_t *bytes, size_t first, size_t second, unsigned count)
{
    return __builtin_popcount(bits_at(bytes, first, count)) -
           __builtin_popcount(bits_at(bytes, second, count));
}

static void fill_pattern(uint8_t *bytes, size_t size, unsigned pattern)
{
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)(pattern == 0   ? next_random()
                             : pattern == 1 ? -(next_random() & 1)
                                            : 255);
}

static void hashes_of_nothing(void **state)
{
    static const char *const known[] = {[NH_SHA3_256] = "a7ffc6f8bf1ed76651c14756a061d662",
                                        [NH_SHAKE128] = "7f9c2ba4e88f827d616045507605853e",
                                        [NH_SHAKE256] = "46b9dd2b0ba88d13233b3feb743eeb24"};
    const struct nh_backend *backend;
    uint8_t out[16];
    char hex[33];

    (void)state;
    EACH_BACKEND (backend) {
        for (enum nh_hash kind = NH_SHA3_256; kind <= NH_SHAKE256; kind++) {
            nh_hash(backend, kind, out, sizeof(out), out, 0);
            assert_string_equal(sodium_bin2hex(hex, sizeof(hex), out, sizeof(out)), known[kind]);
        }
    }
}

static void streams_side_by_side(void **state)
{
    const struct nh_backend *backend;
    uint64_t suffixes[16], out[16 * 24];
    uint8_t in[33], one[NH_SHAKE128_RATE];

    (void)state;
    for (unsigned i = 0; i < 16; i++)
        suffixes[i] = i | NH_SHAKE_SUFFIX << 8;
    EACH_BACKEND (backend) {
        for (uint8_t count = 1; count <= 16; count++) {
            fill_random(in, 32);
            backend->permute_each(out, 24, NH_SHAKE128_RATE, in, suffixes, count);
            for (in[32] = 0; in[32] < count; in[32]++) {
                nh_hash(backend, NH_SHAKE128, one, sizeof(one), in, sizeof(in));
                assert_memory_equal(out + 24 * in[32], one, sizeof(one));
            }
        }
    }
}

static void keystream_and_rider(void **state)
{
    const struct nh_backend *backend;
    uint32_t ours[N], theirs[N];
    uint8_t key[32], squeezed[6 * NH_SHAKE128_RATE];
    uint64_t nonce, sponge[25], alone[25];

    (void)state;
    EACH_BACKEND (backend) {
        for (size_t run = 0; run < 14; run++) {
            struct nh_rider rider = {sponge, squeezed, run / 2};
            bool reversed = run & 1;

            fill_random(key, sizeof(key));
            fill_random(&nonce, sizeof(nonce));
            fill_random(sponge, sizeof(sponge));
            memcpy(alone, sponge, sizeof(alone));
            backend->chacha((uint8_t *)ours, sizeof(ours), key, nonce, reversed, &rider);
            crypto_stream_chacha20((uint8_t *)theirs, sizeof(theirs), (uint8_t *)&nonce, key);
            for (unsigned i = 0; i < N; i++)
                assert_int_equal(
                    ours[i],
                    theirs[reversed ? nh_reverse(i & 255, 8) << 2 | nh_reverse(i >> 8, 2) : i]);
            for (size_t block = 0; block < run / 2 - rider.blocks; block++) {
                nh_portable.permute(alone);
                assert_memory_equal(squeezed + block * NH_SHAKE128_RATE, alone, NH_SHAKE128_RATE);
            }
            assert_memory_equal(sponge, alone, sizeof(alone));
        }
    }
}

static void rejection_of_every_mask(void **state)
{
    enum { COUNT = 8 * 256 + 5, LIMIT = 61445 };
    const struct nh_backend *backend;
    uint16_t words[COUNT], wanted[COUNT], out[COUNT + NH_SLACK];
    size_t kept = 0;

    (void)state;
    for (unsigned i = 0; i < COUNT; i++) {
        bool keep = i / 8 >> i % 8 & 1;
        unsigned step = next_random() & 1 ? 0 : next_random() % (keep ? LIMIT : 65536 - LIMIT);

        words[i] = (uint16_t)(keep ? LIMIT - 1 - step : LIMIT + step);
        if (keep)
            wanted[kept++] = words[i];
    }
    EACH_BACKEND (backend) {
        assert_int_equal(backend->keep_below(out, COUNT, (uint8_t *)words, COUNT, LIMIT), kept);
        assert_memory_equal(out, wanted, 2 * kept);
        assert_true(backend->all_below(out, N, LIMIT));
        for (unsigned i = 0; i < N; out[i++] = 0) {
            out[i] = i & 1 ? LIMIT : UINT16_MAX;
            assert_false(backend->all_below(out, N, LIMIT));
        }
    }
}

static int defined_sample(const uint8_t *bytes, size_t i, size_t k)
{
    size_t nibble = 16 * (N + i % (N / 2)) + 4 * (i / (N / 2));

    if (k != 12)
        return weight_difference(bytes, 2 * k * i, 2 * k * i + k, (unsigned)k);
    return weight_difference(bytes, 16 * i, 16 * i + 8, 8) +
           weight_difference(bytes, nibble, nibble + 8, 4);
}

static void binomial_samples(void **state)
{
    static const unsigned ks[] = {1, 2, 3, 5, 8, 12, 16, 24};
    const struct nh_backend *backend;
    uint8_t bytes[6 * N + NH_SLACK];
    uint16_t out[N];

    (void)state;
    EACH_BACKEND (backend) {
        for (unsigned run = 0; run < 8 * PATTERNS; run++) {
            fill_pattern(bytes, sizeof(bytes), run / 8);
            backend->binomial(out, bytes, N, ks[run % 8]);
            for (size_t i = 0; i < N; i++)
                assert_int_equal((int16_t)out[i], defined_sample(bytes, i, ks[run % 8]));
        }
    }
}

static void packing(void **state)
{
    const struct nh_backend *backend;
    uint8_t bytes[2 * N], again[2 * N];
    uint16_t fields[N];

    (void)state;
    EACH_BACKEND (backend) {
        for (unsigned run = 0; run < 14 * PATTERNS; run++) {
            unsigned width = 1 + run % 14;

            fill_pattern(bytes, sizeof(bytes), run / 14);
            backend->unpack(fields, bytes, N, width);
            for (size_t i = 0; i < N; i++)
                assert_int_equal(fields[i], bits_at(bytes, i * width, width));
            backend->pack(again, fields, N, width);
            assert_memory_equal(again, bytes, N * width / 8);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hashes_of_nothing),   cmocka_unit_test(streams_side_by_side),
        cmocka_unit_test(keystream_and_rider), cmocka_unit_test(rejection_of_every_mask),
        cmocka_unit_test(binomial_samples),    cmocka_unit_test(packing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
