#include "channel/text.h"

#include "channel/utf8.h"

#include <string.h>

enum { INVISIBLE = 0 };

static const struct {
    uint16_t first, last;
    char ascii;
} lookalikes[] = {
    {0x0085, 0x0085, '\n'},      {0x00a0, 0x00a0, ' '},       {0x00ad, 0x00ad, INVISIBLE},
    {0x00fe, 0x00ff, INVISIBLE}, /* the byte order mark of UTF-16 */
    {0x2000, 0x200a, ' '},       {0x200b, 0x200f, INVISIBLE}, {0x2010, 0x2015, '-'},
    {0x2018, 0x201f, '"'},       {0x2028, 0x2029, '\n'},      {0x202a, 0x202e, INVISIBLE},
    {0x202f, 0x202f, ' '},       {0x205f, 0x205f, ' '},       {0x2060, 0x2069, INVISIBLE},
    {0x2212, 0x2212, '-'},       {0x2500, 0x2501, '-'},       {0x2e3a, 0x2e3b, '-'},
    {0x3000, 0x3000, ' '},       {0xfeff, 0xfeff, INVISIBLE}, {0xff0d, 0xff0d, '-'},
};

/* A byte that starts no character of UTF-8 is taken to be Windows-1252. */
static uint32_t next_code_point(struct text *text)
{
    const size_t left = (size_t)(text->end - text->at);
    const uint8_t first = *text->at;
    char bytes[UTF8_MAX_BYTES + 1] = "";
    uint32_t point;

    memcpy(bytes, text->at, left < UTF8_MAX_BYTES ? left : UTF8_MAX_BYTES);

    const size_t len = utf8_decode(bytes, &point);
    text->at += len ? len : 1;
    if (len)
        return point;
    return first == 0x96 || first == 0x97 ? 0x2013 : first; /* en and em dash */
}

static int next_wide(struct text *text)
{
    const uint32_t point = next_code_point(text);

    for (size_t i = 0; i < sizeof lookalikes / sizeof *lookalikes; i++)
        if (point >= lookalikes[i].first && point <= lookalikes[i].last)
            return lookalikes[i].ascii;
    return TEXT_OTHER;
}

static int next_control(struct text *text)
{
    const uint8_t byte = *text->at++;

    if (byte == '\r' && text->at < text->end && *text->at == '\n')
        text->at++;
    if (byte == '\0' || byte == 0x1a) /* half of a character in UTF-16, and the end of a DOS file */
        return INVISIBLE;
    return byte == '\t' ? ' ' : byte >= '\n' && byte <= '\r' ? '\n' : TEXT_OTHER;
}

int text_next(struct text *text)
{
    while (text->at < text->end) {
        if (*text->at >= ' ' && *text->at < 0x80)
            return *text->at++;

        const int ascii = *text->at < ' ' ? next_control(text) : next_wide(text);
        if (ascii != INVISIBLE)
            return ascii;
    }
    return TEXT_END;
}

void text_to_ascii(char *out, const uint8_t *data, size_t len)
{
    struct text text = {data, data + len};

    for (int c; (c = text_next(&text)) != TEXT_END;)
        *out++ = (char)c;
    *out = '\0';
}
