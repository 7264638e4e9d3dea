/* The library's public exchange, on libsodium's primitives, with every key and random byte marked
 * as undefined. With an argument, it ends with a branch on the key, which valgrind must report. */
#include "marks.h"

#include "core/nhkex.h"

#include <stdio.h>
#include <sys/random.h>

/* Takes the place of the C library's. */
ssize_t getrandom(void *out, size_t size, unsigned flags)
{
    (void)flags;
    make_secret(out, size);
    return (ssize_t)size;
}

static bool exchange(const nhkex_options *offering, const nhkex_options *accepting,
                     uint8_t key[NHKEX_KEY_BYTES])
{
    char offer[NHKEX_MAX_MESSAGE_BYTES], reply[NHKEX_MAX_MESSAGE_BYTES];
    char fingerprint[NHKEX_FINGERPRINT_BYTES], line[NHKEX_MAX_KEY_TEXT_BYTES];
    uint8_t keys[2][NHKEX_KEY_BYTES];
    nhkex_state state;

    if (nhkex_exchange_offer(offering, offer, &state) ||
        nhkex_exchange_accept(accepting, reply, keys[0], fingerprint, offer, strlen(offer)) ||
        nhkex_exchange_finalize(offering, keys[1], fingerprint, &state, reply, strlen(reply)))
        return false;
    memcpy(key, keys[1], NHKEX_KEY_BYTES);
    return nhkex_key_to_text(line, NHKEX_IDENTITY, key) > 0 &&
           same_secrets(keys[0], keys[1], NHKEX_KEY_BYTES);
}

int main(int argc, char **argv)
{
    uint8_t secrets[2][NHKEX_KEY_BYTES], publics[2][NHKEX_KEY_BYTES], key[NHKEX_KEY_BYTES];
    const nhkex_options none = {0}, shared = {.scheme = "mlkem768", .psk = secrets[0]};
    const nhkex_options first = {.identity = secrets[0], .peer = publics[1]};
    const nhkex_options second = {.identity = secrets[1], .peer = publics[0]};

    for (int i = 0; i < 2; i++) {
        make_secret(secrets[i], NHKEX_KEY_BYTES);
        if (nhkex_public_key(publics[i], secrets[i]))
            return 1;
    }
    if (!exchange(&first, &second, key) || !exchange(&shared, &shared, key) ||
        !exchange(&none, &none, key))
        return 1;
    if (argc > 1) {
        fprintf(stderr, "planting a %s\n", argv[1]);
        if (key[0] & 1)
            fputs("the leak went unseen\n", stderr);
    }
    return 0;
}
