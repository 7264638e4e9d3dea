/* Answers an offer of nhkex, as `nhkex accept` does:
 *
 *     cc answer.c $(pkg-config --cflags --libs nhkex) -o answer
 *     nhkex offer -s st | ./answer b.key | nhkex finalize -s st -k a.key
 *
 * To authenticate, set `psk`, or `identity` and `peer`, in the options. See nhkex(3). */
#define _DEFAULT_SOURCE
#include <nhkex.h>

#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Writes a new file that only its owner can read, and wipes the key. */
static void store_key(const char *path, uint8_t key[NHKEX_KEY_BYTES])
{
    char line[NHKEX_MAX_KEY_TEXT_BYTES];
    const size_t len = nhkex_key_to_text(line, NHKEX_SHARED_KEY, key);
    const int fd = open(path, O_WRONLY | O_CREAT | O_EXCL, 0600);
    const int stored = fd >= 0 && write(fd, line, len) == (ssize_t)len && close(fd) == 0;

    explicit_bzero(line, sizeof line);
    explicit_bzero(key, NHKEX_KEY_BYTES);
    if (!stored)
        err(1, "%s", path);
}

int main(int argc, char **argv)
{
    static char offer[1 << 16]; /* with room for a mail around it */
    char reply[NHKEX_MAX_MESSAGE_BYTES], fingerprint[NHKEX_FINGERPRINT_BYTES];
    uint8_t key[NHKEX_KEY_BYTES];
    const nhkex_options options = {0};

    if (argc != 2)
        errx(2, "usage: answer KEY-FILE <offer >reply");

    const size_t len = fread(offer, 1, sizeof offer, stdin);
    const int error = nhkex_exchange_accept(&options, reply, key, fingerprint, offer, len);
    if (error)
        errx(1, "%s", nhkex_strerror(error));

    /* The key comes first, so that no reply goes out for a key that was lost. */
    store_key(argv[1], key);
    if (fputs(reply, stdout) == EOF || fflush(stdout) == EOF)
        err(1, "standard output");
    warnx("fingerprint %s (compare it with the other side's)", fingerprint);
    return 0;
}
