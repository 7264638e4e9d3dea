/* What this process has counted for each service that it knows by name, and where its target is. */
#ifndef NHKEX_DAEMON_SERVICES_H
#define NHKEX_DAEMON_SERVICES_H

#include "daemon/route/outcome.h"
#include "daemon/route/settings.h"
#include "daemon/stream/stream.h"

struct service {
    struct service *next;
    char name[NH_MAX_SERVICE_BYTES + 1];
    struct remote *target; /* NULL unless this side offers it */
    uint64_t results[OUTCOMES];
    struct meter meter;
};

/* `unnamed` heads the list, and counts what belongs to no service. */
struct services {
    struct service unnamed;
    unsigned learned;
};

/* Adds the services that the settings name. False if memory is short. */
bool services_init(struct services *services, const struct settings *settings);

/* Both give the unnamed one in place of one that is unknown. The second first adds a name that a
 * SOCKS user chose, up to a limit. */
struct service *services_find(struct services *services, const char *name);
struct service *services_learn(struct services *services, const char *name);

#endif
