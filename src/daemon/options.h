/* Makes the settings of a server, a client or a pipe from its command line. */
#ifndef NHKEX_DAEMON_OPTIONS_H
#define NHKEX_DAEMON_OPTIONS_H

#include "daemon/route/settings.h"
#include "os/notes.h"

/* argv[0] is the subcommand, and a service manager passes that many sockets. After a fault it goes
 * on, to find the others. At the start `running` is NULL, and it exits after --help. Otherwise a
 * change from those settings that needs a restart is a fault. */
void settings_parse(struct settings *settings, struct notes *faults, int argc, char **argv,
                    int inherited, const struct settings *running);

/* Notes the options that were added and removed, and returns whether there are any. */
bool settings_note_changes(const struct settings *old, const struct settings *new,
                           struct notes *notes);

#endif
