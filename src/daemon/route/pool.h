/* Matches one peer's waiting users with its spare links, on the side that opens them. It serves
 * both directions, and leaves it to the role to get the links that it lacks. */
#ifndef NHKEX_DAEMON_POOL_H
#define NHKEX_DAEMON_POOL_H

#include "daemon/route/link_state.h"

struct pool {
    struct list users;      /* by deadline */
    struct list unanswered; /* opened links whose PING is still out, oldest first */
    unsigned user_count;
    bool paused;

    unsigned extra;  /* spares beyond --spare, since users had to wait */
    unsigned fewest; /* spares in this period */
    uint64_t period_end, surplus_since;
    uint64_t crowded_until;  /* the server had no room for a spare, so only users get links */
    uint64_t newest_serial;  /* of the links that have become ready */
    uint64_t known_services; /* a bit for each that the peer has accepted, by a hash of its name */
    const struct link *just_ready;
};

void pool_init(struct pool *pool);

/* Settle the peer after this. */
void pool_add_user(struct pool *pool, struct user *user);

/* The user who has waited longest, or NULL. It leaves the queue. */
struct user *pool_take_user(struct pool *pool);

/* Opens links for the users, turns away those who have waited too long, drops spares that are not
 * needed, and sets the peer's alarm. Returns how many links are lacking. */
unsigned pool_settle(struct peer *peer);

void pool_note_ready(struct link *link);
void pool_note_answer(struct link *link);
void pool_note_crowding(struct pool *pool);
void pool_note_service(struct pool *pool, const char *service, bool taken);

#endif
