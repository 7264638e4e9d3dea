/* Matches one peer's waiting users with its spare links, on the side that opens them. It serves
 * both directions, and leaves it to the role to get the links that it lacks.
 *
 * A user gets one OPEN, so that its target never sees it twice. That goes on a fresh link, which
 * is likely to be alive. While users wait, the stale ones are sent a PING, whose answer makes them
 * fresh, and new links are got as well, in case no answer comes. */
#ifndef NHKEX_DAEMON_POOL_H
#define NHKEX_DAEMON_POOL_H

#include "daemon/route/link_state.h"

struct pool {
    struct list users; /* in order of arrival */
    unsigned user_count;
    unsigned arrivals; /* of users, since the role last cleared this */

    unsigned extra;  /* spares beyond --spare, since users had to wait */
    unsigned unused; /* the fewest spares that a user has left over in this period */
    uint64_t period_end, surplus_since;
};

/* How many links a pool lacks. */
struct shortfall {
    unsigned for_users, for_reserve;
};

/* It settles the peer. */
void pool_add_user(struct peer *peer, struct user *user);

/* The user who has waited longest leaves the queue, which must not be empty. */
struct user *pool_take_user(struct pool *pool);

/* For a user whose application no stream has taken yet. */
void pool_cancel_user(struct peer *peer, struct user *user);

/* Opens links for the users, turns away those who have waited too long, drops spares that are not
 * needed, and sets the peer's timer. */
struct shortfall pool_settle(struct peer *peer);

#endif
