/* Users and their targets. They check that each user reaches its own target, at most once, and that
 * its stream is whole or reset. */
#ifndef NHKEX_SIMULATION_VISITS_H
#define NHKEX_SIMULATION_VISITS_H

#include "fleet.h"

/* The middle two lead from the server to the board, and the last from another board. */
enum route { FORWARD, PUBLISHED, SOCKS, JOINED };

struct visit {
    struct board *board, *caller; /* the second only if it is joined */
    enum route route;
    size_t request_len; /* 0, or at least 4 */
    size_t answer_len;  /* a forward user who sends nothing cannot be told apart, and gets none */
    uint64_t hold;      /* how long the user stays after the answer */
    bool must_succeed;

    /* What came of it. */
    enum { PENDING, WHOLE, FAILED } result;
    uint64_t started_at, answered_at, dialled_at;
    const struct host *served_by;

    /* Private. */
    unsigned number;
    struct sock *sock;
    size_t sent, received, reply_len;
    uint8_t reply[12];
    bool has_asked, is_leaving, has_left;
};

void target_start(struct site *site);
void target_stop(struct site *site);

struct visit *visit_start(struct visit plan);

/* The user ends its side now, or resets it. */
void visit_leave(void *visit);
void visit_reset(void *visit);

/* Has all users leave who still hold a stream. */
void visits_release(void);
void visits_require_ended(void);

#endif
