#include "cli/commands.h"

#include "cli/common.h"
#include "cli/key_output.h"
#include "hybrid/credential.h"

#include <sodium.h>
#include <unistd.h>

static int write_key(struct key_output *out, const uint8_t key[KEY_BYTES], bool force)
{
    key_output_set(out, key);
    return outputs_write(&(struct outputs){{&out->output}, force}, NULL);
}

/* The public line goes to standard output, unless the identity does. */
static int write_identity(struct key_output *out, const struct nh_identity *identity, bool force,
                          bool quiet)
{
    const char *path = out->output.path;
    const bool on_stdout = path_is_standard(path) || descriptor_named(path) == STDOUT_FILENO;
    char line[KEY_TEXT_BYTES];
    struct output public = {.what = "the public key", .option = "--out", .data = line};

    public.len = key_format_kind(line, identity->public, KEY_PUBLIC);
    out->output.what = "the identity";
    out->output.secret = SECRET_IDENTITY;
    out->output.if_exists = "if you need its public key again, run 'nhkex pubkey' on it";
    out->output.len = key_format_kind(out->text, identity->secret, KEY_IDENTITY);

    const int status =
        outputs_write(&(struct outputs){{&out->output, on_stdout ? NULL : &public}, force}, NULL);
    if (!status && on_stdout && !quiet)
        report("the public key is %.*s", (int)public.len - 1, line);
    return status;
}

int cmd_keygen(int argc, char **argv)
{
    struct opt identity = {.name = "identity",
                           .help = "make an identity, and print its public key"};
    struct opt out = {.letter = "o",
                      .name = "out",
                      .takes = "FILE",
                      .help = "write the secret to FILE, not standard output"};
    struct opt format = format_option, force = force_option, quiet = quiet_option;
    struct opt no_key_out = {
        .letter = "k", .name = "key-out", .hint = "the key goes to -o or --out"};
    struct opt no_psk = {.name = "psk",
                         .hint = "it makes a pre-shared key unless --identity is given"};
    struct key_output key_out;
    struct nh_identity made;

    options_parse(
        argc, argv,
        (struct opt *[]){&identity, &out, &format, &force, &quiet, &no_key_out, &no_psk, NULL},
        "Makes a random pre-shared key, of which both sides need a copy, or an identity,\n"
        "which stays on this machine while the other side gets its public key.",
        "nhkex keygen -o shared.key\n  nhkex keygen --identity -o me.id >me.pub");
    if (identity.count && format.count)
        return fail_usage("--identity excludes --format: an identity has only one form");
    key_output_init(&key_out, out.value, "--out", &format);

    randombytes_buf(made.secret, sizeof made.secret);
    if (identity.count)
        nh_identity_from_secret(&made, made.secret);

    const int status = identity.count ? write_identity(&key_out, &made, force.count, quiet.count)
                                      : write_key(&key_out, made.secret, force.count);
    sodium_memzero(&made, sizeof made);
    sodium_memzero(&key_out, sizeof key_out);
    return status;
}
