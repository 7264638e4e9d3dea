#include "cli/commands.h"

#include "cli/common.h"
#include "cli/key_output.h"
#include "cli/keys.h"

#include <sodium.h>

int cmd_derive(int argc, char **argv)
{
    static const uint8_t no_salt[NH_HASH_BYTES]; /* what RFC 5869 puts in place of a missing one */
    struct opt file = {.takes = "KEY", .help = "read the key from this file, not standard input"};
    struct opt label = {.name = "label",
                        .takes = "TEXT",
                        .help = "what the new key is for; the same on both sides",
                        .required = true,
                        .any_text = true};
    struct opt out = {.letter = "o",
                      .name = "out",
                      .takes = "FILE",
                      .help = "write the new key to FILE, not standard output"};
    struct opt format = format_option, force = force_option, quiet = quiet_option;
    struct opt no_key = {.letter = "k",
                         .name = "key",
                         .hint =
                             "the key's file follows the command, and the new key goes to --out"};
    struct key_output key_out;
    uint8_t key[KEY_BYTES];

    options_parse(argc, argv,
                  (struct opt *[]){&file, &label, &out, &format, &force, &quiet, &no_key, NULL},
                  "Makes a key for one purpose from a shared key, with HKDF-SHA256. A derived key\n"
                  "tells nothing about the shared key, or about keys with other labels.",
                  "nhkex derive shared.key --label backup --format age-pq -o backup.key");
    key_output_init(&key_out, out.value, "--out", &format);
    if (keys_load(key, KEY_SHARED, key_parse_any_format, file.value))
        return STATUS_FAILED;
    nh_hkdf((uint8_t *[]){key, NULL}, no_salt, key, sizeof key, label.value);
    key_output_set(&key_out, key);

    const int status = outputs_write(&(struct outputs){{&key_out.output}, force.count},
                                     file.value ? file.value : "-");
    if (!status && !quiet.count)
        keys_warn();
    sodium_memzero(key, sizeof key);
    sodium_memzero(&key_out, sizeof key_out);
    return status;
}
