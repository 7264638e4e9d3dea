#include "cli/commands.h"

#include "cli/common.h"
#include "cli/message_input.h"
#include "os/json.h"

#include <sodium.h>
#include <stdio.h>
#include <string.h>

#define NAME_FORMAT "%-15s"
#define NONE_OF_OURS "not an offer, a reply, a state or a key: "

/* Each fact is a member of `json` or, if that is NULL, a line of text. */
static void put_text(struct json *json, const char *name, const char *text)
{
    if (json)
        json_string(json, name, text);
    else
        printf(NAME_FORMAT "%s\n", name, text ? text : "none");
}

static void put_number(struct json *json, const char *name, size_t number)
{
    if (json)
        json_integer(json, name, (int64_t)number);
    else
        printf(NAME_FORMAT "%zu\n", name, number);
}

static void put_flag(struct json *json, const char *name, bool flag)
{
    if (json)
        json_bool(json, name, flag);
    else
        put_text(NULL, name, flag ? "true" : "false");
}

static void put_public_key(struct json *json, const char *name, const uint8_t key[KEY_BYTES])
{
    char line[KEY_TEXT_BYTES];

    line[key_format_kind(line, key, KEY_PUBLIC) - 1] = '\0';
    put_text(json, name, line);
}

/* The first fact, which comes once the file is known to be whole. */
static void put_kind(struct json *json, const char *kind, const nhkex_scheme *scheme)
{
    if (json)
        json_object(json, NULL);
    put_text(json, "kind", kind);
    put_text(json, "scheme", nhkex_scheme_name(scheme));
}

static void put_exchange(struct json *json, const char *kind, const struct nh_header *header,
                         const uint8_t offer_id[CHECKSUM_BYTES])
{
    char id[ID_TEXT_BYTES];

    put_kind(json, kind, header->scheme);
    put_text(json, "offer_id", id_text(id, offer_id));
    put_text(json, "key_id", nh_message_file_is_keyed(header) ? id_text(id, header->key_id) : NULL);
    put_number(json, "offer_bytes", nhkex_offer_bytes(header->scheme));
    put_number(json, "reply_bytes", nhkex_reply_bytes(header->scheme));
    put_text(json, "checksum", "ok");
}

static int inspect_state(struct json *json, const struct input *input)
{
    struct state state;
    const char *problem = nh_state_read(&state, input->data, input->len);

    sodium_memzero(state.secret, sizeof state.secret);
    if (problem)
        return fail("%s: %s", input->name, problem);
    put_exchange(json, "state", &state.header, state.offer_id);
    put_number(json, "version", nh_state_version(&state));
    put_flag(json, "raw", state.raw);
    if (state.identities) {
        put_public_key(json, "public_key", state.public);
        put_public_key(json, "peer", state.peer);
    }
    return STATUS_DONE;
}

/* Only the kind "key" serves as a pre-shared key, and scripts rely on that. */
static int inspect_shared_key(struct json *json, const uint8_t key[KEY_BYTES],
                              enum key_format format)
{
    static const char *const kinds[] = {[KEY_BASE64] = "key",
                                        [KEY_HEX] = "hex-key",
                                        [KEY_AGE] = "age-key",
                                        [KEY_AGE_PQ] = "age-pq-key"};
    struct nh_credential credential;
    char id[ID_TEXT_BYTES];

    nh_credential_from_key(&credential, key);
    put_kind(json, kinds[format], NULL);
    put_text(json, "key_id", id_text(id, credential.id));
    put_number(json, "key_bytes", KEY_BYTES);
    sodium_memzero(&credential, sizeof credential);
    return STATUS_DONE;
}

static int inspect_identity(struct json *json, const uint8_t secret[KEY_BYTES])
{
    struct nh_identity identity;

    nh_identity_from_secret(&identity, secret);
    sodium_memzero(identity.secret, sizeof identity.secret);
    put_kind(json, "identity", NULL);
    put_public_key(json, "public_key", identity.public);
    return STATUS_DONE;
}

static int inspect_public_key(struct json *json, const uint8_t key[KEY_BYTES], const char *name)
{
    const char *problem = nh_public_key_problem(key);

    if (problem)
        return fail("%s: %s", name, problem);
    put_kind(json, "public", NULL);
    put_public_key(json, "public_key", key);
    return STATUS_DONE;
}

static int inspect_key(struct json *json, const struct input *input)
{
    const enum key_kind kind = key_kind_of(input->data, input->len);
    uint8_t key[KEY_BYTES];
    const char *problem = key_parse_any_format(key, kind, input->data, input->len);
    int status;

    if (problem)
        status = fail("%s: %s%s", input->name, kind == KEY_SHARED ? NONE_OF_OURS : "", problem);
    else if (kind == KEY_PUBLIC)
        status = inspect_public_key(json, key, input->name);
    else if (kind == KEY_IDENTITY)
        status = inspect_identity(json, key);
    else
        status = inspect_shared_key(json, key, key_format_of(input->data, input->len));
    sodium_memzero(key, sizeof key);
    return status;
}

static bool mentions_message(const struct input *input)
{
    return memmem(input->data, input->len, "N NHKEX ", strlen("N NHKEX ")) != NULL;
}

/* Secrets are kept from the search for a message, which does not run in constant time. */
static int inspect(struct json *json, const struct input *input)
{
    struct message_file message;

    if (input->len == 0)
        return fail("%s: it is empty; an offer, a reply, a state or a key is needed", input->name);
    if (nh_state_has_magic(input->data, input->len))
        return inspect_state(json, input);
    if (!mentions_message(input) &&
        (input->len <= KEY_FILE_BYTES || key_is_whole(input->data, input->len) ||
         key_format_of(input->data, input->len) != KEY_BASE64))
        return inspect_key(json, input);

    const char *problem = message_search(&message, ARMOR_ANY, input->data, input->len, NULL, NULL);
    if (problem)
        return fail("%s: %s%s", input->name, mentions_message(input) ? "" : NONE_OF_OURS, problem);
    put_exchange(json, message.armor.kind == ARMOR_OFFER ? "offer" : "reply", &message.header,
                 message.offer_id);
    put_number(json, "body_bytes", message.armor.len);
    return STATUS_DONE;
}

int cmd_inspect(int argc, char **argv)
{
    struct opt file = {.takes = "FILE", .help = "read this file, not standard input"};
    struct opt json = {.name = "json", .help = "print one JSON object"};
    struct opt quiet = quiet_option;
    struct input input;

    options_parse(
        argc, argv, (struct opt *[]){&file, &json, &quiet, NULL},
        "Says what a message, a state, a key, an identity or a public key is, and checks\n"
        "that it is whole. It never prints a secret.",
        "nhkex inspect offer.txt");
    if (read_message(&input, file.value, quiet.count))
        return STATUS_FAILED;

    struct json object = {.out = stdout};
    const int status = inspect(json.count ? &object : NULL, &input);
    if (!status && json.count)
        json_end(&object);
    input_free(&input);
    return status;
}
