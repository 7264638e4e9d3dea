/* A file that one run, at most, may use: of racing runs, and under any of its names. */
#ifndef NHKEX_OS_CLAIM_H
#define NHKEX_OS_CLAIM_H

#include "os/input.h"

#include <limits.h>

struct claim {
    struct input input;
    int fd;
    bool writable;
    char real_path[PATH_MAX];
};

/* Locks and reads the file, waiting for a run that holds it. After a success, call claim_close. */
bool claim_open(struct claim *claim, const char *path, struct error *error);

/* Removes the file for good. Its contents may be used only after this has succeeded. */
bool claim_spend(struct claim *claim, struct error *error);

void claim_close(struct claim *claim);

#endif
