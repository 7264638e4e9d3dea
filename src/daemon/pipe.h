/* A client for one stream, on standard input and output. */
#ifndef NHKEX_DAEMON_PIPE_H
#define NHKEX_DAEMON_PIPE_H

#include "daemon/keyring.h"

/* It exits, since a read or a lookup may still be under way. */
_Noreturn void pipe_run(const struct settings *settings, struct keyring *keyring,
                        struct key_set *keys);

#endif
