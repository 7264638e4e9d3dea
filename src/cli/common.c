#include "cli/common.h"

#include "os/input.h"

#include <sodium.h>
#include <stdlib.h>
#include <unistd.h>

const struct opt force_option = {.letter = "f", .name = "force", .help = "replace existing files"};
const struct opt quiet_option = {.letter = "q", .name = "quiet", .help = "report only errors"};
const struct opt raw_option = {.name = "raw",
                               .help = "bare bytes for other programs; needs --scheme"};

static bool reads_standard_input(const struct opt *opt)
{
    if (!opt->value)
        return !opt->name;
    return path_is_standard(opt->value) || descriptor_named(opt->value) == STDIN_FILENO;
}

void check_standard_input(const struct opt *const inputs[])
{
    const struct opt *first = NULL;

    for (; *inputs; inputs++) {
        if (!reads_standard_input(*inputs))
            continue;
        if (first)
            exit(fail_usage("%s%s and --%s cannot both come from standard input",
                            first->name ? "--" : "", first->name ? first->name : first->takes,
                            (*inputs)->name));
        first = *inputs;
    }
}

void prompt_for(const char *path, const char *what)
{
    if (path_is_standard(path) && isatty(STDIN_FILENO))
        report("paste %s, then press Ctrl-D on a new line", what);
}

const char *id_text(char text[ID_TEXT_BYTES], const uint8_t id[CHECKSUM_BYTES])
{
    return sodium_bin2hex(text, ID_TEXT_BYTES, id, CHECKSUM_BYTES);
}

void report_outcome(const struct nh_header *header, bool identities, const char *fingerprint)
{
    if (!header) {
        report("raw exchange, unauthenticated: nothing shows who answered, or that the keys agree");
        return;
    }
    if (!nh_message_file_is_keyed(header))
        report("fingerprint %s (unauthenticated: compare it with the other side's)", fingerprint);
    else
        report("fingerprint %s (authenticated by %s)", fingerprint,
               identities ? "the identities" : "the pre-shared key");
}
