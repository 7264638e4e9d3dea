/* Checks the settings against the keys, the files and the network, before anything listens. */
#ifndef NHKEX_DAEMON_PREFLIGHT_H
#define NHKEX_DAEMON_PREFLIGHT_H

#include "daemon/keyring.h"

/* It blocks. `load` is a first reading of the keys. */
void preflight(struct notes *faults, const struct settings *settings, const struct key_load *load);

#endif
