/* Makes the settings of a server, a client or a pipe from its command line. */
#ifndef NHKEX_DAEMON_OPTIONS_H
#define NHKEX_DAEMON_OPTIONS_H

#include "daemon/route/settings.h"
#include "os/notes.h"

/* argv[0] is the subcommand, and a service manager passes that many sockets. It exits after --help.
 * After a fault it goes on, to find the others. */
void settings_parse(struct settings *settings, struct notes *faults, int argc, char **argv,
                    int inherited);

#endif
