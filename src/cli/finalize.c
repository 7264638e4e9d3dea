#include "cli/commands.h"

#include "cli/common.h"
#include "cli/key_output.h"
#include "cli/keys.h"
#include "cli/message_input.h"
#include "cli/state_file.h"
#include "core/exchange.h"

#include <sodium.h>
#include <string.h>

#define REMEMBERED "the state remembers what 'nhkex offer' was given, so leave it out"

struct finalizing {
    const char *state_path, *identity_path;
    struct key_output key_out;
    struct outputs outputs;
    struct input reply;
    struct message_file message;
    struct state_file file;
    struct state state;
    struct nh_identity identity;
    struct nh_initiator initiator;
    struct nh_opened_reply opened;
    nhkex_state opaque;
    uint8_t key[KEY_BYTES];
    char fingerprint[NHKEX_FINGERPRINT_BYTES];
};

/* With another identity, the handshake would fail only after the state is spent. */
static int check_identity(const struct finalizing *run)
{
    char line[KEY_TEXT_BYTES];

    if (nh_state_takes(&run->state, run->identity_path ? &run->identity : NULL))
        return STATUS_DONE;
    if (!run->state.identities)
        return fail("%s: the offer was made without an identity, so --identity cannot authenticate "
                    "it; leave it out, or make a new offer with --identity and --peer",
                    run->state_path);
    line[key_format_kind(line, run->state.public, KEY_PUBLIC) - 1] = '\0';
    if (!run->identity_path)
        return fail("%s: the offer was made with an identity; give --identity with the one whose "
                    "public key is %s",
                    run->state_path, line);
    return fail("%s: the offer was made with another identity than this one; give the one whose "
                "public key is %s",
                input_name(run->identity_path), line);
}

static int check_raw_reply(const nhkex_scheme *scheme, const struct input *reply)
{
    if (check_raw_message(scheme, ARMOR_REPLY, reply))
        return STATUS_FAILED;

    const int error = nh_check_reply(scheme, reply->data, reply->len);
    if (error)
        return fail("%s: not a reply of %s: %s; check that both sides use one --scheme",
                    reply->name, nhkex_scheme_name(scheme), nhkex_strerror(error));
    return STATUS_DONE;
}

static bool answers_state(const struct message_file *reply, const void *context)
{
    const struct state *state = context;

    return memcmp(reply->offer_id, state->offer_id, sizeof state->offer_id) == 0;
}

/* The library checks the reply too, but the file must outlive every fault that spends nothing. */
static int check_reply(struct finalizing *run)
{
    if (run->state.raw)
        return check_raw_reply(run->state.header.scheme, &run->reply);
    if (find_message(&run->message, ARMOR_REPLY, &run->reply, answers_state, &run->state))
        return STATUS_FAILED;

    const char *name = run->reply.name;

    switch (nh_message_file_open_reply(&run->initiator, &run->opened, &run->state, &run->identity,
                                       &run->message)) {
    case 0:
        return STATUS_DONE;
    case NHKEX_ERR_OTHER_OFFER:
        return fail("%s: this reply answers another offer than the state's; 'nhkex inspect' shows "
                    "their ids",
                    name);
    case NHKEX_ERR_OTHER_KEY:
        return fail("%s: this reply names another scheme or key than the offer did; ask for a new "
                    "reply",
                    name);
    default:
        return fail("%s: this reply fails authentication: it was altered or forged; ask for a new "
                    "reply",
                    name);
    }
}

/* Returns the library's error. */
static int use_secret(struct finalizing *run)
{
    const nhkex_options options = {.identity = run->identity_path ? run->identity.secret : NULL};
    char reply[ARMOR_MAX_TEXT];

    if (run->state.raw)
        return nhkex_finalize(run->state.header.scheme, run->key, run->state.secret,
                              run->reply.data, run->reply.len);
    nh_state_write(run->opaque.opaque, &run->state);
    return nhkex_exchange_finalize(&options, run->key, run->fingerprint, &run->opaque, reply,
                                   nh_armor_write(reply, &run->message.armor));
}

