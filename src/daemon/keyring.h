/* Makes the peers' credentials of all the key files. */
#ifndef NHKEX_DAEMON_KEYRING_H
#define NHKEX_DAEMON_KEYRING_H

#include "daemon/key_source.h"
#include "daemon/route/peer.h"

struct keyring {
    struct key_source *sources;
    size_t source_count;
    bool is_client;
};

bool keyring_init(struct keyring *keyring, const struct settings *settings);

/* It blocks, and one thread at a time may call it. False if memory is short, so that the keys are
 * not complete. Free them either way. */
bool keyring_read(struct keyring *keyring, struct key_set *keys, struct notes *notes);
void keyring_wipe(struct keyring *keyring);

#endif
