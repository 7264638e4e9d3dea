/* The keys in force: one file, or a server's directory of NAME.key files. Lookups may come from
 * any thread, also during a load. */
#ifndef NHKEX_DAEMON_KEYRING_H
#define NHKEX_DAEMON_KEYRING_H

#include "channel/handshake.h"
#include "os/message.h"

#define KEY_NAME_BYTES 252 /* a file name without ".key", and a NUL */

/* The first load fails on any broken file. */
bool keyring_load(struct error *error);

/* Replaces the keys. What cannot be read is logged and left out, so its key is revoked. */
void keyring_reload(void);

void keyring_wipe(void);
size_t keyring_count(void);

/* The id of a client's one key. False if a reload has left it none. */
bool keyring_own_id(uint8_t id[NH_HEADER_KEY_ID_BYTES]);

bool keyring_has(const uint8_t id[NH_HEADER_KEY_ID_BYTES]);

/* Gives the handshake's first state for the key that the header names, and the key's name, which
 * is empty unless it came from a directory. False for an unknown key. */
bool keyring_start(struct nh_handshake *start, char name[KEY_NAME_BYTES],
                   const struct nh_header *header);

#endif
