/* Keeps the daemon within its descriptors, and shares them fairly.
 *
 * A stream takes a slot for its application, and a link. A server keeps room for one line for each
 * peer, in up to half of its descriptors. Neither is ever evicted. An eighth is surplus, for links
 * of three classes. Each class may use all that is free, but leaves a part of the surplus to the
 * classes below it:
 *
 *     spares       confirmed, and not yet opened
 *     handshakes   message 1 has opened, which a replay can do too; also key agreements
 *     strangers    have shown nothing yet, or are on their way out
 *
 * Within a class, the peer that holds the most loses its oldest. */
#ifndef NHKEX_DAEMON_ROOM_H
#define NHKEX_DAEMON_ROOM_H

#include "daemon/net/list.h"

struct peer;
struct router;

enum room_class { ROOM_SPARES, ROOM_HANDSHAKES, ROOM_STRANGERS, ROOM_CLASSES };
enum { ROOM_RANKS = 65, ROOM_FEWEST_DESCRIPTORS = 8 };

#define NO_ROOM_FOR_LINE "refused: there is no room for another client's line; raise `ulimit -n`"
#define NO_ROOM_FOR_SPARES "there is no room for so many spare links"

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
    unsigned most_slots, most_lines, surplus;
    bool shortage_is_logged;

    unsigned held[ROOM_CLASSES];
    struct share strangers;
    struct list ranks[ROOM_CLASSES][ROOM_RANKS]; /* the shares, by their count */
};

void room_init(struct room *room);
void share_init(struct share *share, enum room_class class);

/* Shares out the descriptors. Call it whenever the keys or the settings have changed. */
void room_plan(struct router *router, unsigned descriptors);

/* Makes the place the newest of that share, or of none. */
void room_move(struct room *room, struct place *place, struct share *share);

/* A place that must go, or NULL. Move it before asking again. Of shares that hold equally many,
 * `newcomer` loses: if it displaced another, that one's client would dial, and so on for ever. */
struct place *room_excess(const struct router *router, const struct share *newcomer);

/* Users who wait hold slots too. */
unsigned room_slots_in_use(const struct router *router);

/* Whether the peer, which may be NULL, can have that many more; 0 is for a user who holds one, and
 * has now named its peer. Near the limit, a peer must hold fewer than are still free. */
bool room_has_slots(const struct router *router, const struct peer *peer, unsigned count);

bool room_has_link(const struct router *router);
bool room_has_line(const struct router *router);

/* How many more a server may ask for. */
unsigned room_for_spares(const struct router *router);

#endif
