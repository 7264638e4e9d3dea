#include "cli/commands.h"

#include "cli/common.h"
#include "cli/keys.h"
#include "cli/output.h"

#include <sodium.h>
#include <string.h>

#define KEY_COMES_LATER "the shared key comes from 'nhkex finalize', so give it there"

struct offering {
    const nhkex_scheme *scheme;
    struct output state_out, offer_out;
    struct exchange_keys keys;
    struct state raw_state;
    nhkex_state state;
    char message[NHKEX_MAX_MESSAGE_BYTES];
};

/* Both return the library's error. */
static int offer_text(struct offering *run)
{
    run->keys.options.scheme = nhkex_scheme_name(run->scheme);

    const int error = nhkex_exchange_offer(&run->keys.options, run->message, &run->state);
    run->offer_out.len = strlen(run->message);
    return error;
}

static int offer_raw(struct offering *run)
{
    struct state *state = &run->raw_state;
    uint8_t *offer = (uint8_t *)run->message;

    *state = (struct state){.raw = true, .header = {.use = NH_USE_FILES, .scheme = run->scheme}};

    const int error = nhkex_offer(run->scheme, offer, state->secret);
    if (error)
        return error;
    run->offer_out.len = nhkex_offer_bytes(run->scheme);
    memcpy(state->header.key_id, run->keys.credential.id, sizeof state->header.key_id);
    nh_checksum(state->offer_id, offer, run->offer_out.len);
    nh_state_write(run->state.opaque, state);
    return 0;
}

static int offer(struct offering *run, const struct key_options *keys, bool raw, bool force)
{
    const struct outputs outputs = {{&run->state_out, &run->offer_out}, force};
    const char *inputs[] = {keys->psk.value, keys->identity.value, keys->peer.value};
    int status = outputs_check(&outputs, inputs, sizeof inputs / sizeof *inputs);

    if (!status)
        status = keys_load_all(&run->keys, keys, true);
    if (status)
        return status;

    const int error = raw ? offer_raw(run) : offer_text(run);
    if (error)
        return fail("cannot make an offer: %s", nhkex_strerror(error));
    run->state_out.data = run->state.opaque;
    run->state_out.len = nh_state_bytes(&run->state);
    run->offer_out.data = run->message;
    return outputs_commit(&outputs);
}

int cmd_offer(int argc, char **argv)
{
    struct opt state = {.letter = "s",
                        .name = "state",
                        .takes = "FILE",
                        .help = "keep the secret in FILE, for finalize",
                        .required = true};
    struct opt out = {.letter = "o",
                      .name = "out",
                      .takes = "FILE",
                      .help = "write the offer to FILE, not standard output"};
    struct opt scheme = {
        .name = "scheme", .takes = "NAME", .help = "use this scheme, not " NH_DEFAULT_SCHEME};
    struct key_options keys = key_options;
    struct opt raw = raw_option, force = force_option, quiet = quiet_option;
    struct opt no_key = {.name = "key", .hint = "a pre-shared key goes with --psk"};
    struct opt no_key_out = {.letter = "k", .name = "key-out", .hint = KEY_COMES_LATER};
    struct opt no_format = {.name = "format", .hint = KEY_COMES_LATER};

    options_parse(argc, argv,
                  (struct opt *[]){&state, &out, &scheme, &keys.psk, &keys.identity, &keys.peer,
                                   &raw, &force, &quiet, &no_key, &no_key_out, &no_format, NULL},
                  "Starts an exchange: stores a secret state, then writes an offer for the other\n"
                  "side to accept.",
                  "nhkex offer -s st -o offer.txt");
    keys_check_usage(&keys, &raw, &scheme);
    check_standard_input((const struct opt *[]){&keys.identity, &keys.peer, NULL});

    struct offering run = {
        .scheme = option_scheme(scheme.value ? scheme.value : NH_DEFAULT_SCHEME),
        .state_out = {.path = state.value,
                      .what = "the state",
                      .option = "--state",
                      .secret = SECRET_STATE,
                      .if_exists = "remove it if its offer is given up",
                      .binary = true},
        .offer_out = {
            .path = out.value, .what = "the offer", .option = "--out", .binary = raw.count}};
    int status = offer(&run, &keys, raw.count, force.count);
    if (!status && !quiet.count)
        keys_warn();
    sodium_memzero(&run, sizeof run);
    return status;
}
