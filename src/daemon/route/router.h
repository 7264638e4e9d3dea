/* What the parts of this layer share. The loops' lock guards all of it: every function of the layer
 * needs that lock, unless it says otherwise. */
#ifndef NHKEX_DAEMON_ROUTER_H
#define NHKEX_DAEMON_ROUTER_H

#include "daemon/route/peer.h"
#include "daemon/route/services.h"

/* What a server and a client do differently. */
struct role {
    /* Something has changed for this peer, or the time of peer_settle_at has come. */
    void (*settle)(struct peer *);
    /* Only a client has these. */
    void (*drain)(struct router *);
    void (*keys_changed)(struct router *);
    void (*key_settled)(struct router *, enum key_result);
};

enum router_phase { ROUTER_RUNNING, ROUTER_DRAINING, ROUTER_STOPPING };

struct router {
    const struct role *role;
    const struct settings *_Atomic settings; /* any thread may read it */
    struct nh_link_settings link_settings;   /* with this process's instance */
    enum router_phase phase;

    /* The workers. Listeners, timers and the ends of jobs run on the first. */
    struct loop *loops;
    unsigned loop_count;

    struct list entrances;
    struct links links;
    struct peers peers;
    struct room room;
    struct services services;
    struct key_feed feed;
    unsigned users;            /* who have no link yet */
    struct task *slot_watcher; /* is woken whenever a slot is freed, unless it is NULL */

    /* One for each outcome, and then one for each reason that a peer gives for an ABORT. */
    struct log_window windows[OUTCOMES + NH_ABORT_KEY_IN_USE + 1];
};

/* It has no keys, services or descriptors until router_reload. */
void router_init(struct router *router, const struct settings *settings, const struct role *role,
                 struct loop *loops, unsigned loop_count);

static inline void router_lock(const struct router *router)
{
    loop_lock(router->loops);
}

static inline void router_unlock(const struct router *router)
{
    loop_unlock(router->loops);
}

#define ASSERT_LOCKED(router) assert(loop_is_locked((router)->loops))

/* Counts the outcome. Returns whether its line may be logged now. `service` may be NULL. */
bool router_count(struct router *router, struct service *service, enum outcome outcome,
                  unsigned abort_reason);

/* Says how many lines were held back, in the periods that are over by `now`. */
void router_summarize_log(struct router *router, uint64_t now);

/* Logs the line unless --quiet was given. Needs no lock. */
void router_notice(const struct router *router, const char *format, ...) PRINTF_LIKE(2);

#endif
