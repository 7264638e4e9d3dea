#include "os/json.h"

#include "channel/utf8.h"

#include <assert.h>
#include <inttypes.h>
#include <math.h>

static void write_quoted(FILE *out, const char *text)
{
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

/* Writes what comes before a value: a comma if one is due, the gap, and the value's name. */
static void start_value(struct json *json, const char *name, const char *gap)
{
    if (json->needs_comma)
        fputc(',', json->out);
    fputs(gap ? gap : json->needs_comma ? " " : "", json->out);
    if (name) {
        write_quoted(json->out, name);
        fputs(": ", json->out);
    }
    json->needs_comma = true;
}

static void open_container(struct json *json, char opener, char closer)
{
    assert(json->depth < JSON_MAX_DEPTH);
    fputc(opener, json->out);
    json->closers[json->depth++] = closer;
    json->needs_comma = false;
}

void json_object(struct json *json, const char *name)
{
    bool is_row = json->depth > 0 && !name;

    start_value(json, name, is_row ? "\n  " : NULL);
    open_container(json, '{', '}');
}

void json_array(struct json *json, const char *name)
{
    start_value(json, name, NULL);
    open_container(json, '[', ']');
}

void json_end(struct json *json)
{
    assert(json->depth > 0);
    fputc(json->closers[--json->depth], json->out);
    json->needs_comma = json->depth > 0;
    if (json->depth == 0)
        fputc('\n', json->out);
}

void json_null(struct json *json, const char *name)
{
    start_value(json, name, NULL);
    fputs("null", json->out);
}

void json_string(struct json *json, const char *name, const char *text)
{
    if (!text) {
        json_null(json, name);
        return;
    }
    start_value(json, name, NULL);
    write_quoted(json->out, text);
}

void json_integer(struct json *json, const char *name, int64_t value)
{
    start_value(json, name, NULL);
    fprintf(json->out, "%" PRId64, value);
}

void json_number(struct json *json, const char *name, double value)
{
    if (!isfinite(value)) {
        json_null(json, name);
        return;
    }
    start_value(json, name, NULL);
    fprintf(json->out, "%.12g", value);
}

void json_bool(struct json *json, const char *name, bool value)
{
    start_value(json, name, NULL);
    fputs(value ? "true" : "false", json->out);
}
