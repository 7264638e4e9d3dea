#include "os/json.h"

#include "os/utf8.h"

void json_string(FILE *out, const char *text)
{
    if (!text) {
        fputs("null", out);
        return;
    }
    fputc('"', out);
    while (*text) {
        uint32_t point;
        size_t len = utf8_decode(text, &point);

        if (len == 0)
            fputs("\\ufffd", out);
        else if (point == '"' || point == '\\')
            fprintf(out, "\\%c", *text);
        else if (utf8_is_control(point))
            fprintf(out, "\\u%04x", (unsigned)point);
        else
            fwrite(text, 1, len, out);
        text += len ? len : 1;
    }
    fputc('"', out);
}