/* A peer who sees the secret used twice can learn it, so the state goes before the first use. */
static int spend(struct finalizing *run)
{
    struct error error;

    if (!state_file_spend(&run->file, &error))
        return fail("%s", error.text);

    const int refusal = use_secret(run);
    if (refusal)
        return fail("%s: %s; make a new offer", run->reply.name, nhkex_strerror(refusal));
    key_output_set(&run->key_out, run->key);
    return outputs_commit(&run->outputs);
}

static int finalize_locked(struct finalizing *run)
{
    const struct input *file = &run->file.input;
    const char *problem = nh_state_read(&run->state, file->data, file->len);
    int status = problem ? fail("%s: %s", file->name, problem) : check_identity(run);

    if (!status)
        status = check_reply(run);
    if (!status)
        status = outputs_reserve(&run->outputs);
    if (!status)
        status = spend(run);
    if (status)
        outputs_abandon();
    return status;
}

static int finalize(struct finalizing *run)
{
    struct error error;

    /* In a pipeline, nothing comes when a command before failed, and the state may not exist. */
    if (run->reply.len == 0)
        return find_message(&run->message, ARMOR_REPLY, &run->reply, NULL, NULL);
    if (!state_file_open(&run->file, run->state_path, &error))
        return fail("%s", error.text);

    int status = finalize_locked(run);
    state_file_close(&run->file);
    return status;
}

static void report_success(const struct finalizing *run)
{
    keys_warn();
    if (run->message.has_rival)
        report("warning: %s holds more than one reply; the first whole one to this offer was "
               "taken, so compare the fingerprints",
               run->reply.name);
    report_outcome(run->state.raw ? NULL : &run->state.header, run->state.identities,
                   run->fingerprint);
}

int cmd_finalize(int argc, char **argv)
{
    struct opt reply = {.takes = "REPLY", .help = "read this file, not standard input"};
    struct opt state = {.letter = "s",
                        .name = "state",
                        .takes = "FILE",
                        .help = "the state that offer wrote; it is removed",
                        .required = true};
    struct opt key = {.letter = "k",
                      .name = "key-out",
                      .takes = "FILE",
                      .help = "write the shared key to FILE, not standard output"};
    struct opt identity = {.name = "identity",
                           .takes = "FILE",
                           .help = "your identity, if the offer was made with it"};
    struct opt format = format_option, force = force_option, quiet = quiet_option;
    struct opt no_psk = {.name = "psk", .hint = REMEMBERED};
    struct opt no_peer = {.name = "peer", .hint = REMEMBERED};
    struct opt no_scheme = {.name = "scheme", .hint = REMEMBERED};
    struct opt no_raw = {.name = "raw", .hint = REMEMBERED};
    struct opt no_out = {.letter = "o", .name = "out", .hint = "the key goes to -k or --key-out"};

    options_parse(argc, argv,
                  (struct opt *[]){&reply, &state, &key, &identity, &format, &force, &quiet,
                                   &no_psk, &no_peer, &no_scheme, &no_raw, &no_out, NULL},
                  "Ends an exchange: checks the reply, removes the state, and writes the shared\n"
                  "key. The state remembers --scheme, --psk, --peer and --raw.",
                  "nhkex finalize reply.txt -s st -k a.key");
    if (path_is_standard(state.value))
        return fail_usage("--state must name a file, since a state is removed when it is used");
    check_standard_input((const struct opt *[]){&reply, &identity, NULL});

    struct finalizing run = {.state_path = state.value,
                             .identity_path = identity.value,
                             .outputs = {{&run.key_out.output}, force.count}};
    const char *inputs[] = {reply.value ? reply.value : "-", state.value, identity.value};
    key_output_init(&run.key_out, key.value, "--key-out", &format);

    int status = outputs_check(&run.outputs, inputs, sizeof inputs / sizeof *inputs);
    if (!status && identity.value)
        status = keys_load_identity(&run.identity, identity.value);
    /* The reply comes before the state: in a pipeline, that exists only once there is a reply. */
    if (!status)
        status = read_message(&run.reply, reply.value, quiet.count);
    if (!status)
        status = finalize(&run);
    if (!status && !quiet.count)
        report_success(&run);
    input_free(&run.reply);
    sodium_memzero(&run, sizeof run);
    return status;
}
