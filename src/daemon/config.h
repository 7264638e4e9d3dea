/* What the command line of a server, a client or a pipe asks for. */
#ifndef NHKEX_DAEMON_CONFIG_H
#define NHKEX_DAEMON_CONFIG_H

#include "daemon/keyring.h"
#include "daemon/route/entrance.h"

enum mode { MODE_SERVER, MODE_CLIENT, MODE_PIPE };

struct config {
    enum mode mode;
    struct route_settings route;
    struct services services;
    struct entrance *entrances;
    size_t entrance_count;
    struct keyring keyring; /* its paths; no file has been read */

    const char *pipe_service;
    const char *stats_path, *control_path;
    uint64_t drain_ms;
    unsigned max_connections, workers; /* 0 leaves the choice to capacity.c */

    bool check_only;
    struct notes notes; /* the faults that were found in all this */
};

/* Zeroed memory that lasts as long as the process. Exits if there is none. */
void *config_allocate(size_t count, size_t size);

#endif
