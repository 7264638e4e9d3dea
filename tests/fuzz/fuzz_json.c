/* The JSON reader: any text, and a real report with edits. */
#include "fuzz.h"

#include "os/json_read.h"

static const char report[] =
    "{\"cpu\": \"A\\u00e9\\\"\", \"none\": null, \"results\": [{\"a\": -1.5e3}, "
    "[true, {}], \"\\\\\"]}";

static void visit(const char *value)
{
    char text[8];

    json_to_number(json_member(value, "a"));
    for (const char *c = json_to_text(text, sizeof text, value, ""); *c; c++)
        REQUIRE(*c >= ' ' && *c <= '~');
}

void fuzz(struct source *source)
{
    const bool edited = take(source, 2);
    const size_t len = edited ? strlen(report) : source->len;
    char *text = calloc(len + 1, 1);

    REQUIRE(text);
    memcpy(text, edited ? (const void *)report : source->data, len);
    if (edited && !edit(source, (uint8_t *)text, len))
        REQUIRE(json_to_number(json_member(json_first(json_member(json_check(text), "results")),
                                           "a")) == -1500);

    const char *top = json_check(text);
    visit(top);
    visit(json_member(top, "cpu"));
    for (const char *each = json_first(json_member(top, "results")); each; each = json_next(each))
        visit(each);
    free(text);
}
