/* What each listening socket is for, and what becomes of the connections that it accepts. */
#ifndef NHKEX_DAEMON_ENTRANCE_H
#define NHKEX_DAEMON_ENTRANCE_H

#include "daemon/net/listener.h"
#include "daemon/route/peer.h"

enum entrance_kind { ENTRANCE_LINKS, ENTRANCE_USERS, ENTRANCE_SOCKS };

struct entrance {
    enum entrance_kind kind;
    const char *option;
    struct address address; /* has no text if a service manager passes the sockets */

    /* Where its users go. With no name, the peer is the only one. */
    const char *service, *peer_name;

    struct listener *listeners;
    unsigned listener_count;
    struct router *router;

    /* While it is not open, it is tried again every few seconds, and only that job may touch the
     * listeners. */
    bool is_open;
    char *fault; /* why not */
    struct alarm retry;
    struct job attempt;
    bool attempt_opened;
    struct error error; /* of the last attempt */
};

/* These two block, and need no lock. The first gives the entrance its listeners, and returns
 * NOTE_INFO or the kind of its fault. The second opens all of them or none. */
enum note_kind entrance_resolve(struct entrance *entrance, struct error *error);
bool entrance_open(struct entrance *entrance, struct error *error);

/* Call these without the lock, on the main thread. With `drains`, the second first hands over the
 * connections that the kernel has already answered. */
bool entrance_start(struct entrance *entrance, struct router *router, struct error *error);
void entrance_close(struct entrance *entrance, bool drains);

/* Lets in a user of that peer's service. Needs the lock. */
void entrance_admit(struct router *router, struct peer *peer, const char *service, int fd,
                    const union sockaddr_any *from);

#endif
