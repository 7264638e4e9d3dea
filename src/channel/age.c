#include "channel/age.h"

#include <sodium.h>
#include <string.h>

#define ALPHABET "QPZRY9X8GF2TVDW0S3JN54KHCE6MUA7L"

enum { KEY_BITS = 256, DIGIT_BITS = 5, KEY_DIGITS = 52, CHECK_DIGITS = 6, DIGIT_MASK = 31 };

_Static_assert(sizeof AGE_PQ_PREFIX + KEY_DIGITS + CHECK_DIGITS == AGE_MAX_CHARS, "with the '1'");

/* All ones if the bit is 1. The volatile keeps the compiler from branching on it. */
static uint32_t mask_of(uint32_t bit)
{
    volatile uint32_t hidden = bit & 1;

    return 0 - hidden;
}

/* One step of BIP 173's polymod. */
static uint32_t add_to_checksum(uint32_t sum, uint32_t digit)
{
    static const uint32_t generator[] = {0x3b6a57b2, 0x26508e6d, 0x1ea119fa, 0x3d4233dd,
                                         0x2a1462b3};
    uint32_t next = (sum & 0x1ffffff) << DIGIT_BITS ^ digit;

    for (unsigned i = 0; i < DIGIT_BITS; i++)
        next ^= generator[i] & mask_of(sum >> (25 + i));
    return next;
}

/* The checksum covers the prefix in lower case: its high bits, a zero, and its low bits. */
static uint32_t checksum_of_prefix(const char *prefix)
{
    uint32_t sum = 1;

    for (const char *c = prefix; *c; c++)
        sum = add_to_checksum(sum, (uint32_t)(*c | 0x20) >> DIGIT_BITS);
    sum = add_to_checksum(sum, 0);
    for (const char *c = prefix; *c; c++)
        sum = add_to_checksum(sum, *c & DIGIT_MASK);
    return sum;
}

/* The key's bits from the top, five at a time, padded with zeros. */
static uint32_t key_digit(const uint8_t key[32], unsigned index)
{
    uint32_t digit = 0;

    for (unsigned bit = index * DIGIT_BITS; bit < (index + 1) * DIGIT_BITS; bit++)
        digit = digit << 1 | (bit < KEY_BITS ? key[bit >> 3] >> (7 - (bit & 7)) & 1 : 0);
    return digit;
}

/* Reads the whole alphabet, so that no address depends on the digit. */
static char letter_of(uint32_t digit)
{
    uint32_t letter = 0;

    for (uint32_t i = 0; i <= DIGIT_MASK; i++)
        letter |= (uint32_t)ALPHABET[i] & mask_of(((digit ^ i) - 1) >> 31);
    return (char)letter;
}

/* 0 for a letter outside the alphabet. */
static uint32_t digit_of(uint8_t letter)
{
    uint32_t digit = 0;

    for (uint32_t i = 0; i <= DIGIT_MASK; i++)
        digit |= i & mask_of((((uint32_t)ALPHABET[i] ^ letter) - 1) >> 31);
    return digit;
}

size_t age_write(char text[AGE_MAX_CHARS], const char *prefix, const uint8_t key[32])
{
    uint32_t sum = checksum_of_prefix(prefix);
    char *at = stpcpy(stpcpy(text, prefix), "1");

    for (unsigned i = 0; i < KEY_DIGITS; i++) {
        const uint32_t digit = key_digit(key, i);

        sum = add_to_checksum(sum, digit);
        *at++ = letter_of(digit);
    }
    for (unsigned i = 0; i < CHECK_DIGITS; i++)
        sum = add_to_checksum(sum, 0);
    sum ^= 1;
    for (unsigned i = CHECK_DIGITS; i-- > 0;)
        *at++ = letter_of(sum >> (DIGIT_BITS * i) & DIGIT_MASK);
    return (size_t)(at - text);
}

/* Writing the key again checks the letters, the padding and the checksum at once. */
bool age_read(uint8_t key[32], const char *prefix, const char *text, size_t len)
{
    const size_t start = strlen(prefix) + 1;
    char again[AGE_MAX_CHARS];
    uint32_t bits = 0;

    if (len != start + KEY_DIGITS + CHECK_DIGITS)
        return false;
    for (unsigned i = 0, count = 0, byte = 0; i < KEY_DIGITS; i++) {
        bits = bits << DIGIT_BITS | digit_of((uint8_t)text[start + i]);
        count += DIGIT_BITS;
        if (count >= 8) {
            count -= 8;
            key[byte++] = (uint8_t)(bits >> count);
        }
    }
    age_write(again, prefix, key);

    const bool same = sodium_memcmp(again, text, len) == 0;
    sodium_memzero(again, sizeof again);
    return same;
}
