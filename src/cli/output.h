/* The outputs of a run, written all or not at all.
 *
 * A file is put in place once it is whole (os/replace.h). A stream (standard output, a
 * FIFO, a device) cannot be taken back, so streams are written last, and if one fails or a signal
 * ends the run, the files are put back as they were. The calls report their own failures and
 * return an exit status. */
#ifndef NHKEX_CLI_OUTPUT_H
#define NHKEX_CLI_OUTPUT_H

#include "cli/location.h"
#include "cli/secret_kind.h"
#include "os/replace.h"

#include <stddef.h>

struct output {
    const char *path; /* NULL or "-" for standard output */
    const char *what; /* such as "the key" */
    const char *option;
    const char *if_exists; /* or NULL: advice for one who finds an earlier run's output there */
    enum secret_kind secret;
    bool binary;
    const void *data; /* needed by outputs_commit */
    size_t len;       /* needed by outputs_reserve too */

    /* Private. */
    const char *name;
    struct location location;
    bool stream;
    bool open;
    int stream_fd;
    struct replacement file;
};

struct outputs {
    struct output *list[3]; /* a secret, perhaps one other, and NULL */
    bool force;
};

/* Finds what would go wrong, and removes what killed runs left beside the outputs. `inputs` are
 * paths or "-", some of them NULL. */
int outputs_check(const struct outputs *outputs, const char *const inputs[], size_t input_count);

/* Optional: opens the outputs and sets their room aside, so that the commit can hardly fail.
 * Until outputs_commit or outputs_abandon, signals are held. */
int outputs_reserve(const struct outputs *outputs);

int outputs_commit(const struct outputs *outputs);
void outputs_abandon(void);

/* outputs_check and outputs_commit in one, for a run with one input or none. */
int outputs_write(const struct outputs *outputs, const char *input);

/* Call it at the start. A signal then puts the files back and ends the run, even as process 1. */
void outputs_catch_signals(void);

/* Whether the output may replace the file at its path. An empty file of our own, as mktemp makes,
 * needs no --force. Even with it, a secret gives way only to one of its kind. */
bool output_may_replace(const struct output *output, bool force);

/* Says why it may not, and advises --force only if the file holds no secret. */
int output_fail_exists(const struct output *output);

#endif
