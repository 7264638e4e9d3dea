/* The library's steps for scripts. Each line of input gets one line of output, in hex:
 *
 *     BACKEND SCHEME offer COINS            OFFER SECRET
 *     BACKEND SCHEME accept OFFER COINS     REPLY KEY
 *     BACKEND SCHEME finalize SECRET REPLY  KEY
 *     BACKEND SCHEME digest ROUNDS          DIGEST
 *
 * A refusal gives an empty line. The first line of output names the backends, the active one first.
 */
#include "bench/selftest.h"
#include "core/exchange.h"

#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST = NHKEX_MAX_SECRET_BYTES };

static const char *word(char **line)
{
    const char *found = strsep(line, " \n");

    return found ? found : "";
}

static size_t bytes(char **line, uint8_t out[MOST])
{
    const char *hex = word(line);
    size_t size;

    if (sodium_hex2bin(out, MOST, hex, strlen(hex), NULL, &size, NULL) != 0)
        abort();
    return size;
}

static void show(const uint8_t *data, size_t size)
{
    char hex[2 * MOST + 1];

    printf("%s ", sodium_bin2hex(hex, sizeof(hex), data, size));
}

static void answer(char *line)
{
    const struct nh_backend *backend = nh_backend_find(word(&line));
    const nhkex_scheme *s = nhkex_scheme_find(word(&line));
    const char *step = word(&line);
    uint8_t first[MOST], second[MOST], out[MOST], key[NHKEX_KEY_BYTES];
    size_t first_size = bytes(&line, first), second_size = bytes(&line, second);

    if (strcmp(step, "offer") == 0 && nh_offer(backend, s, out, second, first) == 0) {
        show(out, nhkex_offer_bytes(s));
        show(second, nhkex_secret_bytes(s));
    } else if (strcmp(step, "accept") == 0 &&
               nh_accept(backend, s, out, key, first, first_size, second) == 0) {
        show(out, nhkex_reply_bytes(s));
        show(key, sizeof(key));
    } else if ((strcmp(step, "finalize") == 0 &&
                nh_finalize(backend, s, key, first, second, second_size) == 0) ||
               (strcmp(step, "digest") == 0 &&
                nh_accumulate(backend, s, first[0] << 8 | first[1], key))) {
        show(key, sizeof(key));
    }
}

int main(void)
{
    char line[4 * MOST + 100];

    printf("%s", nhkex_backend());
    for (size_t i = 0; nh_backend_at(i); i++)
        printf(" %s", nh_backend_name(nh_backend_at(i)));
    while (puts("") >= 0 && fflush(stdout) == 0 && fgets(line, sizeof(line), stdin))
        answer(line);
    return 0;
}
