/* One side of an exchange, with nothing but the installed header:
 *
 *     library_peer offer|accept [PSK | IDENTITY PEER]
 *
 * Messages go over standard input and output. The key and the fingerprint go to standard error. */
#include <nhkex.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void check(int error)
{
    if (!error)
        return;
    fprintf(stderr, "%s\n", nhkex_strerror(error));
    exit(1);
}

static const uint8_t *load(uint8_t key[NHKEX_KEY_BYTES], int kind, const char *path)
{
    char text[256];
    FILE *file = fopen(path, "r");

    if (!file)
        exit(2);
    check(nhkex_key_from_text(key, kind, text, fread(text, 1, sizeof text, file)));
    fclose(file);
    return key;
}

int main(int argc, char **argv)
{
    char sent[NHKEX_MAX_MESSAGE_BYTES], received[NHKEX_MAX_MESSAGE_BYTES];
    char fingerprint[NHKEX_FINGERPRINT_BYTES], line[NHKEX_MAX_KEY_TEXT_BYTES];
    uint8_t secret[NHKEX_KEY_BYTES], peer[NHKEX_KEY_BYTES], key[NHKEX_KEY_BYTES];
    const nhkex_options options = {
        .psk = argc == 3 ? load(secret, NHKEX_SHARED_KEY, argv[2]) : NULL,
        .identity = argc == 4 ? load(secret, NHKEX_IDENTITY, argv[2]) : NULL,
        .peer = argc == 4 ? load(peer, NHKEX_PUBLIC_KEY, argv[3]) : NULL,
    };
    nhkex_state state;

    if (strcmp(argv[1], "offer") == 0) {
        check(nhkex_exchange_offer(&options, sent, &state));
        fputs(sent, stdout);
        fclose(stdout);
        check(nhkex_exchange_finalize(&options, key, fingerprint, &state, received,
                                      fread(received, 1, sizeof received, stdin)));
    } else {
        check(nhkex_exchange_accept(&options, sent, key, fingerprint, received,
                                    fread(received, 1, sizeof received, stdin)));
        fputs(sent, stdout);
    }
    nhkex_key_to_text(line, NHKEX_SHARED_KEY, key);
    fprintf(stderr, "%s%s\n", line, fingerprint);
    return 0;
}
