/* Checks the settings against the keys, the files and the network, before anything listens. */
#ifndef NHKEX_DAEMON_PREFLIGHT_H
#define NHKEX_DAEMON_PREFLIGHT_H

#include "daemon/keyring.h"

/* It blocks. */
void preflight(struct notes *faults, const struct settings *settings, const struct key_set *keys);

#endif
