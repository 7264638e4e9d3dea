/* Puts a new file in place atomically: a reader sees the old file or the whole new one.
 *
 * The new file has no name until it is whole, where the file system has O_TMPFILE. Elsewhere, and
 * while an old file is being replaced, one of them has a temporary name in the same folder. If the
 * process is killed just then, the next call of remove_leftovers for that folder removes it.
 *
 * A file of SECRET_MODE is synced, is refused where its mode has no effect, and keeps the owner,
 * the group and the group's read permission of the file that it replaces. All calls are
 * thread-safe. */
#ifndef NHKEX_OS_REPLACE_H
#define NHKEX_OS_REPLACE_H

#include "os/message.h"

#include <stddef.h>
#include <sys/stat.h>

#define SECRET_MODE 0600

/* All the steps below, with exactly that mode. */
bool replace_file(const char *path, const void *data, size_t len, mode_t mode, struct error *error);

struct replacement {
    int fd; /* of the new file */

    /* Private. */
    const char *path, *leaf, *what;
    bool secret;
    int folder;
    char temporary[sizeof ".nhkex-0123456789abcdef"];
    enum {
        REPLACEMENT_NAMELESS,  /* the new file has no name */
        REPLACEMENT_TEMPORARY, /* it has the temporary name */
        REPLACEMENT_CREATED,   /* it is in place, where there was none */
        REPLACEMENT_SWAPPED,   /* it is in place, and the old file has the temporary name */
        REPLACEMENT_FINAL,     /* there is nothing to undo */
    } stage;
};

/* Makes an empty file, with `mode` less the umask unless it is a secret. `what` names it in
 * errors, such as "the key". After a success, end with replacement_close. */
bool replacement_open(struct replacement *file, const char *path, const char *what, mode_t mode,
                      struct error *error);
bool replacement_write(struct replacement *file, const void *data, size_t len, struct error *error);

/* Without `overwrite`, a name that is taken fails with EEXIST. */
bool replacement_install(struct replacement *file, bool overwrite, struct error *error);

/* Puts the folder back as it was, but for a file that was overwritten on a file system that cannot
 * swap two names. A signal handler may call it. */
void replacement_undo(struct replacement *file);

/* Drops the new file if it was not installed, and the old one if it was. */
void replacement_close(struct replacement *file);

/* Gives an open file that mode, and fails unless it then is at least that private. */
bool make_private(int fd, mode_t mode, const char *name, const char *what, struct error *error);

/* In the folder of `path`, removes the temporary names of processes that have ended. */
void remove_leftovers(const char *path);

/* Makes a change to the entry `path` outlast a crash, where the file system can. */
void sync_folder_of(const char *path);

#endif
