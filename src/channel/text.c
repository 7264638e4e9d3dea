#include "channel/text.h"

#include <sodium.h>
#include <string.h>

bool text_is_utf16(const uint8_t *text, size_t len)
{
    if (len < 4)
        return false;
    if (!memcmp(text, "\xff\xfe", 2) || !memcmp(text, "\xfe\xff", 2))
        return true;
    return (text[0] && !text[1] && text[2] && !text[3]) ||
           (!text[0] && text[1] && !text[2] && text[3]);
}

/* By borrows: gcc turns comparisons into a branch that tells a key's letters from its digits. */
static unsigned within(unsigned byte, unsigned first, unsigned last)
{
    return ((first - 1 - byte) & (byte - last - 1)) >> 8 & 1;
}

/* The length of the ignorable character that starts `text`, or 0. */
static size_t blank_length(const uint8_t *text, size_t len)
{
    if (text[0] < 0x80)
        return within(text[0], '\t', '\r') | within(text[0], ' ', ' ') | within(text[0], '>', '>');
    if (len >= 2 && !memcmp(text, "\xc2\xa0", 2)) /* no-break space */
        return 2;
    if (len < 3)
        return 0;
    if (!memcmp(text, "\xe2\x80", 2)) /* U+2000 to U+200B, and U+202F: wide to zero-width */
        return (text[2] >= 0x80 && text[2] <= 0x8b) || text[2] == 0xaf ? 3 : 0;
    return !memcmp(text, "\xef\xbb\xbf", 3) ? 3 : 0; /* byte order mark */
}

size_t text_squeeze(char *out, size_t capacity, const uint8_t *text, size_t len)
{
    size_t kept = 0;

    for (size_t i = 0; i < len;) {
        size_t blank = blank_length(text + i, len - i);

        if (blank == 0 && kept < capacity)
            out[kept] = (char)text[i];
        kept += blank == 0;
        i += blank ? blank : 1;
    }
    return kept;
}

bool text_decode(uint8_t *out, size_t capacity, size_t *out_len, const char *text, size_t len)
{
    uint8_t seen = 0;

    /* Where char is signed, libsodium 1.0.18 reads every byte above 127 as '/'. */
    for (size_t i = 0; i < len; i++)
        seen |= (uint8_t)text[i];
    return seen < 0x80 && sodium_base642bin(out, capacity, text, len, NULL, out_len, NULL,
                                            sodium_base64_VARIANT_ORIGINAL) == 0;
}
