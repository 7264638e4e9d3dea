#include "channel/key.h"

#include "channel/text.h"

#include <sodium.h>
#include <string.h>

#define BASE64_CHARS 44
#define HEX_CHARS 64
#define WANTED "a key is one line of 44 base64 characters, as 'nhkex keygen' writes"

static bool is_hex(const char digits[HEX_CHARS])
{
    uint8_t key[KEY_BYTES];
    bool decoded = sodium_hex2bin(key, sizeof key, digits, HEX_CHARS, NULL, NULL, NULL) == 0;

    sodium_memzero(key, sizeof key);
    return decoded;
}

/* `digits` holds the start of the `count` characters that are not blank. */
static const char *diagnose(const uint8_t *text, size_t len, const char *digits, size_t count)
{
    if (count == 0)
        return "it is empty, but " WANTED;
    if (len == KEY_BYTES)
        return "it has 32 bytes, like a raw key, but " WANTED "; convert it with base64";
    if (text_is_utf16(text, len))
        return TEXT_UTF16_PROBLEM;
    if (count == HEX_CHARS && is_hex(digits))
        return "this key is in hex, but " WANTED "; convert it with: xxd -r -p | base64";
    if (count > BASE64_CHARS && memmem(text, len, "NHK", 3))
        return "this is a message or a state, but a key is needed here";
    if (count < BASE64_CHARS)
        return "it is too short (was the line cut?): " WANTED;
    if (count > BASE64_CHARS)
        return "it is too long (is there other text, or a second key?): " WANTED;
    return "it is not the base64 of 32 bytes: " WANTED;
}

const char *key_parse(uint8_t key[KEY_BYTES], const uint8_t *text, size_t len)
{
    char digits[HEX_CHARS];
    size_t count = text_squeeze(digits, sizeof digits, text, len), decoded = 0;
    const char *problem = NULL;

    if (count != BASE64_CHARS || !text_decode(key, KEY_BYTES, &decoded, digits, count) ||
        decoded != KEY_BYTES)
        problem = diagnose(text, len, digits, count);
    else if (sodium_is_zero(key, KEY_BYTES))
        problem = "this key is all zeros, which everyone knows; make one with 'nhkex keygen'";
    sodium_memzero(digits, sizeof digits);
    if (problem)
        sodium_memzero(key, KEY_BYTES);
    return problem;
}

size_t key_format(char text[KEY_TEXT_BYTES], const uint8_t key[KEY_BYTES], enum key_format format)
{
    size_t len = format == KEY_HEX ? HEX_CHARS : BASE64_CHARS;

    if (format == KEY_RAW) {
        memcpy(text, key, KEY_BYTES);
        return KEY_BYTES;
    }
    if (format == KEY_HEX)
        sodium_bin2hex(text, KEY_TEXT_BYTES, key, KEY_BYTES);
    else
        sodium_bin2base64(text, KEY_TEXT_BYTES, key, KEY_BYTES, sodium_base64_VARIANT_ORIGINAL);
    text[len++] = '\n';
    text[len] = '\0';
    return len;
}

static void derive(uint8_t out[crypto_auth_hmacsha256_BYTES], const uint8_t key[KEY_BYTES],
                   const char *label)
{
    crypto_auth_hmacsha256(out, (const uint8_t *)label, strlen(label), key);
}

void key_derive_id(uint8_t id[KEY_ID_BYTES], const uint8_t key[KEY_BYTES])
{
    uint8_t whole[crypto_auth_hmacsha256_BYTES];

    derive(whole, key, "nhkex key id");
    memcpy(id, whole, KEY_ID_BYTES);
    sodium_memzero(whole, sizeof whole);
}

void key_derive_psk(uint8_t psk[KEY_BYTES], const uint8_t key[KEY_BYTES])
{
    derive(psk, key, "nhkex psk");
}
