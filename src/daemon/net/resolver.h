/* Where an address leads now. Each name is looked up on a thread of its own, one lookup at a time.
 * The workers share the last answer, and go on using it while lookups fail or hang. */
#ifndef NHKEX_DAEMON_RESOLVER_H
#define NHKEX_DAEMON_RESOLVER_H

#include "daemon/net/address.h"
#include "daemon/net/loop.h"

/* An address that the daemon dials. The lock guards all but `address`. */
struct remote {
    const struct address *address;
    struct sockaddr_list answer;
    uint64_t fresh_until, lookup_started;
    int error;             /* of the last lookup, as libuv's */
    bool logs_failure;     /* of the next lookup */
    struct lookup *lookup; /* that is under way, or NULL */
    struct list waiters;
    struct remote *replaced; /* by this one at a reload; a dial may still use it */
};

/* Its task is woken when the lookup ends, and `node` then leaves its list. */
struct lookup_waiter {
    struct list node;
    struct task *task;
};

void remote_init(struct remote *remote, const struct address *address);

/* These need the lock. The first starts a lookup unless one is running; `waiter` may be NULL.
 * The others put an address first in line, and last if it was first. */
void remote_look_up(struct remote *remote, struct loop *loop, struct lookup_waiter *waiter);
void remote_prefer(struct remote *remote, const union sockaddr_any *sockaddr);
void remote_demote(struct remote *remote, const union sockaddr_any *sockaddr);

/* It blocks. Returns 0, or one of libuv's errors. */
int resolve_now(struct sockaddr_list *list, const struct address *address);

#endif
