/* Keeps the daemon within its descriptors, and shares them fairly.
 *
 * A stream takes a slot for its application, and a link. There are more links than slots, and those
 * without a stream are of three classes. Each class may use all that is free, but leaves a part of
 * the surplus to the classes below it:
 *
 *     spares       confirmed, and not yet opened
 *     handshakes   message 1 has opened, which a replay can do too
 *     strangers    have shown nothing yet, or are on their way out
 *
 * Within a class, the peer that holds the most loses its oldest. */
#ifndef NHKEX_DAEMON_ROOM_H
#define NHKEX_DAEMON_ROOM_H

#include "daemon/net/list.h"

struct peer;
struct router;

enum room_class { ROOM_SPARES, ROOM_HANDSHAKES, ROOM_STRANGERS, ROOM_CLASSES };
enum { ROOM_RANKS = 65, ROOM_FEWEST_DESCRIPTORS = 6 };

/* One peer's links of one class. */
struct share {
    enum room_class class;
    struct list places, node;
    unsigned count;
};

/* One link's place in a share. */
struct place {
    struct share *share; /* or NULL */
    struct list node;
};

struct room {
    unsigned descriptors; /* for links and applications */
    unsigned most_slots, most_links;

    unsigned held[ROOM_CLASSES];
    struct share strangers;
    struct list ranks[ROOM_CLASSES][ROOM_RANKS]; /* the shares, by their count */
};

void room_init(struct room *room, unsigned descriptors);
void share_init(struct share *share, enum room_class class);

/* Shares out the descriptors. Call it whenever the keys have changed. */
void room_plan(struct router *router);

/* Makes the place the newest of that share, or of none. */
void room_move(struct room *room, struct place *place, struct share *share);

/* A place that must go, or NULL. Move it before asking again. */
struct place *room_excess(const struct router *router);

/* Users who wait hold slots too. */
unsigned room_slots_in_use(const struct router *router);

/* Near the limit, a peer gets a new slot only if it holds fewer than are still free; `peer` may be
 * NULL. The second is for a user who holds a slot already, and has now named its peer. */
bool room_has_slot(const struct router *router, const struct peer *peer);
bool room_lets_user_join(const struct router *router, const struct peer *peer);

bool room_has_link(const struct router *router);

#endif
