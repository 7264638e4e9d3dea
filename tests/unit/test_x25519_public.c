#include "hybrid/x25519_public.h"

#include <setjmp.h>
#include <sodium.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

/* Each public key is the next secret. The first two are all zeros and all ones. */
static void it_agrees_with_the_ladder(void **unused)
{
    static const uint8_t base_point[32] = {9};
    uint8_t secret[32], ours[32], ladder[32];

    (void)unused;
    for (int i = 0; i < 300; i++) {
        if (i < 2)
            memset(secret, -i, sizeof secret);
        nh_x25519_public(ours, secret);
        assert_false(crypto_scalarmult(ladder, secret, base_point));
        assert_memory_equal(ours, ladder, sizeof ours);
        memcpy(secret, ours, sizeof secret);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(it_agrees_with_the_ladder)};

    return sodium_init() < 0 || cmocka_run_group_tests(tests, NULL, NULL);
}
