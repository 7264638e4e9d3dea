/* A listening option's sockets, and what becomes of the connections that they accept. An address
 * for users that cannot be had is tried again every few seconds. */
#ifndef NHKEX_DAEMON_ENTRANCE_H
#define NHKEX_DAEMON_ENTRANCE_H

#include "daemon/net/listener.h"
#include "daemon/route/router.h"

#define FIRST_INHERITED_SOCKET 3

/* It stays in its router's list for good, since its task or its thread may outlast its sockets. */
struct entrance {
    struct list node;
    const struct entrance_setting *setting;
    struct router *router;
    enum {
        ENTRANCE_FAILED,
        ENTRANCE_WAITING, /* a thread tries again, and has the listeners meanwhile */
        ENTRANCE_OPENED,
        ENTRANCE_WATCHED,
        ENTRANCE_CLOSED,
    } state;
    struct error fault; /* in the first two states */
    struct task task;
    struct listener *listeners;
    unsigned listener_count;
};

#define EACH_ENTRANCE(entrance, router)                                                            \
    for (struct entrance *entrance = /* NOLINT(bugprone-macro-parentheses) */                      \
         CONTAINER_OF((router)->entrances.next, struct entrance, node);                            \
         &(entrance)->node != &(router)->entrances;                                                \
         (entrance) = CONTAINER_OF((entrance)->node.next, struct entrance, node))

/* Call all of these without the lock. The first two block. */

/* Gives the addresses to listen on, and returns NOTE_INFO or the kind of its fault. */
enum note_kind entrance_resolve(struct sockaddr_list *list, const struct entrance_setting *setting,
                                struct error *error);

/* Adds those of the router's settings that it lacks. Each opens all of its sockets or none. */
void entrances_open(struct router *router);

/* These run on the router's first loop, or before that starts. The first closes those that the
 * settings no longer name, and starts the new ones. With `drains`, the second first hands over the
 * connections that the kernel has already answered. */
void entrances_update(void *router);
void entrances_close(struct router *router, bool drains);

#endif
