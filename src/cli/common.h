/* The options and reports that several commands share. In src/cli, a function that returns an int
 * returns an exit status, and has reported its failure. */
#ifndef NHKEX_CLI_COMMON_H
#define NHKEX_CLI_COMMON_H

#include "channel/key.h"
#include "hybrid/message_file.h"
#include "os/options.h"

#define ID_TEXT_BYTES (2 * CHECKSUM_BYTES + 1)

extern const struct opt force_option, quiet_option, raw_option;

/* Exits like options_parse if two of these options name standard input, as an operand does when it
 * is missing. The operand comes first, and the list ends with NULL. */
void check_standard_input(const struct opt *const inputs[]);

/* Tells someone at a terminal that the command waits for `what`, such as "the key". */
void prompt_for(const char *path, const char *what);

const char *id_text(char text[ID_TEXT_BYTES], const uint8_t id[CHECKSUM_BYTES]);

/* Says what the exchange proved. `header` is NULL after a raw one. */
void report_outcome(const struct nh_header *header, bool identities, const char *fingerprint);

#endif
