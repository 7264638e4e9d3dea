/* Makes the peers' credentials of all the key files. */
#ifndef NHKEX_DAEMON_KEYRING_H
#define NHKEX_DAEMON_KEYRING_H

#include "daemon/key_source.h"
#include "daemon/route/peer.h"

/* The sources that have been read. Start from all zeros. One thread at a time may use it. */
struct keyring {
    struct key_source *sources;
};

/* Reads the keys that the settings name. It blocks. False if memory is short, so that the keys are
 * not complete. Free them either way. */
bool keyring_read(struct keyring *keyring, const struct settings *settings, struct key_set *keys,
                  struct notes *notes);

/* Wipes the sources that the settings do not name, or with NULL all. */
void keyring_keep_only(struct keyring *keyring, const struct settings *settings);

#endif
