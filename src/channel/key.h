/* Keys as text. Each kind is one line that holds 32 bytes in base64:
 *
 *     BASE64                             a pre-shared key
 *     NHKEX-SECRET-1:BASE64              an identity
 *     nhkex-public-1:BASE64 [COMMENT]    its public key
 */
#ifndef NHKEX_CHANNEL_KEY_H
#define NHKEX_CHANNEL_KEY_H

#include "core/nhkex.h"

#include <stdbool.h>

#define KEY_BYTES 32
#define KEY_TEXT_BYTES 79 /* the longest form, which is age's, with a line feed and a NUL */

enum key_kind {
    KEY_SHARED = NHKEX_SHARED_KEY,
    KEY_IDENTITY = NHKEX_IDENTITY,
    KEY_PUBLIC = NHKEX_PUBLIC_KEY,
};
enum key_format { KEY_BASE64, KEY_HEX, KEY_RAW, KEY_AGE, KEY_AGE_PQ };

/* Which kind the text claims to be: KEY_SHARED unless it has the prefix of another. */
enum key_kind key_kind_of(const uint8_t *text, size_t len);

/* Reads one key of that kind. Blanks, quotation marks, '>' and lines that start with '#' are
 * ignored, and so are the lines before a prefix, and all text around a public key. Returns NULL, or
 * what is wrong and what to do, with `key` wiped. A key of all zeros is refused. */
const char *key_parse(uint8_t key[KEY_BYTES], enum key_kind kind, const uint8_t *text, size_t len);

/* Like key_parse, but a pre-shared key may also be in hex or in a format of age. */
const char *key_parse_any_format(uint8_t key[KEY_BYTES], enum key_kind kind, const uint8_t *text,
                                 size_t len);

typedef __typeof__(key_parse) key_parser;

/* The format of a key that key_parse_any_format has read. */
enum key_format key_format_of(const uint8_t *text, size_t len);

/* Whether the text is a whole key, of the kind that it claims to be. */
bool key_is_whole(const uint8_t *text, size_t len);

/* Both return the length. All forms but KEY_RAW end in a line feed and a NUL. */
size_t key_format(char text[KEY_TEXT_BYTES], const uint8_t key[KEY_BYTES], enum key_format format);
size_t key_format_kind(char text[KEY_TEXT_BYTES], const uint8_t key[KEY_BYTES], enum key_kind kind);

#endif
