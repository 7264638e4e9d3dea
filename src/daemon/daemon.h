/* The life of a server or a client: start, reload, drain and stop. */
#ifndef NHKEX_DAEMON_DAEMON_H
#define NHKEX_DAEMON_DAEMON_H

#include "daemon/keyring.h"

/* `keys` are the keyring's first reading. It exits, since a thread may outlast the daemon. */
_Noreturn void daemon_run(const struct settings *settings, struct keyring *keyring,
                          struct key_set *keys);

#endif
