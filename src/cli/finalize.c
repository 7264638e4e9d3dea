#include "cli/commands.h"
#include "cli/common.h"

#include "os/claim.h"

#include <sodium.h>

struct finalizing {
    struct key_output key_out;
    struct outputs outputs;
    struct input reply;
    struct claim claim;
    struct state state;
    struct nh_initiator initiator;
    struct nh_opened_reply opened;
    struct nh_session session;
};

/* Whether a scheme refuses a reply does not depend on the secret, so a throwaway one tells. */
static int check_raw_reply(const nhkex_scheme *scheme, const struct input *reply)
{
    static const uint8_t coins[NHKEX_MAX_COINS_BYTES];
    uint8_t offer[NHKEX_MAX_OFFER_BYTES], secret[NHKEX_MAX_SECRET_BYTES], key[NHKEX_KEY_BYTES];

    if (check_raw_message(scheme, ARMOR_REPLY, reply))
        return STATUS_FAILED;
    nhkex_offer_derand(scheme, offer, secret, coins);

    int error = nhkex_finalize(scheme, key, secret, reply->data, reply->len);
    if (error)
        return fail("%s: not a reply of %s: %s; check that both sides use one --scheme",
                    reply->name, nhkex_scheme_name(scheme), nhkex_strerror(error));
    return STATUS_DONE;
}

static int check_reply(struct finalizing *run)
{
    struct letter reply;

    if (run->state.raw)
        return check_raw_reply(run->state.header.scheme, &run->reply);
    if (parse_letter(&reply, ARMOR_REPLY, &run->reply))
        return STATUS_FAILED;

    const char *problem = letter_open_reply(&run->initiator, &run->opened, &run->state, &reply);
    return problem ? fail("%s: %s", run->reply.name, problem) : STATUS_DONE;
}

/* Returns NULL, or why the reply is refused. */
static const char *use_secret(struct finalizing *run)
{
    if (run->state.raw) {
        int error = nhkex_finalize(run->state.header.scheme, run->session.k1, run->state.secret,
                                   run->reply.data, run->reply.len);
        return error ? nhkex_strerror(error) : NULL;
    }

    enum nh_handshake_fault fault =
        nh_initiator_finish(&run->initiator, &run->opened, NULL, &run->session);
    return fault != NH_HANDSHAKE_OK ? nh_handshake_strerror(fault) : NULL;
}

/* A peer who sees the secret used twice can learn it, so the state goes before the first use. */
static int spend(struct finalizing *run)
{
    struct error error;

    if (!claim_spend(&run->claim, &error))
        return fail("%s", error.text);

    const char *problem = use_secret(run);
    if (problem)
        return fail("%s: the reply is refused: %s; the state is spent, so make a new offer",
                    run->reply.name, problem);
    key_output_set(&run->key_out, run->session.k1);
    return outputs_commit(&run->outputs);
}

static int finalize_claimed(struct finalizing *run)
{
    const struct input *file = &run->claim.input;
    const char *problem = state_read(&run->state, file->data, file->len);
    int status = problem ? fail("%s: %s", file->name, problem) : check_reply(run);

    if (!status)
        status = outputs_reserve(&run->outputs);
    if (!status)
        status = spend(run);
    if (status)
        outputs_abandon();
    return status;
}

static int finalize(struct finalizing *run, const char *state_path)
{
    struct error error;

    /* In a pipeline, nothing comes when a command before failed, and the state may not exist. */
    if (run->reply.len == 0)
        return parse_letter(&(struct letter){0}, ARMOR_REPLY, &run->reply);
    if (!claim_open(&run->claim, state_path, &error))
        return fail("%s", error.text);

    int status = finalize_claimed(run);
    claim_close(&run->claim);
    return status;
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
    struct opt format = format_option, force = force_option, quiet = quiet_option;

    options_parse(argc, argv, (struct opt *[]){&reply, &state, &key, &format, &force, &quiet, NULL},
                  "Ends an exchange: checks the reply, removes the state, and writes the shared\n"
                  "key. The state remembers the scheme, the pre-shared key and --raw.",
                  "nhkex finalize reply.txt -s st -k a.key");
    if (path_is_standard(state.value))
        return fail_usage("--state must name a file, since a state is removed when it is used");

    struct finalizing run = {.outputs = {{&run.key_out.output}, force.count}};
    const char *inputs[] = {reply.value ? reply.value : "-", state.value};
    key_output_init(&run.key_out, key.value, "--key-out", &format);

    /* The reply comes first: in a pipeline, the state exists only once there is one. */
    int status = outputs_check(&run.outputs, inputs, 2);
    if (!status)
        status = read_input(&run.reply, reply.value, quiet.count);
    if (!status)
        status = finalize(&run, state.value);
    if (!status && !quiet.count)
        report_outcome(run.state.raw ? NULL : &run.state.header, &run.session);
    input_free(&run.reply);
    sodium_memzero(&run, sizeof run);
    return status;
}
