#include "cli/commands.h"

#include "cli/common.h"
#include "cli/key_output.h"
#include "cli/keys.h"
#include "cli/message_input.h"
#include "core/scheme.h"

#include <sodium.h>
#include <string.h>

#define SEND_IT_AGAIN                                                                              \
    "if this offer was accepted before, send the old reply again, since a new one gives another "  \
    "key"

struct accepting {
    const nhkex_scheme *pinned; /* or NULL */
    const char *offer_path;
    const struct key_options *keys;
    bool raw, force, quiet;
    struct key_output key_out;
    struct output reply_out;
    struct exchange_keys loaded;
    struct message_file offer;
    uint8_t key[KEY_BYTES];
    char fingerprint[NHKEX_FINGERPRINT_BYTES];
    char message[NHKEX_MAX_MESSAGE_BYTES];
};

static bool can_answer(const struct message_file *offer, const void *context)
{
    const struct accepting *run = context;

    return nh_message_file_check_offer(offer, run->pinned, &run->loaded.credential) == 0;
}

static int refuse_scheme(const struct accepting *run, const char *name)
{
    const nhkex_scheme *scheme = run->offer.header.scheme;

    if (run->pinned)
        return fail("%s: the offer uses %s, but --scheme asks for %s; use one scheme on both sides",
                    name, scheme->name, run->pinned->name);
    return fail("%s: the offer uses the weaker scheme %s (dimension %u); to take it, give "
                "--scheme %s",
                name, scheme->name, nh_scheme_dimension(scheme), scheme->name);
}

/* A key id does not show which kind of key it comes from. */
static int refuse_key(const struct accepting *run, const char *name)
{
    const bool identities = run->loaded.options.identity;
    const char *options = identities ? "--identity and --peer" : "--psk";
    char theirs[ID_TEXT_BYTES], ours[ID_TEXT_BYTES];

    id_text(theirs, run->offer.header.key_id);
    id_text(ours, run->loaded.credential.id);
    if (!nh_message_file_is_keyed(&run->offer.header))
        return fail("%s: the offer was made without %s, so anyone could have made it; give %s to "
                    "'nhkex offer' too",
                    name, identities ? "an identity" : "a pre-shared key", options);
    if (identities)
        return fail("%s: the offer is not from the peer in %s to the identity in %s (its key id is "
                    "%s, not %s); each side needs its own --identity and the other's --peer",
                    name, input_name(run->keys->peer.value), input_name(run->keys->identity.value),
                    theirs, ours);
    if (run->keys->psk.count)
        return fail("%s: the offer was made with another pre-shared key than the one given, or "
                    "with an identity (its key id is %s, not %s); use one --psk on both sides",
                    name, theirs, ours);
    return fail("%s: the offer was made with a pre-shared key or an identity (key id %s); give "
                "--psk, or --identity and --peer",
                name, theirs);
}

/* The search reads more than the library does, so the library gets a clean copy of its find. */
static int accept_text(struct accepting *run, const struct input *input)
{
    char offer[ARMOR_MAX_TEXT];

    if (find_message(&run->offer, ARMOR_OFFER, input, can_answer, run))
        return STATUS_FAILED;
    run->loaded.options.scheme = nhkex_scheme_name(run->pinned);

    const size_t len = nh_armor_write(offer, &run->offer.armor);
    const int error = nhkex_exchange_accept(&run->loaded.options, run->message, run->key,
                                            run->fingerprint, offer, len);
    if (error == NHKEX_ERR_SCHEME)
        return refuse_scheme(run, input->name);
    if (error == NHKEX_ERR_OTHER_KEY)
        return refuse_key(run, input->name);
    if (error == NHKEX_ERR_RANDOM)
        return fail("cannot make a reply: %s", nhkex_strerror(error));
    if (error)
        return fail("%s: the offer is refused: %s; ask for a new one", input->name,
                    nhkex_strerror(error));
    run->reply_out.len = strlen(run->message);
    return STATUS_DONE;
}

