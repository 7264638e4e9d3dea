/* What a running server or client consists of. */
#ifndef NHKEX_DAEMON_DAEMON_H
#define NHKEX_DAEMON_DAEMON_H

#include "daemon/admin/control.h"
#include "daemon/admin/monitor.h"
#include "daemon/admin/stats_file.h"
#include "daemon/keyring.h"
#include "daemon/route/client.h"
#include "daemon/workers.h"

struct daemon {
    struct client client; /* a server uses only the router in it */
    struct router *router;
    struct workers workers;
    struct monitor monitor;
    struct stats_file stats_file;
    struct control control;
    atomic_bool is_stopping;

    pthread_mutex_t reloading; /* guards the keyring, and any change of the router's settings */
    struct keyring *keyring;
    unsigned descriptors; /* for links, applications, and what the settings need */
};

/* As `reload` in struct control. When it returns, the links of lost keys and rights are closed. */
size_t daemon_reload(struct control *control, char *words, size_t len, struct notes *notes);

#endif
