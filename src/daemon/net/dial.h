/* Connects an endpoint to a remote: looks it up if need be, and tries its addresses in turn. */
#ifndef NHKEX_DAEMON_DIAL_H
#define NHKEX_DAEMON_DIAL_H

#include "daemon/net/resolver.h"
#include "daemon/net/socket.h"

struct dial {
    struct remote *remote;
    uint64_t due;             /* call dial_advance by then, and whenever the endpoint's task runs */
    union sockaddr_any local; /* this end of the attempt in hand */

    /* Private. */
    struct endpoint *endpoint;
    enum socket_kind kind;
    uint64_t deadline;
    struct lookup_waiter waiter;
    bool awaits_lookup, looked_up, timed_out;
    int error; /* the last one */
    unsigned index;
    struct sockaddr_list list;
};

/* NULL if memory is short. Call these without the lock. */
struct dial *dial_new(struct remote *remote, struct endpoint *endpoint, enum socket_kind kind,
                      uint64_t deadline);
void dial_free(struct dial *dial);

/* Returns 0 once the endpoint is connected, UV_EAGAIN until then, or why it cannot be. */
int dial_advance(struct dial *dial, uint64_t now);

#endif
