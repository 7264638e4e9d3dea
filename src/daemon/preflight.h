/* Checks the options against the keys, the files and the network, before anything listens. */
#ifndef NHKEX_DAEMON_PREFLIGHT_H
#define NHKEX_DAEMON_PREFLIGHT_H

#include "daemon/config.h"

/* Reads the keys into `load`, and gives each entrance its listeners. Faults go to `config->notes`.
 */
void preflight(struct config *config, struct key_load *load);

#endif
