/* The server's side of a reverse tunnel: which client holds a name, its line, and the requests for
 * links.
 *
 * The holder's newest spare is the line. Any other client under that name stands by with one spare.
 * It gets the name when the holder has no spare left, or does not answer its arrival. */
#ifndef NHKEX_DAEMON_EXPOSER_H
#define NHKEX_DAEMON_EXPOSER_H

#include "daemon/route/link_state.h"

struct exposer {
    uint64_t holder; /* the instance of the client that has the name */
    uint64_t ousted; /* that of one which lost it to a standby, if `has_ousted` */
    bool has_ousted;
    union sockaddr_any address; /* of the holder */
    uint64_t verdict_due;       /* by when the holder must answer, or 0 */

    unsigned asked; /* for that many links */
    uint64_t asked_at;
    unsigned doublings; /* of the pause before it asks again */

    bool is_online, log_is_behind;
    struct log_window window;
};

/* A link of a reverse tunnel has been confirmed, or has shown a sign of life. Settle its peer. */
void exposer_add_link(struct link *link);
void exposer_heard(struct link *link);

/* As in struct role. */
void exposer_settle(struct peer *peer);

#endif
