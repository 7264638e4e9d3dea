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

/* The result of one reading. */
struct key_load {
    struct peer_key *keys; /* for peers_set_keys; the names last until the next reading */
    size_t key_count;
    struct notes notes;
    bool failed; /* memory was short, so the keys are not complete */
};

bool keyring_init(struct keyring *keyring, const struct settings *settings);

/* It blocks, and one thread at a time may call it. */
void keyring_read(struct keyring *keyring, struct key_load *load);

/* Frees the notes, and wipes any keys that were not handed on. */
void key_load_free(struct key_load *load);
void keyring_wipe(struct keyring *keyring);

#endif
