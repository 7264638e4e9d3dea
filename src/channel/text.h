/* What keys and message files share as text that people save and paste. */
#ifndef NHKEX_CHANNEL_TEXT_H
#define NHKEX_CHANNEL_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TEXT_UTF16_PROBLEM "this is UTF-16 text, but ASCII or UTF-8 is needed; save it as that"

bool text_is_utf16(const uint8_t *text, size_t len);

/* Copies `text` without its white space (Unicode's too), byte order marks and '>'. Returns the
 * length of the result, of which at most `capacity` bytes are stored. Base64 digits all take one
 * path, so the time taken tells nothing about them. */
size_t text_squeeze(char *out, size_t capacity, const uint8_t *text, size_t len);

/* Decodes standard, padded base64 that has nothing else in it, in constant time. */
bool text_decode(uint8_t *out, size_t capacity, size_t *out_len, const char *text, size_t len);

#endif
