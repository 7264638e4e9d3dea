/* A subcommand's options, parsed strictly: no abbreviations, and no option as another's value.
 *
 *     struct opt out = {.letter = "o", .name = "out", .takes = "FILE", .help = "write here"};
 *     options_parse(argc, argv, (struct opt *[]){&out, NULL}, "Makes a key.", "nhkex keygen");
 */
#ifndef NHKEX_OS_OPTIONS_H
#define NHKEX_OS_OPTIONS_H

#include "core/nhkex.h"
#include "os/notes.h"

#include <stdbool.h>

struct opt {
    const char *letter; /* or NULL */
    const char *name;   /* NULL for the operand */
    const char *takes;  /* such as "FILE"; NULL for a flag */
    const char *help;
    bool required;
    bool repeats;  /* otherwise a second value is refused; a flag may always be repeated */
    bool any_text; /* otherwise a value that is a key is refused, as a slip for a file's name */

    /* If set, the subcommand does not have this option, and help does not list it. Giving it is
     * refused with "unknown option --NAME for COMMAND: " and this text. */
    const char *hint;

    /* Filled in by options_parse. The strings are argv's, and never empty. */
    int count;
    const char *value; /* the first, or NULL */
    const char **values;
};

/* argv[0] is the subcommand, and `opts` ends with NULL. On wrong usage it reports and exits with
 * STATUS_USAGE. On -h or --help it prints the usage, `about`, the options and `example`, and
 * exits. */
void options_parse(int argc, char **argv, struct opt *const opts[], const char *about,
                   const char *example);

/* The option's value as a decimal number, or `fallback` if it was not given. Exits like
 * options_parse, naming the range. */
unsigned long long option_number(const struct opt *opt, unsigned long long min,
                                 unsigned long long max, unsigned long long fallback);

/* The scheme of that name. Exits like options_parse. */
const nhkex_scheme *option_scheme(const char *name);

/* The same three for a caller that wants every fault. After one they go on, without the option, or
 * with `fallback` or NULL. The options' `values` last until options_free is given the first one's
 * result. With NULL for `about`, --help is a fault too. */
void **options_read(struct notes *faults, int argc, char **argv, struct opt *const opts[],
                    const char *about, const char *example);
void options_free(void **table);
unsigned long long option_read_number(struct notes *faults, const struct opt *opt,
                                      unsigned long long min, unsigned long long max,
                                      unsigned long long fallback);
const nhkex_scheme *option_read_scheme(struct notes *faults, const char *name);

#endif
