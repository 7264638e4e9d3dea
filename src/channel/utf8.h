/* Decodes UTF-8, and tells text that is safe to print from bytes that must be escaped. */
#ifndef NHKEX_CHANNEL_UTF8_H
#define NHKEX_CHANNEL_UTF8_H

#include <stddef.h>
#include <stdint.h>

#define UTF8_MAX_BYTES 4

/* The length of the character that starts the string, or 0 if it is not valid UTF-8. */
size_t utf8_decode(const char *text, uint32_t *point);

/* Whether a character could end a line, move the cursor or reorder what is shown. */
static inline int utf8_is_control(uint32_t point)
{
    return point < 0x20 || (point >= 0x7f && point < 0xa0) ||
           (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
}

#endif
