#include "os/json_read.h"

#include "os/json.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Each after_ function returns where the next token starts, or NULL at a fault. */
static const char *after_blanks(const char *at)
{
    return at + strspn(at, " \t\r\n");
}

static const char *after_mark(const char *at, char mark)
{
    return at && *at == mark ? after_blanks(at + 1) : NULL;
}

static const char *after_string(const char *at)
{
    if (!at || *at != '"')
        return NULL;
    for (at++; *at && *at != '"'; at++)
        at += at[0] == '\\' && at[1];
    return after_mark(at, '"');
}

static bool starts_number(const char *at)
{
    return *at == '-' || (*at >= '0' && *at <= '9');
}

static const char *after_scalar(const char *at)
{
    static const char *const words[] = {"true", "false", "null"};
    char *end;

    if (starts_number(at))
        return isfinite(strtod(at, &end)) && end > at ? after_blanks(end) : NULL;
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        if (strncmp(at, words[i], strlen(words[i])) == 0)
            return after_blanks(at + strlen(words[i]));
    return after_string(at);
}

/* NOLINTNEXTLINE(misc-no-recursion): `depth` bounds it */
static const char *after_value(const char *at, unsigned depth)
{
    if (!at || depth > JSON_MAX_DEPTH)
        return NULL;
    if (*at != '{' && *at != '[')
        return after_scalar(at);

    const char closer = *at == '{' ? '}' : ']';
    at = after_blanks(at + 1);
    for (bool first = true; at && *at != closer; first = false) {
        if (!first)
            at = after_mark(at, ',');
        if (closer == '}')
            at = after_mark(after_string(at), ':');
        at = after_value(at, depth + 1);
    }
    return after_mark(at, closer);
}

const char *json_check(const char *text)
{
    const char *value = after_blanks(text), *end = after_value(value, 0);

    return end && !*end ? value : NULL;
}

const char *json_member(const char *object, const char *name)
{
    for (const char *at = after_mark(object, '{'); at;) {
        const char *value = after_mark(after_string(at), ':');

        if (json_is_string(at, name))
            return value;
        at = json_next(value);
    }
    return NULL;
}

const char *json_first(const char *array)
{
    const char *at = after_mark(array, '[');

    return at && *at != ']' ? at : NULL;
}

const char *json_next(const char *element)
{
    return after_mark(after_value(element, 0), ',');
}

double json_to_number(const char *value)
{
    return value && starts_number(value) ? strtod(value, NULL) : NAN;
}

bool json_is_string(const char *value, const char *text)
{
    const size_t len = strlen(text);

    return value && *value == '"' && strncmp(value + 1, text, len) == 0 && value[1 + len] == '"';
}

/* Reads one character of a string, which may be an escape. */
static char next_printable(const char **at)
{
    char c = *(*at)++;

    if (c == '\\') {
        c = *(*at)++;
        if (c == 'u')
            for (int i = 0; i < 4 && **at != '"' && **at != '\\'; i++)
                ++*at;
        if (!strchr("\"\\/", c))
            return '?';
    }
    return (char)(c >= ' ' && c <= '~' ? c : '?');
}

const char *json_to_text(char *out, size_t size, const char *value, const char *fallback)
{
    size_t len = 0;

    if (!value || *value != '"') {
        snprintf(out, size, "%s", fallback);
        return out;
    }
    for (const char *at = value + 1; *at != '"' && len + 1 < size;)
        out[len++] = next_printable(&at);
    out[len] = '\0';
    return out;
}
