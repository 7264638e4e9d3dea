/* What the parts of this layer share. The shared lock guards all of it: every function of the layer
 * needs that lock, unless it says otherwise. */
#ifndef NHKEX_DAEMON_ROUTER_H
#define NHKEX_DAEMON_ROUTER_H

#include "daemon/route/room.h"
#include "daemon/route/services.h"
#include "os/message.h"

#define MAX_WORKERS 256

enum verbosity { LOG_QUIET, LOG_NORMAL, LOG_VERBOSE };

/* Where agreed keys go. */
struct key_feed_settings {
    const char *path; /* NULL without a key feed */
    bool is_directory;
    const char *program; /* or NULL */
    uint64_t rekey_ms;
};

struct route_settings {
    struct nh_link_settings link;
    struct services *services;
    struct key_feed_settings key_feed;
    enum verbosity verbosity;
    unsigned spare;
    bool has_one_peer;

    /* A client's. */
    struct remote *server;
    const nhkex_scheme *scheme;
    bool has_users, exposes;
    bool is_pipe;
};

struct peer_key;
struct pool;

struct router {
    const struct route_settings *settings;
    struct loop *loops; /* the first is the main one */
    unsigned loop_count, loads[MAX_WORKERS];
    struct room room;
    bool draining, stopping;

    struct list links;
    uint64_t serial;     /* of the newest link */
    unsigned live_links; /* those that have not failed */
    unsigned spare_links, peers_online;

    /* See key_feed.h. */
    struct list queued_keys;
    unsigned installs; /* in progress */

    struct list peers;
    void *peers_by_name;
    struct peer_key *keys; /* in the order of their ids */
    size_t key_count;

    /* One for each outcome, and then one for each reason that a peer gives for an ABORT. */
    struct log_window windows[OUTCOMES + NH_ABORT_KEY_IN_USE + 1];

    /* The server's or the client's part. */
    const struct role *role;
};

enum key_result { KEY_INSTALLED, KEY_NOT_INSTALLED, KEY_ABANDONED /* its link ended first */ };

struct role {
    /* A pool has changed, and now lacks that many links. */
    void (*get_links)(struct router *, struct pool *, unsigned lacking);
    void (*keys_changed)(struct router *);
    void (*drain)(struct router *);
    void (*key_settled)(struct router *, enum key_result); /* only a client's */
};

void router_init(struct router *router, const struct route_settings *settings,
                 const struct role *role, struct loop *loops, unsigned loop_count,
                 struct room_limits limits);

/* Counts the outcome. Returns whether its line may be logged now. `service` may be NULL. */
bool router_count(struct router *router, struct service *service, enum outcome outcome,
                  unsigned abort_reason);

/* Says how many lines were held back, in the periods that are over by `now`. */
void router_summarize_log(struct router *router, uint64_t now);

/* Logs the line unless --quiet was given. Needs no lock. */
void router_notice(const struct router *router, const char *format, ...) PRINTF_LIKE(2);

#endif
