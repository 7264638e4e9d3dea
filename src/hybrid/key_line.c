/* The public calls that read and write a key as the line that the programs use. */
#include "hybrid/key_line.h"

#include "hybrid/credential.h"
#include "hybrid/traces.h"

#include <sodium.h>
#include <string.h>

const char *const nh_key_prefixes[] = {
    [NHKEX_SHARED_KEY] = "",
    [NHKEX_IDENTITY] = "NHKEX-SECRET-1:",
    [NHKEX_PUBLIC_KEY] = "nhkex-public-1:",
};

bool nh_key_decode(uint8_t key[NHKEX_KEY_BYTES], const char digits[NH_KEY_DIGITS])
{
    size_t len;

    return sodium_base642bin(key, NHKEX_KEY_BYTES, digits, NH_KEY_DIGITS, NULL, &len, NULL,
                             sodium_base64_VARIANT_ORIGINAL) == 0 &&
           len == NHKEX_KEY_BYTES;
}

static bool is_kind(int kind)
{
    return kind >= NHKEX_SHARED_KEY && kind <= NHKEX_PUBLIC_KEY;
}

/* Only white space may follow the digits, after a public key's comment. */
static bool is_valid_rest(int kind, const char *at, const char *end)
{
    if (kind == NHKEX_PUBLIC_KEY && at < end && (*at == ' ' || *at == '\t'))
        while (at < end && *at != '\n')
            at++;
    while (at < end && (*at == ' ' || *at == '\t' || *at == '\r' || *at == '\n'))
        at++;
    return at == end;
}

/* Not inlined: the wipe of the stack misses its very top, so libsodium's frames must lie lower. */
static __attribute__((noinline)) bool read_line(uint8_t *key, int kind, const char *text,
                                                size_t len)
{
    const size_t start = strlen(nh_key_prefixes[kind]), end = start + NH_KEY_DIGITS;
    uint8_t decoded[NHKEX_KEY_BYTES];
    const bool valid = len >= end && memcmp(text, nh_key_prefixes[kind], start) == 0 &&
                       is_valid_rest(kind, text + end, text + len) &&
                       nh_key_decode(decoded, text + start) && !nh_key_is_zero(decoded);

    if (valid)
        memcpy(key, decoded, sizeof decoded);
    sodium_memzero(decoded, sizeof decoded);
    return valid;
}

int nhkex_key_from_text(uint8_t *key, int kind, const char *text, size_t len)
{
    if (!key || !text || !is_kind(kind))
        return NHKEX_ERR_ARGUMENT;

    const bool valid = read_line(key, kind, text, len);
    nh_clear_traces();
    return valid ? 0 : NHKEX_ERR_KEY;
}

size_t nhkex_key_to_text(char *text, int kind, const uint8_t *key)
{
    if (!text || !key || !is_kind(kind))
        return 0;

    char *digits = stpcpy(text, nh_key_prefixes[kind]);

    sodium_bin2base64(digits, NH_KEY_DIGITS + 1, key, NHKEX_KEY_BYTES,
                      sodium_base64_VARIANT_ORIGINAL);
    nh_clear_traces();
    return (size_t)(stpcpy(digits + NH_KEY_DIGITS, "\n") - text);
}
