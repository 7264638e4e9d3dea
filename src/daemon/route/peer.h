/* The other ends, by name and by key. A client has one, its server.
 *
 * A peer whose keys are gone keeps its record, so links may point to it. Only the operator's key
 * files make new ones. */
#ifndef NHKEX_DAEMON_PEER_H
#define NHKEX_DAEMON_PEER_H

#include "daemon/route/exposer.h"
#include "daemon/route/key_feed.h"
#include "daemon/route/pool.h"
#include "os/notes.h"

struct peer {
    const char *name;
    struct router *router;
    struct list node;
    unsigned key_count;
    struct task timer;
    uint64_t settle_at;
    struct meter meter;
    int slots_for_others; /* both slots of a joined stream count against its caller's share */
    char *last_error;     /* or NULL */

    struct peer_links links;
    struct pool pool;
    struct exposer exposer;
    struct peer_feed feed;
};

struct peer_key {
    struct nh_credential credential;
    const char *name, *path; /* of the peer and the file; they last until the next reading */
    struct peer *peer;       /* set by peers_set_keys */
};

struct key_set {
    struct peer_key *list;
    size_t count;
    void *by_id; /* a tree of them, for tsearch with compare_key_ids */
};

struct peers {
    struct list all;
    void *by_name;
    unsigned count; /* of those that have a key */
    struct key_set keys;
};

/* Finds the peer, or adds it. NULL if memory is short. */
struct peer *peer_add(struct router *router, const char *name);

/* Has the role settle this peer then. Of several times the earliest counts, so it must look again.
 */
void peer_settle_at(struct peer *peer, uint64_t due);

unsigned peers_count_online(const struct peers *peers);

/* Programs change the case of host names, and may add a final dot, so neither counts. */
int compare_peer_names(const char *a, const char *b);
struct peer *peer_find(struct peers *peers, const char *name); /* one that has a key, or NULL */

/* Swaps `keys` with the set in force. `changes`, unless NULL, gets the peers that came and went.
 * False if memory is short, and then nothing has changed. */
bool peers_set_keys(struct router *router, struct key_set *keys, struct notes *changes);

/* These need no lock. The first wipes the keys too. */
void key_set_free(struct key_set *keys);
int compare_key_ids(const void *a, const void *b);

const struct peer_key *peer_key_find(const struct peers *peers,
                                     const uint8_t id[NH_HEADER_KEY_ID_BYTES]); /* or NULL */

#endif
