/* The end that connects to the server. It dials for its users, for the server's, and for keys. */
#ifndef NHKEX_DAEMON_CLIENT_H
#define NHKEX_DAEMON_CLIENT_H

#include "daemon/route/backoff.h"
#include "daemon/route/link.h"

#define SERVER_NAME "server"

struct client {
    struct router router;

    /* Private. */
    struct peer *server;
    const struct stream_events *events;
    struct alarm alarm;
    unsigned in_flight[PURPOSES]; /* handshakes */

    /* The first is for failures that concern every link, so that one purpose that the server
     * refuses does not hold up the others. */
    struct backoff backoff, backoffs[PURPOSES];
    bool reached;
    struct log_window reached_window; /* a full server takes and refuses links by turns */
    char last_failure[256];

    unsigned lacking;    /* links for users here */
    unsigned user_dials; /* that may still start in spite of a pause */
    unsigned users_seen;

    unsigned exposed;   /* spares that the server may open */
    unsigned requested; /* more of them */

    struct link *key_link;
    uint64_t key_due; /* for the next key, or with a link, for its answer */
};

extern const struct role client_role;

/* Call it after router_init, and before the first keys are set. False if memory is short. */
bool client_init(struct client *client);

#endif
