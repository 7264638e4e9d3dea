#include "cli/key_output.h"

#include <stdlib.h>
#include <string.h>

const struct opt format_option = {.name = "format",
                                  .takes = "FORMAT",
                                  .help =
                                      "of the key: base64 (the default), hex, raw, age-pq or age"};

static enum key_format parse_format(const char *name)
{
    static const char *const names[] = {[KEY_BASE64] = "base64",
                                        [KEY_HEX] = "hex",
                                        [KEY_RAW] = "raw",
                                        [KEY_AGE] = "age",
                                        [KEY_AGE_PQ] = "age-pq"};

    for (enum key_format format = KEY_BASE64; format <= KEY_AGE_PQ; format++)
        if (!name || strcmp(name, names[format]) == 0)
            return format;
    exit(fail_usage("--format is '%s', but must be age-pq, age, base64, hex or raw", name));
}

void key_output_init(struct key_output *out, const char *path, const char *option,
                     const struct opt *format)
{
    out->format = parse_format(format->value);
    out->output = (struct output){.path = path,
                                  .what = "the key",
                                  .option = option,
                                  .secret = SECRET_KEY,
                                  .binary = out->format == KEY_RAW,
                                  .data = out->text};
    key_output_set(out, (uint8_t[KEY_BYTES]){0}); /* for the length */
}

void key_output_set(struct key_output *out, const uint8_t key[KEY_BYTES])
{
    out->output.len = key_format(out->text, key, out->format);
}
