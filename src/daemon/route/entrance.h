/* A listening option's sockets, and what becomes of the connections that they accept. An address
 * for users that cannot be had is tried again every few seconds. */
#ifndef NHKEX_DAEMON_ENTRANCE_H
#define NHKEX_DAEMON_ENTRANCE_H

#include "daemon/net/listener.h"
#include "daemon/route/router.h"

#define FIRST_INHERITED_SOCKET 3

struct entrance {
    const struct entrance_setting *setting;
    struct router *router;
    struct task task;

    /* While it is not open, the listeners belong to the thread that tries again. */
    bool is_open;
    struct error fault; /* why it is not */
    struct listener *listeners;
    unsigned listener_count;
};

/* These two block, and need no lock. The first gives the addresses to listen on, and returns
 * NOTE_INFO or the kind of its fault. The second opens all of them or none. */
enum note_kind entrance_resolve(struct sockaddr_list *list, const struct entrance_setting *setting,
                                struct error *error);
bool entrance_open(struct entrance *entrance, const struct entrance_setting *setting);

/* Call these without the lock, on the router's first loop or before that runs. With `drains`, the
 * second first hands over the connections that the kernel has already answered. */
bool entrance_start(struct entrance *entrance, struct router *router, struct error *error);
void entrance_close(struct entrance *entrance, bool drains);

#endif
