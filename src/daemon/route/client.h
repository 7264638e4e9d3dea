/* The end that connects to the server. It dials for its users, for the server's, and for keys. */
#ifndef NHKEX_DAEMON_CLIENT_H
#define NHKEX_DAEMON_CLIENT_H

#include "daemon/route/backoff.h"
#include "daemon/route/router.h"

struct client {
    struct router router;
    struct peer *server;
    struct remote remote; /* where that is */

    /* The first is for failures that concern every link, so that one use that the server refuses
     * does not hold up the others. */
    struct backoff backoff, backoffs[LINK_USES];
    bool reached;
    struct log_window reached_window; /* a server may come and go */
    char last_failure[256];

    unsigned user_dials; /* that may still start in spite of a pause */
    unsigned requested;  /* links that the server has asked for, and that have yet to be dialled */
    uint64_t checked_path_at;

    struct link *key_link;
    uint64_t key_due; /* for the next key, or with a link, for its answer */
};

/* As router_init, but false if memory is short. It dials once it has a key. */
bool client_init(struct client *client, const struct settings *settings, struct loop *loops,
                 unsigned loop_count);

#endif
