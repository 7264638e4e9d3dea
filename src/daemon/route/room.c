#include "daemon/route/room.h"

#include "daemon/route/router.h"

/* These bound the memory of links that have confirmed nothing, however high the limit is. */
enum { MOST_HANDSHAKES = 16384, MOST_STRANGERS = 4096 };

/* An eviction takes a moment on another worker. So that accepting goes on, it starts this early. */
enum { MOST_HEADROOM = 16 };

enum { FEWEST_SURPLUS = ROOM_FEWEST_DESCRIPTORS - 2 };

void share_init(struct share *share, enum room_class class)
{
    *share = (struct share){.class = class};
    list_init(&share->places);
    list_init(&share->node);
}

void room_init(struct room *room, unsigned descriptors)
{
    *room = (struct room){.descriptors = descriptors};
    share_init(&room->strangers, ROOM_STRANGERS);
    for (unsigned class = 0; class < ROOM_CLASSES; class ++)
        for (unsigned rank = 0; rank < ROOM_RANKS; rank++)
            list_init(&room->ranks[class][rank]);
}

void room_plan(struct router *router)
{
    struct room *room = &router->room;
    const unsigned wanted = router->settings->max_connections;
    const unsigned eighth = room->descriptors / 8;
    const unsigned slots =
        (room->descriptors - (eighth > FEWEST_SURPLUS ? eighth : FEWEST_SURPLUS)) / 2;

    room->most_slots = wanted > 0 && wanted < slots ? wanted : slots;
    room->most_links = room->descriptors - room->most_slots;
}

static void change_count(struct room *room, struct share *share, int change)
{
    share->count += (unsigned)change;
    room->held[share->class] += (unsigned)change;
    list_append(&room->ranks[share->class][earlier(share->count, ROOM_RANKS - 1)], &share->node);
}

void room_move(struct room *room, struct place *place, struct share *share)
{
    if (place->share) {
        list_remove(&place->node);
        change_count(room, place->share, -1);
    }
    place->share = share;
    if (share) {
        list_init(&place->node);
        list_append(&share->places, &place->node);
        change_count(room, share, 1);
    }
}

/* Only the top rank mixes counts, and it has few shares. The class must not be empty. */
static struct place *oldest_of_largest(const struct room *room, enum room_class class)
{
    const struct list *top = &room->ranks[class][ROOM_RANKS - 1], *rank = top;

    while (list_is_empty(rank))
        rank--;

    const struct share *largest = CONTAINER_OF(rank->next, struct share, node);

    for (const struct list *node = top->next; node != top; node = node->next)
        if (CONTAINER_OF(node, struct share, node)->count > largest->count)
            largest = CONTAINER_OF(node, struct share, node);
    return CONTAINER_OF(largest->places.next, struct place, node);
}

struct place *room_excess(const struct router *router)
{
    const struct room *room = &router->room;
    const unsigned surplus = room->most_links - room->most_slots;
    const unsigned most[ROOM_CLASSES] = {UINT32_MAX, MOST_HANDSHAKES, MOST_STRANGERS};
    const unsigned left_below[ROOM_CLASSES] = {
        (unsigned)earlier(surplus * 3 / 4, 2 * MOST_STRANGERS),
        (unsigned)earlier(surplus / 2, MOST_STRANGERS),
        (unsigned)earlier(1 + surplus / 8, MOST_HEADROOM),
    };
    unsigned used = count_links(router->links.in_state, SLOT_STATES);

    for (enum room_class class = 0; class < ROOM_CLASSES; class ++) {
        const unsigned held = room->held[class];

        used += held;
        if (held > most[class] || (held > 0 && used + left_below[class] > room->most_links))
            return oldest_of_largest(room, class);
    }
    return NULL;
}

unsigned room_slots_in_use(const struct router *router)
{
    return router->users + count_links(router->links.in_state, SLOT_STATES);
}

static bool may_take_slot(const struct router *router, const struct peer *peer, unsigned in_use)
{
    const unsigned most = router->room.most_slots, left = most > in_use ? most - in_use : 0;

    if (!peer || router->peers.count < 2 || left > (most + 8) / 16)
        return left > 0;
    return peer->pool.user_count + count_links(peer->links.in_state, SLOT_STATES) < left;
}

bool room_has_slot(const struct router *router, const struct peer *peer)
{
    return may_take_slot(router, peer, room_slots_in_use(router));
}

bool room_lets_user_join(const struct router *router, const struct peer *peer)
{
    return may_take_slot(router, peer, room_slots_in_use(router) - 1);
}

bool room_has_link(const struct router *router)
{
    return count_links(router->links.in_state, ALL_STATES) < router->room.most_links;
}
