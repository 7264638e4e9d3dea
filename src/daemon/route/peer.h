/* The other ends, by name and by key. A client has one, its server.
 *
 * A peer whose keys are gone keeps its record, so links may point to it. Only the operator's key
 * files make new ones. */
#ifndef NHKEX_DAEMON_PEER_H
#define NHKEX_DAEMON_PEER_H

#include "daemon/route/router.h"
#include "os/notes.h"

#include <time.h>

/* This side's users of one peer, and the spare links that wait for them. See pool.h. */
struct pool {
    struct list users;      /* by deadline */
    struct list spares;     /* newest last */
    struct list unanswered; /* opened links whose PING is still out, oldest first */
    unsigned user_count, spare_count;
    bool paused;

    unsigned extra;  /* spares beyond --spare, since users had to wait */
    unsigned fewest; /* spares in this period */
    uint64_t period_end, surplus_since;
    uint64_t crowded_until;  /* the server had no room for a spare, so only users get links */
    uint64_t newest_serial;  /* of the links that have become ready */
    uint64_t known_services; /* a bit for each that the peer has accepted, by a hash of its name */
    struct alarm alarm;
};

/* A server's view of the one client that exposes services under a name. */
struct exposer {
    uint8_t instance[NH_INSTANCE_BYTES];
    union sockaddr_any address;
    struct list rivals; /* links of other instances, which wait for the verdict */
    uint64_t verdict_due;
    unsigned asked; /* for that many links */
    uint64_t asked_at;
    bool online;
    struct log_window window;
};

/* The installing of one peer's agreed keys. See key_feed.h. */
struct peer_feed {
    struct agreement *queued, *installing; /* either may be NULL */
    uint64_t serial;                       /* of the link whose key is in place */
    uint8_t instance[NH_INSTANCE_BYTES];   /* of that link's client */
    struct log_window window;
};

struct peer {
    const char *name;
    struct router *router;
    struct list node;
    unsigned key_count;

    struct share spares, handshakes;
    unsigned slots;
    struct pool pool;
    struct exposer exposer;
    struct peer_feed feed;

    unsigned confirmed_links, spare_links, open_streams;
    struct meter meter;
    union sockaddr_any address; /* of its newest confirmed link */
    time_t last_seen;           /* when a link was last confirmed or ended; 0 if never */
};

struct peer_key {
    struct nh_credential credential;
    const char *name;  /* read only by peers_set_keys */
    struct peer *peer; /* set by it */
};

/* Finds the peer, or adds it. Only for the main thread. NULL if memory is short. */
struct peer *peer_add(struct router *router, const char *name);

/* Programs change the case of host names, and may add a final dot, so neither counts. */
int compare_peer_names(const char *a, const char *b);
struct peer *peer_find(struct router *router, const char *name); /* one that has a key, or NULL */

/* Takes the array, which is in the order of compare_peer_keys, and wipes and frees the last one.
 * `changes`, unless NULL, gets the peers that came and went. False if memory is short, and then
 * nothing has changed. Only for the main thread. */
bool peers_set_keys(struct router *router, struct peer_key *keys, size_t count,
                    struct notes *changes);
int compare_peer_keys(const void *a, const void *b);

const struct peer_key *peer_key_find(const struct router *router,
                                     const uint8_t id[NH_HEADER_KEY_ID_BYTES]); /* or NULL */

/* A slot is the right to an application's descriptor. The peer may be NULL. */
bool slot_is_free(const struct router *router, const struct peer *peer);
bool slot_take(struct router *router, struct peer *peer);
void slot_release(struct router *router, struct peer *peer);

#endif
