/* The server's side of a reverse tunnel: which client holds a name, its line, and the requests for
 * links. */
#ifndef NHKEX_DAEMON_EXPOSER_H
#define NHKEX_DAEMON_EXPOSER_H

#include "daemon/route/link_state.h"

struct exposer {
    uint64_t instance; /* of the client that holds the name */
    union sockaddr_any address;
    uint64_t verdict_due;
    unsigned asked; /* for that many links */
    uint64_t asked_at;
    bool online;
    struct log_window window;
};

/* A link of a reverse tunnel has been confirmed, or has shown a sign of life. */
void exposer_add_link(struct link *link);
void exposer_heard(struct link *link);

/* As in struct role. */
void exposer_settle(struct peer *peer);

#endif
