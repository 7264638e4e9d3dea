/* A user's connection, from its arrival until a stream is done with it. It holds a slot. */
#ifndef NHKEX_DAEMON_USER_H
#define NHKEX_DAEMON_USER_H

#include "daemon/route/link_state.h"
#include "daemon/route/socks_wire.h"

struct user {
    struct list node;
    struct router *router;
    struct application app; /* its socket is -1 once a stream has it, or it has been closed */
    union sockaddr_any address;
    struct nh_open_request request;
    uint64_t arrived;        /* in its pool's queue */
    bool awaits_reply;       /* to its SOCKS request */
    enum socks_code refusal; /* which it gets if no stream takes it */
    struct link *link;       /* that it has joined, or NULL */

    /* For a joined stream, whose caller awaits the target too. It is called once: with 0 when a
     * stream takes the application, or else with the reason. */
    void (*settled)(const struct user *user, enum nh_abort_reason refusal);
};

/* Takes the application. Without a free slot, it refuses the user and returns NULL. `peer` may be
 * NULL. */
struct user *user_new(struct router *router, const struct peer *peer, const char *service,
                      const struct application *app, const union sockaddr_any *from);

/* Whether it has reset its connection while it waited. */
bool user_has_left(const struct user *user);

/* The first gives the user, and its slot, to a link. The second gives the application to that
 * link's stream. */
void user_join(struct user *user, struct link *link);
void user_attach(struct user *user, struct attachment *attachment);

/* For a user who has joined a link. The first resets it, or refuses its SOCKS request, unless a
 * stream has its application. `reason` is that of the peer's ABORT, or 0. */
void user_disconnect(struct user *user, unsigned reason);
void user_free(struct user *user);

/* For one who has not: counts and logs the outcome, and frees the user. */
void user_refuse(struct user *user, enum outcome outcome, const char *format, ...) PRINTF_LIKE(3);

#endif
