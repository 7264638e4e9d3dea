#include "cli/commands.h"
#include "cli/common.h"

#include <sodium.h>

int cmd_keygen(int argc, char **argv)
{
    struct opt out = {.letter = "o",
                      .name = "out",
                      .takes = "FILE",
                      .help = "write the key to FILE, not standard output"};
    struct opt format = format_option, force = force_option;
    struct key_output key_out;
    uint8_t key[KEY_BYTES];

    options_parse(argc, argv, (struct opt *[]){&out, &format, &force, NULL},
                  "Makes a random pre-shared key, for --psk and for nhkexd.",
                  "nhkex keygen -o shared.key");
    key_output_init(&key_out, out.value, "--out", &format);

    const struct outputs outputs = {{&key_out.output}, force.count};
    int status = outputs_check(&outputs, NULL, 0);
    if (status)
        return status;
    randombytes_buf(key, sizeof key);
    key_output_set(&key_out, key);
    status = outputs_commit(&outputs);
    sodium_memzero(key, sizeof key);
    sodium_memzero(&key_out, sizeof key_out);
    return status;
}
