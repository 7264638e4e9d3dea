/* Reads the key files of one --key, --identity or --peer, and remembers the last reading.
 *
 * A key is revoked only when it is seen to be gone or changed. A file that merely cannot be read
 * keeps the key that was last read from it. */
#ifndef NHKEX_DAEMON_KEY_SOURCE_H
#define NHKEX_DAEMON_KEY_SOURCE_H

#include "daemon/route/settings.h"
#include "os/notes.h"

#include <sys/stat.h>

struct key_file {
    const struct key_setting *setting;
    char *path, *peer;
    struct stat status; /* from when the key was read */
    uint8_t key[KEY_BYTES];
};

struct key_source {
    struct key_source *next;
    const struct key_setting *setting;
    bool is_client;
    bool was_read;
    struct key_file *files; /* in the order of their paths */
    size_t file_count;
};

/* It blocks. False if memory is short, and then the last reading stays. */
bool key_source_read(struct key_source *source, struct notes *notes);
void key_source_wipe(struct key_source *source);

bool has_key_suffix(const char *name, enum key_kind kind);

#endif