static int accept_raw(struct accepting *run, const struct input *input)
{
    if (check_raw_message(run->pinned, ARMOR_OFFER, input))
        return STATUS_FAILED;

    int error =
        nhkex_accept(run->pinned, (uint8_t *)run->message, run->key, input->data, input->len);
    if (error)
        return fail("%s: not an offer of %s: %s; check that both sides use one --scheme",
                    input->name, run->pinned->name, nhkex_strerror(error));
    run->reply_out.len = nhkex_reply_bytes(run->pinned);
    return STATUS_DONE;
}

static int answer(struct accepting *run)
{
    const struct outputs outputs = {{&run->key_out.output, &run->reply_out}, run->force};
    const struct key_options *keys = run->keys;
    const char *inputs[] = {run->offer_path, keys->psk.value, keys->identity.value,
                            keys->peer.value};
    struct input input;
    int status = outputs_check(&outputs, inputs, sizeof inputs / sizeof *inputs);

    if (!status)
        status = keys_load_all(&run->loaded, keys, false);
    if (!status)
        status = read_message(&input, run->offer_path, run->quiet);
    if (status)
        return status;

    status = run->raw ? accept_raw(run, &input) : accept_text(run, &input);
    input_free(&input);
    if (status)
        return status;
    key_output_set(&run->key_out, run->key);
    run->reply_out.data = run->message;
    return outputs_commit(&outputs);
}

static void report_success(const struct accepting *run)
{
    char id[ID_TEXT_BYTES];

    keys_warn();
    if (run->offer.has_rival)
        report("warning: %s holds more than one offer; the reply answers the first that is whole "
               "and fits, whose id is %s",
               input_name(run->offer_path), id_text(id, run->offer.offer_id));
    report_outcome(run->raw ? NULL : &run->offer.header, run->loaded.options.identity,
                   run->fingerprint);
}

int cmd_accept(int argc, char **argv)
{
    struct opt offer = {.takes = "OFFER", .help = "read this file, not standard input"};
    struct opt key = {.letter = "k",
                      .name = "key-out",
                      .takes = "FILE",
                      .help = "write the shared key to FILE",
                      .required = true};
    struct opt out = {.letter = "o",
                      .name = "out",
                      .takes = "FILE",
                      .help = "write the reply to FILE, not standard output"};
    struct opt scheme = {.name = "scheme",
                         .takes = "NAME",
                         .help = "take only this scheme (default: any but the weaker)"};
    struct key_options keys = key_options;
    struct opt raw = raw_option, format = format_option, force = force_option, quiet = quiet_option;
    struct opt no_key = {.name = "key",
                         .hint = "a pre-shared key goes with --psk, and the new key to --key-out"};
    struct opt no_state = {
        .letter = "s", .name = "state", .hint = "only the side that offers keeps a state"};

    options_parse(
        argc, argv,
        (struct opt *[]){&offer, &key, &out, &scheme, &keys.psk, &keys.identity, &keys.peer, &raw,
                         &format, &force, &quiet, &no_key, &no_state, NULL},
        "Answers an offer: stores the shared key, then writes a reply for the other side\n"
        "to finalize.",
        "nhkex accept offer.txt -k b.key -o reply.txt");
    keys_check_usage(&keys, &raw, &scheme);
    check_standard_input(
        (const struct opt *[]){&offer, &keys.psk, &keys.identity, &keys.peer, NULL});

    struct accepting run = {
        .pinned = scheme.value ? option_scheme(scheme.value) : NULL,
        .offer_path = offer.value ? offer.value : "-",
        .keys = &keys,
        .raw = raw.count,
        .force = force.count,
        .quiet = quiet.count,
        .reply_out = {
            .path = out.value, .what = "the reply", .option = "--out", .binary = raw.count}};
    key_output_init(&run.key_out, key.value, "--key-out", &format);
    run.key_out.output.if_exists = SEND_IT_AGAIN;
    run.reply_out.if_exists = SEND_IT_AGAIN;

    int status = answer(&run);
    if (!status && !run.quiet)
        report_success(&run);
    sodium_memzero(&run, sizeof run);
    return status;
}
