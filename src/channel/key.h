/* Pre-shared keys: their text form, and what the handshake derives from them. */
#ifndef NHKEX_CHANNEL_KEY_H
#define NHKEX_CHANNEL_KEY_H

#include <stddef.h>
#include <stdint.h>

#define KEY_BYTES 32
#define KEY_ID_BYTES 8
#define KEY_TEXT_BYTES (2 * KEY_BYTES + 2) /* the longest form, with a line feed and a NUL */

enum key_format { KEY_BASE64, KEY_HEX, KEY_RAW };

/* Reads one key in base64; white space, '>' and a byte order mark are ignored. Returns NULL, or
 * what is wrong and what to do, with `key` wiped. The all-zero key is refused. */
const char *key_parse(uint8_t key[KEY_BYTES], const uint8_t *text, size_t len);

/* Returns the length. The text forms end in a line feed. */
size_t key_format(char text[KEY_TEXT_BYTES], const uint8_t key[KEY_BYTES], enum key_format format);

void key_derive_id(uint8_t id[KEY_ID_BYTES], const uint8_t key[KEY_BYTES]);
void key_derive_psk(uint8_t psk[KEY_BYTES], const uint8_t key[KEY_BYTES]);

#endif
