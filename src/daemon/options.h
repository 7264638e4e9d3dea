/* The command line of server, client and pipe. */
#ifndef NHKEX_DAEMON_OPTIONS_H
#define NHKEX_DAEMON_OPTIONS_H

#include "daemon/config.h"

/* Exits after --help. Faults go to `config->notes`. */
void config_read(struct config *config, enum mode mode, int argc, char **argv);

#endif
