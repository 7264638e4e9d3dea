/* Reads text as people save and paste it, for keys and message files. */
#ifndef NHKEX_CHANNEL_TEXT_H
#define NHKEX_CHANNEL_TEXT_H

#include <stddef.h>
#include <stdint.h>

enum { TEXT_END = -1, TEXT_OTHER = 0x7f };

/* What is still to be read. */
struct text {
    const uint8_t *at, *end;
};

/* Reads one character, and returns it as ASCII: '\n' for any line end, ' ' for any blank, '-' for
 * any dash, '"' for any quotation mark, and TEXT_OTHER for one with no such form. Invisible ones
 * are skipped. All base64 digits take one path, so the time tells nothing about them. */
int text_next(struct text *text);

/* Writes all that text_next reads, and a NUL: at most len + 1 bytes. `out` may be `data`. */
void text_to_ascii(char *out, const uint8_t *data, size_t len);

#endif
