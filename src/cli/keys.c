#include "cli/keys.h"

#include "cli/common.h"
#include "os/keyfile.h"

#include <stdlib.h>

const struct key_options key_options = {
    .psk = {.name = "psk", .takes = "FILE", .help = "authenticate with the pre-shared key in FILE"},
    .identity = {.name = "identity",
                 .takes = "FILE",
                 .help = "authenticate with your identity, and --peer"},
    .peer = {.name = "peer", .takes = "FILE", .help = "the other side's public key"},
};

static struct error warnings[KEY_PUBLIC + 1]; /* a command loads at most one key of each kind */

int keys_load(uint8_t key[KEY_BYTES], enum key_kind kind, key_parser *parse, const char *path)
{
    struct error error;

    prompt_for(path, kind == KEY_IDENTITY ? "the identity" : "the key");
    return keyfile_load_or_warn(key, kind, parse, path, &warnings[kind], &error)
               ? STATUS_DONE
               : fail("%s", error.text);
}

int keys_load_identity(struct nh_identity *identity, const char *path)
{
    const int status = keys_load(identity->secret, KEY_IDENTITY, key_parse, path);

    if (!status)
        nh_identity_from_secret(identity, identity->secret);
    return status;
}

void keys_warn(void)
{
    for (size_t i = 0; i < sizeof warnings / sizeof *warnings; i++)
        if (warnings[i].text[0])
            report("warning: %s", warnings[i].text);
}

void keys_check_usage(const struct key_options *keys, const struct opt *raw,
                      const struct opt *scheme)
{
    const bool identities = keys->identity.count || keys->peer.count;

    if (raw->count && (keys->psk.count || identities))
        exit(fail_usage("--raw excludes %s: bare messages cannot be authenticated",
                        identities ? "--identity and --peer" : "--psk"));
    if (raw->count && !scheme->count)
        exit(fail_usage("--raw needs --scheme: bare messages do not name theirs"));
    if (keys->psk.count && identities)
        exit(fail_usage("--psk excludes --identity and --peer: an exchange uses one kind of key"));
    if (identities && !keys->peer.count)
        exit(fail_usage("--identity needs --peer, the file with the other side's public key"));
    if (identities && !keys->identity.count)
        exit(fail_usage("--peer needs --identity, the file that 'nhkex keygen --identity' wrote"));
}

static int load_pair(struct exchange_keys *loaded, const struct key_options *keys, bool initiator)
{
    if (keys_load_identity(&loaded->identity, keys->identity.value) ||
        keys_load(loaded->peer, KEY_PUBLIC, key_parse, keys->peer.value))
        return STATUS_FAILED;
    loaded->options.identity = loaded->identity.secret;
    loaded->options.peer = loaded->peer;

    const char *problem = nh_credential_from_identities(&loaded->credential, &loaded->identity,
                                                        loaded->peer, initiator);
    return problem ? fail("%s: %s", input_name(keys->peer.value), problem) : STATUS_DONE;
}

int keys_load_all(struct exchange_keys *loaded, const struct key_options *keys, bool initiator)
{
    if (keys->identity.count)
        return load_pair(loaded, keys, initiator);
    if (keys->psk.count) {
        if (keys_load(loaded->psk, KEY_SHARED, key_parse, keys->psk.value))
            return STATUS_FAILED;
        loaded->options.psk = loaded->psk;
    }
    nh_credential_from_key(&loaded->credential, keys->psk.count ? loaded->psk : nh_no_key);
    return STATUS_DONE;
}
