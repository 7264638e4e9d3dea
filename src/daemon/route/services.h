/* What this process has counted for each service that it knows by name, and where its target is. */
#ifndef NHKEX_DAEMON_SERVICES_H
#define NHKEX_DAEMON_SERVICES_H

#include "daemon/route/outcome.h"
#include "daemon/route/settings.h"
#include "daemon/stream/stream.h"

struct service {
    struct service *next;
    char name[NH_MAX_SERVICE_BYTES + 1];
    struct remote *target;      /* NULL unless this side has ever offered it */
    struct remote *next_target; /* room for another address, or NULL */
    uint64_t results[OUTCOMES];
    struct meter meter;
};

/* `unnamed` heads the list, and counts what belongs to no service. */
struct services {
    struct service unnamed;
    unsigned learned;
};

/* The first adds the services that the settings name, and is false if memory is short. The second
 * then puts their targets in force. */
bool services_prepare(struct services *services, const struct settings *settings);
void services_commit(struct services *services, const struct settings *settings);

/* Both give the unnamed one in place of one that is unknown. The second first adds a name that a
 * SOCKS user chose, up to a limit. */
struct service *services_find(struct services *services, const char *name);
struct service *services_learn(struct services *services, const char *name);

#endif
