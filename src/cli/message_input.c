#include "cli/message_input.h"

#include "channel/key.h"
#include "cli/common.h"

#include <string.h>

int read_message(struct input *input, const char *path, bool quiet)
{
    struct error error;

    if (!quiet)
        prompt_for(path, "the message");
    return input_read(input, path, &error) ? STATUS_DONE : fail("%s", error.text);
}

static const char *kind_name(enum armor_kind kind)
{
    return kind == ARMOR_OFFER ? "an offer" : "a reply";
}

static size_t raw_bytes(const nhkex_scheme *scheme, enum armor_kind kind)
{
    return kind == ARMOR_OFFER ? nhkex_offer_bytes(scheme) : nhkex_reply_bytes(scheme);
}

/* Names a key or a state. This comes before the search, which does not run in constant time. */
static const char *name_own_file(const struct input *input)
{
    static const char *const keys[] = {[KEY_SHARED] = "a key",
                                       [KEY_IDENTITY] = "an identity (keep it secret)",
                                       [KEY_PUBLIC] = "a public key"};

    if (nh_state_has_magic(input->data, input->len))
        return "a state (keep it secret)";
    if (key_format_of(input->data, input->len) != KEY_BASE64)
        return keys[KEY_SHARED];
    /* A mail may hold a public key beside the message. */
    if (input->len > KEY_FILE_BYTES || !key_is_whole(input->data, input->len))
        return NULL;
    return keys[key_kind_of(input->data, input->len)];
}

static bool looks_bare(const struct input *input, enum armor_kind kind)
{
    for (size_t i = 0; nhkex_scheme_at(i); i++)
        if (input->len == raw_bytes(nhkex_scheme_at(i), kind))
            return !memmem(input->data, input->len, "NHKEX", strlen("NHKEX"));
    return false;
}

int find_message(struct message_file *message, enum armor_kind kind, const struct input *input,
                 message_filter *filter, const void *context)
{
    const char *other = name_own_file(input);

    if (other)
        return fail("%s: this is %s, but %s is needed here", input->name, other, kind_name(kind));

    const char *problem = message_search(message, kind, input->data, input->len, filter, context);
    if (!problem)
        return STATUS_DONE;
    if (looks_bare(input, kind))
        return fail("%s: this is as long as a bare message, but %s in text is needed here; for "
                    "bare ones, both sides need --raw and --scheme",
                    input->name, kind_name(kind));
    return fail("%s: %s", input->name, problem);
}

int check_raw_message(const nhkex_scheme *scheme, enum armor_kind kind, const struct input *input)
{
    const size_t wanted = raw_bytes(scheme, kind);

    if (memmem(input->data, input->len, "BEGIN NHKEX", strlen("BEGIN NHKEX")))
        return fail("%s: this is a text message, but the exchange is --raw; use --raw on both "
                    "sides or on neither",
                    input->name);
    if (input->len == 0)
        return fail("%s: it is empty, but %s is needed; did the other side fail?", input->name,
                    kind_name(kind));
    if (input->len != wanted)
        return fail("%s: wrong length: it has %zu bytes, but %s of %s has %zu; check that it is "
                    "whole, and that both sides use one --scheme",
                    input->name, input->len, kind_name(kind), nhkex_scheme_name(scheme), wanted);
    return STATUS_DONE;
}
