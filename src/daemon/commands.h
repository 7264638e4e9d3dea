/* What main.c runs. */
#ifndef NHKEX_DAEMON_COMMANDS_H
#define NHKEX_DAEMON_COMMANDS_H

#include "daemon/keyring.h"

/* The life of a server or a client, and of a client for one stream on standard input and output.
 * `keys` are the keyring's first reading. Both exit, since a thread may outlast their work. */
_Noreturn void daemon_run(const struct settings *settings, struct keyring *keyring,
                          struct key_set *keys);
_Noreturn void pipe_run(const struct settings *settings, struct keyring *keyring,
                        struct key_set *keys);

/* These ask a running daemon over its control socket. */
int command_status(int argc, char **argv);
int command_reload(int argc, char **argv);

#endif
